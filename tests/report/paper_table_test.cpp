#include <fmt/ranges.h>

#include <regex>

#include "core/csv.hpp"
#include "helpers/program.hpp"
#include "report/paper/table.hpp"
#include "report/results/made_runs.hpp"

namespace reelmark::test {
namespace {

// A row with one metric, whose interval reaches 0.01 to either side.
Row scored_row(const std::string& model, double value, const Json& changes = Json::object()) {
  Json all = {{"hashes", {{"weights", model}}}};
  all.merge_patch(changes);
  all.erase("primary_metric");
  Row row = made_row(model, "0000000000", all);
  row.primary_metric = changes.value("primary_metric", "accuracy");
  row.outcomes = nullptr;
  row.hashes.protocol = to_text({row.task, row.settings, row.view});
  row.metrics = {{row.primary_metric, value, value - 0.01, value + 0.01}};
  row.metrics[0].higher_is_better = !row.primary_metric.ends_with("error");
  return row;
}

// A row that follows the published protocol of `column`.
Row published_row(const std::string& model, double value, const PublishedTable::Column& column,
                  const std::string& recipe = "severe") {
  Json settings = {{"recipe", recipe}, {"seed", 0}};
  if (column.train_samples > 0) settings["train_samples"] = column.train_samples;
  settings.update(column.protocol.settings);
  Row row = scored_row(model, value,
                       {{"task", column.protocol.task},
                        {"dataset", column.benchmark},
                        {"settings", settings},
                        {"hashes", {{"data", column.benchmark + std::to_string(column.train_samples)}}},
                        {"primary_metric", column.benchmark == "ucfrep" ? "relative_error" : "accuracy"},
                        {"benchmark", {{"name", column.benchmark}, {"as_published", true}}},
                        {"recipe", {{"source", "SEVERE"}, {"changed", Json::array()}}}});
  row.metrics.push_back({"mean_per_class", value - 0.1, value - 0.11, value - 0.09});
  return row;
}

class Paper : public Program {
 protected:
  const PaperTable& table_of(std::vector<Row> rows, const std::string& compare_with = "") {
    const Json job = compare_with.empty() ? Json::object() : Json{{"compare_with", compare_with}};
    fs::remove_all(here / "run");
    runs = made_run(here / "run", std::move(rows), {{"provenance", {{"job", job}}}});
    return table.emplace(leaderboard.emplace(runs));
  }

  // Without the padding of its columns.
  std::string markdown() const {
    return std::regex_replace(table_as_markdown(*table), std::regex(" +"), " ");
  }

  static PublishedTable::Column severe_column(std::size_t place) {
    return read_published("severe", "test").tables[0].columns[place];
  }

  // A row of each model for every column of a shipped file.
  static std::vector<Row> rows_for(const std::string& file, const Names& models) {
    std::vector<Row> rows;
    for (const PublishedTable& paper : read_published(file, "test").tables) {
      for (const PublishedTable::Column& column : paper.columns) {
        for (std::size_t i = 0; i < models.size() && !column.benchmark.empty(); ++i) {
          const double value = column.benchmark == "ucfrep" ? 0.1 : 0.7;
          rows.push_back(published_row(models[i], value + 0.05 * static_cast<double>(i), column));
          rows.back().view["frames"] = 8 << i;
        }
      }
    }
    return rows;
  }

