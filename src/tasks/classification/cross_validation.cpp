#include "tasks/classification/cross_validation.hpp"

#include <spdlog/spdlog.h>

#include "data/folds.hpp"
#include "data/groups.hpp"

namespace reelmark::tasks {

CrossValidation::CrossValidation(const Options& options)
    : options_(options),
      folds_(options.when(options.has("folds"))
                 .with_default("None, and the dataset's splits are used")
                 .integer<std::size_t>("folds", 0, {2, 1000},
                                       "Cross-validates over all labelled videos, whatever their splits, in "
                                       "this many folds. The clips of one recording share a fold.")),
      seed_(options.when(is_on()).seed()) {
  for (const char* key : {"train_samples", "shortcuts"}) {
    const Setting* given = is_on() ? options.table().find(key) : nullptr;
    if (given != nullptr && given->value != false && given->value != "all")
      given->reject("needs a training and a test split, so it does not go with `folds`");
  }
}

VideoLists CrossValidation::open(const Dataset& dataset) const {
  const Setting& origin = options_.table().at("folds");
  const Videos videos = dataset.labelled(std::nullopt);
  if (videos.empty()) origin.reject(lack_of_videos(dataset, "test"));
  const std::vector<Videos> recordings = recordings_of(dataset, videos);
  // Other recordings give other folds, and so another protocol.
  options_.record("recordings", recordings.size());

  const std::vector<std::size_t> counts = recordings_by_class(dataset, recordings);
  const auto lone = std::ranges::find(counts, 1);
  if (recordings.size() < folds_ || std::ranges::count_if(counts, [](auto count) { return count > 1; }) < 2) {
    const Videos& largest = *std::ranges::max_element(recordings, {}, std::ranges::size);
    const Video& example = dataset.videos[largest[0]];
    origin.reject(fmt::format(
        "found {} of {} in {}; expected at least {} recordings, and two classes with two each{}",
        counted(videos.size(), "video"), counted(recordings.size(), "recording"), dataset.source.string(),
        folds_,
        example.group.empty() ? ""
                              : fmt::format(". '{}' counts as one of {} clips of '{}'; if they are separate "
                                            "recordings, set the dataset's group_pattern = false",
                                            example.id, largest.size(), example.group)));
  }
  if (lone != counts.end()) {
    spdlog::warn(
        "{}: {} of {}, such as '{}', will be scored without a training video, for lack of a second "
        "recording",
        options_.table().key, counted(std::ranges::count(counts, 1), "class"), dataset.source.string(),
        dataset.classes[lone - counts.begin()]);
  }
  return {.test = videos};
}

Scores CrossValidation::score(const Graph& graph, const Classify& classify) const {
  // Bad videos take part in the deal, so that they do not move the others.
  const Videos& listed = graph.listed().test;
  std::vector<Digest> contents;
  for (const std::size_t video : listed) contents.push_back(graph.identity(video));
  const Videos videos = graph.test_videos();
  std::vector<Prediction> predictions(videos.size());
  std::vector<std::size_t> fold_numbers(videos.size());
  std::size_t fewest_to_train_on = videos.size();
  std::size_t number = 0;
  for (const Videos& fold :
       deal_folds(graph.dataset(), recordings_of(graph.dataset(), listed, contents), folds_, seed_)) {
    const Videos test = graph.without_failed(fold);
    if (test.empty()) continue;
    Videos train;
    std::ranges::set_difference(videos, test, std::back_inserter(train));
    if (train.size() < 2) fail("too few videos are left to train and test on");
    const std::vector<Prediction> predicted = classify(train, test);
    for (std::size_t i = 0; i < test.size(); ++i) {
      const auto place = std::ranges::lower_bound(videos, test[i]) - videos.begin();
      predictions[place] = predicted[i];
      fold_numbers[place] = number;
    }
    fewest_to_train_on = std::min(fewest_to_train_on, train.size());
    ++number;
  }
  if (videos.empty()) fail("too few videos are left to train and test on");

  Scores scores = classification_scores(graph.dataset(), videos, predictions);
  scores.outcomes["folds"] = fold_numbers;
  scores.counts = count_videos(graph);
  scores.counts["train"] = fewest_to_train_on;
  return scores;
}

}  // namespace reelmark::tasks
