#include "app/eval/protocol.hpp"

#include <fmt/ranges.h>

#include "data/folds.hpp"
#include "data/rows.hpp"
#include "data/video_names.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::app {
namespace {

constexpr std::size_t default_folds = 5;
constexpr std::size_t default_ways = 5;
constexpr std::size_t default_shots = 5;
constexpr int default_neighbours = 20;  // As in DINO's evaluation. More would swamp a small class.

std::string describe_classes(const Dataset& dataset, const Videos& videos, const std::string& name) {
  constexpr std::size_t max_shown = 5;
  const std::span shown = std::span(dataset.classes).first(std::min(dataset.classes.size(), max_shown));
  return fmt::format("{} has {} in {}: {}{}.", name, counted(videos.size(), "labelled video"),
                     counted(dataset.classes.size(), "class"), fmt::join(shown, ", "),
                     shown.size() < dataset.classes.size() ? " and others" : "");
}

std::string first_line_of(const fs::path& list) {
  const bool is_text = is_regular_file(list) && !has_array_extension(list.string());
  const std::vector<Line> lines = is_text ? placed_lines(list) : std::vector<Line>();
  return lines.empty() ? "" : lines[0].text;
}

std::size_t choose_folds(const Dataset& dataset, const Videos& videos, Names& remarks) {
  const std::size_t recordings = recordings_of(dataset, videos).size();
  const std::size_t folds = std::clamp<std::size_t>(recordings, 2, default_folds);
  remarks.push_back(
      fmt::format("It is not split into training and test videos, so every video is scored by {}-fold "
                  "cross-validation.",
                  folds));
  remarks.push_back(recordings < videos.size()
                        ? fmt::format("The videos are clips of {}, and each recording stays within one fold.",
                                      counted(recordings, "recording"))
                        : "Each video counts as a recording of its own, since no name says otherwise.");
  return folds;
}

// Episodes come from the scored videos alone, since the model may have been trained on the others.
void choose_episodes(const Dataset& dataset, const Videos& pool, const char* split, EvalProtocol& protocol) {
  std::vector<std::size_t> sizes;
  std::size_t too_small = 0;
  std::size_t recordings = 0;
  for (const Draws& draws : draws_by_class(dataset, pool, true)) {
    if (draws.size() > 1) sizes.push_back(draws.size());
    too_small += draws.size() == 1 ? 1 : 0;
    recordings += draws.size();
  }
  const bool has_clips = recordings < pool.size();
  const char* const unit = has_clips ? "recording" : "video";
  if (sizes.size() < 2) {
    protocol.remarks.push_back(
        fmt::format("There are no few-shot episodes, which need two classes with two scored {}s.", unit));
    return;
  }
  const std::size_t ways = std::min(sizes.size(), default_ways);
  const std::size_t shots = std::min(std::ranges::min(sizes) - 1, default_shots);
  Json& episodes = protocol.evaluations["few_shot"];
  episodes = {{"task", "few_shot"},
              {"split", split},
              {"ways", ways},
              {"shots", shots > 1 ? Json{1, shots} : Json(1)}};
  std::string remark = fmt::format("Episodes are {}-way, and are drawn from the scored videos", ways);
  if (shots < default_shots)
    remark += fmt::format(", whose smallest class is enough for {}", counted(shots, "shot"));
  protocol.remarks.push_back(remark + '.');
  if (too_small > 0) {
    episodes["min_class_size"] = 2;
    protocol.remarks.push_back(
        fmt::format("They leave out {} with only one such {}.", counted(too_small, "class"), unit));
  }
  if (has_clips) {
    episodes["draw"] = "recordings";
    protocol.remarks.emplace_back("A query is never of the same recording as an example of its class.");
  }
}

}  // namespace

EvalProtocol choose_protocol(const Dataset& dataset, const std::string& name, bool scores_validation) {
  const Videos all = dataset.labelled(std::nullopt);
  const std::string source = dataset.source.string();
  if (dataset.multi_label)
    fail<InputError>("{}; use a job file and `reelmark run`", lack_of_videos(dataset, ""));
  if (all.empty()) {
    fail<InputError>(
        R"({}: found {} and no label, under '{:.200}'; expected a column `label`. If it has another name, set the )"
        R"(dataset's columns.label = "NAME")",
        source, counted(dataset.videos.size(), "video"), first_line_of(dataset.source));
  }
  if (std::ranges::count_if(by_class(dataset, all), std::not_fn(&Videos::empty)) < 2)
    fail<InputError>("{}: found only the class '{}'; expected at least two", source,
                     dataset.classes[dataset.videos[all[0]].label]);

  EvalProtocol protocol{.evaluations = {{"linear", {{"task", "linear"}}},
                                        {"knn", {{"task", "knn"}, {"neighbours", default_neighbours}}}},
                        .remarks = {describe_classes(dataset, all, name)}};
  const Videos train = dataset.labelled(Split::train);
  const Videos val = dataset.labelled(Split::val);
  const Videos test = scores_validation ? Videos() : dataset.labelled(Split::test);
  if (train.empty() || (val.empty() && test.empty())) {
    const std::size_t folds = choose_folds(dataset, all, protocol.remarks);
    for (Json& evaluation : protocol.evaluations) evaluation["folds"] = folds;
    choose_episodes(dataset, all, "all", protocol);
    return protocol;
  }
  if (test.empty()) protocol.dataset_keys["scored_split"] = "val";
  const Videos& scored = test.empty() ? val : test;
  protocol.remarks.push_back(fmt::format(
      "{} split is scored, with {}, after learning from {}.", test.empty() ? "The validation" : "The test",
      counted(scored.size(), "video"), counted(train.size(), "training video")));
  choose_episodes(dataset, scored, "test", protocol);
  return protocol;
}

}  // namespace reelmark::app