  std::vector<StoredRun> runs;
  std::optional<Leaderboard> leaderboard;
  std::optional<PaperTable> table;
};

TEST_F(Paper, RanksModelsInTheirOwnViewsTogether) {
  const Json dense = {{"view", {{"frames", 16}, {"stride", 4}, {"clips", 2}, {"crops", 3}, {"resize", 256}}}};
  Json near = {{"evaluation", "near"}, {"task", "knn"}};
  const Row first = scored_row("image", 0.5, near);
  near.update(dense);
  table_of(
      {scored_row("image", 0.6), first, scored_row("video", 0.7, dense), scored_row("video", 0.4, near)});
  EXPECT_EQ(table_as_markdown(*table),
            "**clips.** Scores (accuracy) in percent, with 95\u00A0% intervals. "
            R"(The best of each column is in bold.

| model   | probe                 | near                  |
| ---     | ---                   | ---                   |
| image ᵃ | 60.0 [59.0, 61.0]     | **50.0** [49.0, 51.0] |
| video ᵇ | **70.0** [69.0, 71.0] | 40.0 [39.0, 41.0]     |

- ᵃ View: 8 frames, 1 clip × 1 crop of 224 px.
- ᵇ View: 16 frames at stride 4, 2 clips × 3 crops of 224 px, resized to 256.
)");
  EXPECT_TRUE(
      mentions(as_markdown(*leaderboard), {"| 1 | video | net | 70.0 [69.0, 71.0] | 16 frames at stride 4,",
                                           "| 2 | image | net | 60.0 [59.0, 61.0] | 8 frames, 1 clip"}));

  const CsvTable csv = read_csv(here.write("table.csv", table_as_csv(*table)), "model");
  const auto cell = [&](const std::string& title) {
    return csv.rows.at(1).cells.at(csv.column(title).value());
  };
  EXPECT_EQ(cell("model"), "video");
  EXPECT_EQ(cell("clips: probe, accuracy"), "70.0");
  EXPECT_EQ(cell("clips: near, accuracy, high"), "41.0");
  EXPECT_EQ(cell("clips: probe, accuracy, status"), "best");
  EXPECT_TRUE(mentions(cell("clips: near, accuracy, notes"), {"16 frames at stride 4"}));
}

TEST_F(Paper, ASweepOfViewsHasALineAndACurveForEach) {
  std::vector<Row> rows;
  for (const char* model : {"net/1", "net/2"}) {
    rows.push_back(scored_row(model, 0.1, {{"view", {{"filter", "bilinear"}}}}));
    rows.push_back(scored_row(model, 0.2, {{"view", {{"filter", "bicubic"}}}}));
    rows.push_back(scored_row(model, 0.3, {{"view", {{"frames", 4}}}}));
  }
  table_of(rows);
  EXPECT_TRUE(mentions(
      markdown(), {"| net/1 (1x1x8f@224, filter bilinear) ᵃ | 10.0",
                   "| net/1 (1x1x8f@224, filter bicubic) ᵃ | 20.0", "| net/2 (1x1x4f@224) ᵇ | **30.0**"}));
  EXPECT_TRUE(
      mentions(as_html(*leaderboard), {"net (1x1x4f@224) at 2: 30.00", "filter bicubic) at 2: 20.00"}));
}

TEST_F(Paper, OtherWeightsUnderOneNameNeverShareALine) {
  write_results(here / "all/monday", Json::object(), {scored_row("net", 0.1)});
  write_results(
      here / "all/tuesday", Json::object(),
      {scored_row("net", 0.2, {{"task", "knn"}, {"evaluation", "near"}, {"hashes", {{"weights", "new"}}}})});
  runs = read_runs(here / "all");
  table.emplace(leaderboard.emplace(runs));
  EXPECT_TRUE(mentions(markdown(), {"monday) ᵃ | 10.0 [9.0, 11.0] | – |", "tuesday) ᵃ | – | 20.0"}));
}

TEST_F(Paper, OtherSettingsOrVideosNeverShareAColumn) {
  const auto shots = [](int count) {
    return Json{{"evaluation", "few"}, {"task", "few_shot"}, {"settings", {{"ways", 5}, {"shots", count}}}};
  };
  table_of({scored_row("a", 0.1, shots(1)), scored_row("a", 0.2, shots(5)),
            scored_row("a", 0.3, {{"settings", {{"seed", 0}}}}),
            scored_row("a", 0.4, {{"settings", {{"seed", 1}}}}),
            scored_row("b", 0.5, {{"settings", {{"seed", 1}}}, {"hashes", {{"data", "other"}}}})});
  EXPECT_TRUE(
      mentions(markdown(), {"| few, 5-way 1-shot | few, 5-way 5-shot | probe, seed 0 | probe (1), seed 1 ᵃ | "
                            "probe (2), seed 1 ᵇ |",
                            "| b ᶜ | – | – | – | – | 50.0 [", "other videos or settings", "data other"}));
  EXPECT_EQ(occurrences(markdown(), "0**"), 0) << "a column of one has no best";
}

TEST_F(Paper, TheBestMayBeTheLowestOrATie) {
  const Json error = {{"evaluation", "count"}, {"task", "count"}, {"primary_metric", "relative_error"}};
  table_of({scored_row("a", 0.7001), scored_row("b", 0.7004), scored_row("c", 0.699),
            scored_row("a", 0.3, error), scored_row("b", 0.4, error), scored_row("c", 0.2, error)});
  EXPECT_TRUE(mentions(
      markdown(), {"count, relative error\u00A0↓", "| a ᵃ | **70.0** [69.0, 71.0] | 0.300 [",
                   "| b ᵃ | **70.0** [69.0, 71.0] | 0.400 [", "| c ᵃ | 69.9 [68.9, 70.9] | **0.200** ["}));
}

TEST_F(Paper, PartialLeakingAndFailedRowsNeverWin) {
  table_of({scored_row("whole", 0.5),
            scored_row("overlap", 0.4, {{"leak", {{"videos", 1}, {"published", true}}}}),
            scored_row("unasked", 0.9, {{"status", "partial"}, {"counts", {{"scored", 7}}}}),
            scored_row("leaky", 0.9, {{"leak", {{"videos", 3}}}}),
            scored_row("broken", 0.9,
                       {{"status", "failed"}, {"error", "no memory"}, {"hashes", {{"data", ""}}}})});
  EXPECT_TRUE(mentions(
      markdown(),
      {"| whole ᵃ | **50.0**", "| overlap ᵃ | 40.0 [39.0, 41.0] ᵇ |", "ᵇ The splits overlap",
       "| unasked ᵃ | *90.0* [89.0, 91.0] ᶜ |", "ᶜ Not ranked: some videos or requests failed, and 7 of 10",
       "| leaky ᵃ | *90.0* [89.0, 91.0] ᵈ |", "ᵈ Not ranked: the splits leak in 3", "| broken | failed |",
       "probe of broken on clips: no memory"}));
}

// The published figures are those of jobs/published/severe.csv.
TEST_F(Paper, HasSeveresTableWithItsMean) {
  std::vector<Row> rows = rows_for("severe", {"mine"});
  rows[0].details["best_on_test"]["metrics"]["accuracy"] = 0.99;
  table_of(rows, "severe");
  // The mean is (5 × 70 + 2 × 60 + 90) / 8, with the mean per class for FX-S1 and UB-S1.
  EXPECT_TRUE(mentions(
      markdown(),
      {std::string("| evaluated here | 70.0 [69.0, 71.0] | 70.0 [69.0, 71.0] | 70.0 [69.0, 71.0] | **70.0** "
                   "[69.0, 71.0] "
                   "| "
                   "60.0 [59.0, 61.0] | 60.0 [59.0, 61.0] | **0.100** [0.090, 0.110] | **70.0** [69.0, 71.0] "
                   "| 70.0 | "
                   "70.0 ["),
       "| mine, best epoch on test ",
       R"(| Supervised | published: \[1\] R(2+1)D-18 | 60.8 | 92.1 | **86.6** | 51.3 | 79.0 | 87.1 | 0.132 | 23.5 | **70.9** | *91.4?* |)",
       R"(| SIGMA-DINO | published: \[2\] ViT | **70.9** |)", "**91.3**", R"(- \[2\] SIGMA, ECCV 2024)",
       "| *99.0* |"}));

  rows[1].status = Row::Status::partial;
  EXPECT_EQ(std::ranges::count(table_of(rows, "severe").columns, "Mean", &PaperTable::Column::title), 0);
}

TEST_F(Paper, PublishedFiguresJoinOnlyComparableRows) {
  const Row exact = published_row("mine", 0.99, severe_column(0));
  EXPECT_EQ(table_of({exact}).lines.size(), 1 + 18) << "without compare_with, the shipped files are searched";
  for (const Json& change : std::vector<Json>{{{"benchmark", {{"as_published", false}}}},
                                              {{"benchmark", {{"fold", 2}}}},
                                              {{"status", "partial"}},
                                              {{"leak", {{"videos", 1}}}},
                                              {{"settings", {{"split", "test"}}}},
                                              {{"settings", {{"select", "test"}}}},
                                              {{"recipe", {{"changed", {"epochs"}}}}}}) {
    Json row = exact;
    row.merge_patch(change);
    EXPECT_EQ(table_of({row.get<Row>()}).lines.size(), 1) << change;
    EXPECT_TRUE(mentions(markdown(), {"The published figures are left out ("})) << change;
  }

  Row changed = published_row("changed", 0.999, severe_column(0));
  changed.details["recipe"]["changed"] = {"view"};
  table_of({exact, changed, published_row("vit", 0.5, severe_column(0), "videomae_ssv2")});
  EXPECT_EQ(table->columns.size(), 1);
  EXPECT_TRUE(
      mentions(markdown(), {"| SSv2 ᵃ |", "ᵃ The models use different recipes", "**99.0**", "| 50.0 [",
                            "| *99.9* [98.9, 100.9] ᶜ |",
                            "ᶜ Not ranked: not comparable with the published figures (our settings"}));
}

TEST_F(Paper, TheCommandWritesTheTableOrTheLeaderboards) {
  here.write("lab.csv", "model,source,figure\nold,thesis,49.96\n");
  here.write("lab.toml",
             "[[tables]]\ntitle = 'Lab'\ntask = 'linear'\nfigures = 'lab.csv'\n"
             "columns = [{ title = 'Clips', key = 'figure', dataset = 'clips' }]");
  table_of({scored_row("net", 0.4999)}, "moved.toml");
  EXPECT_TRUE(mentions(reelmark("report run").log, {"no published rows from moved.toml", "--compare-with"}));
  EXPECT_TRUE(mentions(reelmark("report run --compare-with lab.toml").out,
                       {"**49.99**", "published: thesis", "known by its name"}));
  const Finished unknown = reelmark("report run --compare-with sever");
  EXPECT_EQ(unknown.code, 2);
  EXPECT_TRUE(mentions(unknown.log, {"did you mean 'severe'"}));

  EXPECT_EQ(reelmark("report run --out table.csv").code, 0);
  EXPECT_TRUE(read_text(here / "table.csv").starts_with("model,source,"));
  const std::string all_rows = reelmark("report run --leaderboards --format csv").out;
  EXPECT_TRUE(all_rows.starts_with("table,rank,run,"));
  EXPECT_EQ(occurrences(reelmark("report run --out folder").out, "\n"), 7);
  EXPECT_EQ(read_text(here / "folder/report.csv"), all_rows);
  EXPECT_EQ(read_text(here / "folder/table.csv"), read_text(here / "table.csv"));
  EXPECT_EQ(reelmark("report run --out folder").code, 0);

  here.write("paper/report.tex", "My paper.");
  EXPECT_TRUE(mentions(reelmark("report run --out paper").log, {"paper/report.tex", "nothing was written"}));
  EXPECT_EQ(read_text(here / "paper/report.tex"), "My paper.");
  EXPECT_FALSE(exists(here / "paper/table.md"));
}

class PaperInLatex : public Paper {
 protected:
  void SetUp() override {
    if (shell(here, "kpsewhich booktabs.sty && kpsewhich ptmr7t.tfm && pdflatex --version").code != 0)
      GTEST_SKIP() << "needs pdflatex, with booktabs and Times";
  }

