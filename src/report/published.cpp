#include "report/published.hpp"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "report/published_figures.hpp"

namespace reelmark {
namespace {

using PublishedColumn = PublishedTable::Column;

constexpr const char* severe_source =
    "[1] SEVERE (Thoker and others, ECCV 2022, arXiv 2203.14221), as its authors print it in their "
    "Tubelet-Contrast paper: fmthoker/tubelet-contrastive-learning.";
constexpr const char* sigma_source =
    "[2] SIGMA, ECCV 2024: the tables in QUVA-Lab/SIGMA. They are not SEVERE++'s.";
constexpr const char* plus_plus_source =
    "[3] SEVERE++ (arXiv 2504.05706), as a co-author's page transcribes it: "
    "bpiyush/SEVERE-plus-plus-website, CC BY-SA 4.0.";
constexpr const char* doubtful_figure = "? SEVERE's own page has 94.1, so these digits may be swapped.";
constexpr const char* both_accuracies =
    "Two figures are top-1 / mean per class. The published ones there appear to be the mean per class, since "
    "SEVERE++ has a lower figure for Gym-99 among them than its top-1.";

// The columns that several tables have.
PublishedColumn shared_column(std::string_view key) {
  static const std::vector<PublishedColumn> all = {
      {.title = "UCF-101", .key = "ft_ucf101", .benchmark = "ucf101"},
      {.title = "SSv2", .key = "ft_ssv2", .benchmark = "ssv2"},
      {.title = "Gym-99", .key = "ft_gym99", .benchmark = "gym99"},
      {.title = "UCF-1000", .key = "ucf101_1000", .benchmark = "ucf101", .samples = 1000},
      {.title = "Gym-1000", .key = "gym99_1000", .benchmark = "gym99", .samples = 1000},
      {.title = "FX-S1", .key = "fx_s1", .benchmark = "fx_s1", .per_class = true},
      {.title = "UB-S1", .key = "ub_s1", .benchmark = "ub_s1", .per_class = true},
      {.title = "UCF-RC", .key = "repetition_error", .benchmark = "ucfrep", .task = "repetition_count"},
      {.title = "Charades", .key = "charades", .benchmark = "charades"},
      {.title = "K400", .key = "linear_k400", .benchmark = "kinetics400"},
      {.title = "UCF-101", .key = "linear_ucf101", .benchmark = "ucf101"},
      {.title = "SSv2", .key = "linear_ssv2", .benchmark = "ssv2"}};
  return *std::ranges::find(all, key, &PublishedColumn::key);
}

const std::vector<PublishedTable>& severe_tables() {
  static const std::vector<PublishedTable> tables = {
      {.title = "SEVERE, finetuned",
       .task = "finetune",
       .columns = {shared_column("ft_ssv2"),
                   shared_column("ft_gym99"),
                   shared_column("ucf101_1000"),
                   shared_column("gym99_1000"),
                   shared_column("fx_s1"),
                   shared_column("ub_s1"),
                   shared_column("repetition_error"),
                   shared_column("charades"),
                   {.title = "Mean", .key = "mean", .is_mean = true},
                   shared_column("ft_ucf101")},
       .figures = severe_figures,
       .notes = {severe_source, sigma_source,
                 "UCF-101 is not in the mean, and its figures are from SEVERE++ (arXiv 2504.05706).",
                 doubtful_figure, "Figures are top-1, but a relative error for UCF-RC and mAP for Charades.",
                 both_accuracies,
                 "The mean takes the mean per class where there is one, and UCF-RC as 100 × (1 − error)."}},
      {.title = "Linear, with augmentation",
       .task = "augmented_linear",
       .columns = {shared_column("linear_ssv2"),
                   shared_column("linear_k400"),
                   shared_column("linear_ucf101"),
                   {.title = "HMDB51", .key = "linear_hmdb51", .benchmark = "hmdb51"}},
       .figures = sigma_linear_figures,
       .notes = {sigma_source}}};
  return tables;
}

const std::vector<PublishedTable>& severe_plus_plus_tables() {
  constexpr const char* on_verbs = "EK-100 is taken to be the verbs, which the source does not say.";
  static const std::vector<PublishedTable> tables = {
      {.title = "SEVERE++, domains, finetuned",
       .task = "finetune",
       .columns = {{.title = "K400", .key = "ft_k400", .benchmark = "kinetics400"},
                   shared_column("ft_ucf101"),
                   {.title = "NTU-60", .key = "ft_ntu60", .benchmark = "ntu60"},
                   shared_column("ft_gym99"),
                   shared_column("ft_ssv2"),
                   {.title = "EK-100", .key = "ft_ek100", .benchmark = "epic100_verb"}},
       .figures = severe_plus_plus_figures,
       .notes = {plus_plus_source, doubtful_figure, on_verbs}},
      {.title = "SEVERE++, domains, linear",
       .task = "augmented_linear",
       .columns = {shared_column("linear_k400"),
                   shared_column("linear_ucf101"),
                   {.title = "NTU-60", .key = "linear_ntu60", .benchmark = "ntu60"},
                   {.title = "Gym-99", .key = "linear_gym99", .benchmark = "gym99"},
                   shared_column("linear_ssv2"),
                   {.title = "EK-100", .key = "linear_ek100", .benchmark = "epic100_verb"}},
       .figures = severe_plus_plus_figures,
       .notes = {plus_plus_source, on_verbs}},
      {.title = "SEVERE++, samples",
       .task = "finetune",
       .columns = {shared_column("ucf101_1000"), shared_column("gym99_1000")},
       .figures = severe_plus_plus_figures,
       .notes = {plus_plus_source}},
      {.title = "SEVERE++, granularity",
       .task = "finetune",
       .columns = {{.title = "Gym-99", .key = "actions_gym99", .benchmark = "gym99", .per_class = true},
                   {.title = "Vault", .key = "vault", .benchmark = "vault", .per_class = true},
                   {.title = "Floor", .key = "floor", .benchmark = "floor", .per_class = true},
                   shared_column("fx_s1"),
                   shared_column("ub_s1"),
                   {.title = "Gym-288", .key = "gym288", .benchmark = "gym288", .per_class = true}},
       .figures = severe_plus_plus_figures,
       .notes = {plus_plus_source, both_accuracies}},
      {.title = "SEVERE++, tasks",
       .task = "finetune",
       .columns = {{.title = "Detection", .key = "detection"},
                   shared_column("repetition_error"),
                   {.title = "Arrow", .key = "arrow_of_time", .benchmark = "ucf101", .task = "arrow_of_time"},
                   {.title = "Localisation", .key = "localisation"},
                   shared_column("charades"),
                   {.title = "AVA", .key = "ava", .benchmark = "ava", .task = "action_detection"},
                   {.title = "ActivityNet",
                    .key = "activitynet",
                    .benchmark = "activitynet",
                    .task = "action_localisation"}},
       .figures = severe_plus_plus_figures,
       .notes = {plus_plus_source,
                 "Figures are mAP, but a relative error for UCF-RC and top-1 for the arrow of time.",
                 "The source does not name the datasets of Detection and Localisation, so no result of "
                 "this run is put there."}}};
  return tables;
}

const std::vector<PublishedTable>& vjepa2_tables() {
  static const std::vector<PublishedTable> tables = {
      {.title = "The checkpoint's own classifier",
       .task = "classify",
       .columns = {{.title = "SSv2", .key = "ssv2", .benchmark = "ssv2"}},
       .figures = vjepa2_figures,
       .notes = {"[1] aselimc/jepa.cpp, tests/results/accuracy-ssv2.json: a third party's run, with one "
                 "centre crop of 16 frames on the 24,777 validation videos. Its top-5 is 94.11."}}};
  return tables;
}

}  // namespace

std::vector<Names> PublishedTable::lines() const {
  std::vector<Names> cells;
  for (const std::string_view line : lines_of(figures))
    boost::split(cells.emplace_back(), line, [](char c) { return c == ','; });
  std::vector<Names> lines;
  for (std::size_t i = 1; i < cells.size(); ++i) {
    Names& line = lines.emplace_back(Names{cells[i].at(0), cells[i].at(1)});
    for (const Column& column : columns) {
      const std::string& cell = cells[i].at(std::ranges::find(cells[0], column.key) - cells[0].begin());
      line.push_back(cell.empty() ? "-" : cell);
    }
  }
  return lines;
}

const std::vector<PublishedTable>& published_tables(std::string_view name) {
  if (name == "severe++") return severe_plus_plus_tables();
  return name == "severe" ? severe_tables() : vjepa2_tables();
}

}  // namespace reelmark