  // Compiles the table alone and in a paper with the page of CVPR's author kit, and returns its LaTeX. Unlike
  // that kit, the paper lets no line stick out.
  std::string compiled() const {
    const std::string latex = table_as_latex(*table);
    here.write("table.tex", latex);
    here.write("paper.tex", R"(\documentclass[10pt,twocolumn,letterpaper]{article}
\usepackage{times,booktabs}
\usepackage[font=small]{caption}
\setlength{\textwidth}{6.875in} \setlength{\textheight}{8.875in} \setlength{\columnsep}{0.375in} \hfuzz=0pt
\begin{document}
See Table~\ref{tab:reelmark}. \input{table} \typeout{The paper goes on}
\end{document})");
    for (const std::string name : {"table", "paper"}) {
      const Finished finished =
          shell(here, "pdflatex -interaction=nonstopmode -halt-on-error -no-shell-escape " + name);
      EXPECT_EQ(finished.code, 0) << finished.out;
      const std::string log = read_bytes(here / (name + ".log"));
      EXPECT_TRUE(mentions(log, {name + ".pdf", name == "paper" ? "The paper goes on" : ""}));
      for (const char* fault : {"Overfull", "Float too large", "Missing character", "was incomplete"})
        EXPECT_EQ(occurrences(log, fault), 0) << fault << " in " << finished.out;
    }
    if (const auto keep = environment("KEEP"))
      fs::copy(here.path(),
               *keep + "/" + ::testing::UnitTest::GetInstance()->current_test_info()->name() +
                   std::to_string(latex.size()),
               fs::copy_options::recursive);  // TEMP
    return latex;
  }
};

TEST_F(PaperInLatex, ASmallTableFitsOneColumn) {
  const auto shots = [](int count) {
    return Json{
        {"evaluation", "few_shot"}, {"task", "few_shot"}, {"settings", {{"ways", 5}, {"shots", count}}}};
  };
  table_of({scored_row("dinov2-small", 0.72), scored_row("dinov2-small", 0.53, shots(1)),
            scored_row("dinov2-small", 0.7, shots(5)),
            scored_row("videomae", 0.8, {{"view", {{"frames", 16}}}})});
  EXPECT_TRUE(
      mentions(compiled(), {R"(\begin{table}[)", R"(\textbf{80.0})", R"(\scriptsize [79.0, 81.0])",
                            R"(videomae\textsuperscript{b})", R"(\textsuperscript{b}View: 16 frames)"}));
}

TEST_F(PaperInLatex, SevereFitsThePageWholeAndSeverePlusPlusInParts) {
  const Names models = {"mine", "facebook/vjepa2-vitg-fpc64-384-ssv2_checkpoint_epoch_0100_ema"};
  std::vector<Row> rows = rows_for("severe", models);
  std::erase_if(rows, [](const Row& row) { return row.task == "augmented_linear"; });
  table_of(rows, "severe");
  EXPECT_EQ(table->columns.size(), 10);
  EXPECT_EQ(occurrences(compiled(), R"(\begin{table*})"), 1);

  table_of(rows_for("severe++", models), "severe++");
  EXPECT_EQ(table->columns.size(), 25);
  const std::string latex = compiled();
  EXPECT_TRUE(mentions(latex, {"Part 4 of 4"}));
  EXPECT_EQ(occurrences(latex, "\nViCLIP & "), 4);
}

TEST_F(PaperInLatex, AnyNameCompilesAndFits) {
  Names names = {R"(a_b 5% & #1 $x$ \input{y} ~^ }{ <|> "q" !` ?` a--b)",
                 "[1cm]",
                 "*star",
                 "(paren",
                 "two\n\nlines\x7F",
                 "café cafe\u0301 naïve Łódź Ångström ß α=0.5",
                 "模型 ą Ж 😀",
                 ""};
  // Each character in bulk, which shows if its width is underestimated.
  for (char character = '!'; character <= '~'; ++character) names.emplace_back(110, character);
  std::vector<Row> rows;
  for (const std::string& name : names) rows.push_back(scored_row(name, 0.5));
  table_of(rows);
  std::string latex = compiled();
  EXPECT_TRUE(mentions(latex, {R"(a\_b 5\% \& \#1 \$x\$ \textbackslash{}input\{y\})", "\n{}[1cm]",
                               R"(caf\'{e} caf\'{e})", "U+6A21"}));
  EXPECT_GT(occurrences(latex, R"(\begin{table})"), 1) << "it is too long for one page";

  rows.clear();
  for (const std::string& name : names) {
    rows.push_back(scored_row(names[rows.size() % 8], 0.5,
                              {{"evaluation", name},
                               {"dataset", name},
                               {"primary_metric", name},
                               {"settings", {{"recipe", name}}},
                               {"view", {{"order", name}}}}));
  }
  rows.push_back(scored_row(names[0], 0, {{"status", "failed"}, {"error", names[4] + names[6]}}));
  table_of(rows);
  compiled();
}

}  // namespace
}  // namespace reelmark::test
