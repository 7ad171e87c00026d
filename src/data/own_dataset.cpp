#include "data/own_dataset.hpp"

#include <map>

#include "core/pattern.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// What NumPy, pandas, R, spreadsheets and databases write for a missing value.
void refuse_placeholder(const Line& label) {
  static const Names placeholders = {"-1", "nan", "<na>", "na", "n/a", "#n/a", "null"};
  if (std::ranges::count(placeholders, likeness_of(label.text)) == 0) return;
  fail<InputError>(
      R"({0}: does '{1}' mean no label? If so, set the dataset's unlabelled = "{1}", and if it is a class, unlabelled = false)",
      label.place, label.text);
}

// A name such as jump_clip3 in the class `jump`, or video_part2, only counts the videos.
bool is_only_a_prefix(const std::string& recording, const Video& video, const Dataset& dataset) {
  static const Names generic = {"video", "vid", "sample", "my", "example", "test", "train", "val"};
  const std::string plain = plain_class_name(recording);
  return std::ranges::count(generic, plain) > 0 ||
         (video.label != unlabelled && plain == plain_class_name(dataset.classes[video.label]));
}

void infer_groups(Dataset& dataset) {
  for (Video& video : dataset.videos) {
    if (!video.group.empty()) continue;
    const std::string recording = recording_in(video.path.empty() ? video.id : video.path.string());
    if (!is_only_a_prefix(recording, video, dataset)) video.group = recording;
  }
}

Pattern pattern_in(const Setting& given) {
  const std::string text = given.text();
  try {
    return Pattern(text);
  } catch (const std::runtime_error&) {
    given.reject(fmt::format("'{}' is not a regular expression; expected one such as '^(.*)_take'", text));
  }
}

void match_groups(Dataset& dataset, const Setting& given) {
  const Pattern pattern = pattern_in(given);
  for (Video& video : dataset.videos) {
    const std::optional<Names> found = pattern.search(video.id);
    if (!found) given.reject(fmt::format("it matches nothing in the id '{}'", video.id));
    video.group = found->at(found->size() > 1 ? 1 : 0);
  }
}

// The rows of a feature file must keep their places, so the test videos lose their labels and stay.
void score_validation(Dataset& dataset, const Setting& given) {
  if (dataset.labelled(Split::val).empty())
    given.reject(fmt::format("{} has no labelled video whose split is 'val'", dataset.source.string()));
  for (Video& video : dataset.videos) {
    if (video.split == Split::train) continue;
    if (video.split == Split::test) video.label = unlabelled;
    video.split = Split::test;
  }
}

}  // namespace

OwnOptions::OwnOptions(const Options& options)
    : options(options),
      spellings(options),
      unlabelled(options.declare(
          {.key = "unlabelled",
           .help = "The labels that mean that a video has none, such as `\"-1\"`. With `false`, a label such "
                   "as `-1` or `NaN` is a class.",
           .values = "A label, a list of labels, or `false`",
           .is_list = true,
           .fallback_text = "Such a label is an error"})),
      scored_split(options.declare(
          {.key = "scored_split",
           .help = "The split that is scored. With `val`, that split is called `test`, and the real test "
                   "videos are left out.",
           .values = "`test`, `val`",
           .fallback_text = "`test`, or `val` if several lists have no `test`"})),
      group_pattern(options.declare(
          {.key = "group_pattern",
           .help = "Finds each video's recording or subject in its id, as the first group in parentheses. "
                   "With `false`, none is inferred from names such as `talk_clip3`.",
           .values = "A regular expression, or `false`",
           .fallback_text = "Inferred from the names"})) {}

OwnLabels::OwnLabels(std::span<const Line> labels, const OwnOptions& given) {
  LabelSpellings spellings = given.spellings;
  const Setting* blanks = given.unlabelled;
  numbers_[""] = unlabelled;
  if (blanks != nullptr && blanks->value != false) {
    for (const Setting& blank : blanks->items()) numbers_[to_plain_text(blank.value)] = unlabelled;
  }

  std::map<std::string, Names, decltype(&natural_less)> written(&natural_less);
  for (const Line& label : labels) {
    if (!numbers_.emplace(label.text, 0).second) continue;
    if (blanks == nullptr) refuse_placeholder(label);
    written[spellings.settle(label.text, label.place)].push_back(label.text);
  }
  for (const auto& [name, spelt] : written) {
    for (const std::string& label : spelt) numbers_[label] = static_cast<int>(classes_.size());
    classes_.push_back(name);
  }
}

bool has_splits(const Dataset& dataset) {
  const auto is_used = [&](Split split) { return !dataset.with_targets(split).empty(); };
  return std::ranges::count_if(std::array{Split::train, Split::val, Split::test}, is_used) > 1;
}

Dataset with_groups_and_splits(Dataset dataset, const OwnOptions& given) {
  if (given.infers_groups()) {
    infer_groups(dataset);
  } else if (given.group_pattern->value != false) {
    match_groups(dataset, *given.group_pattern);
  }
  if (given.scored_split != nullptr && given.scored_split->choice({"test", "val"}) == "val")
    score_validation(dataset, *given.scored_split);
  return dataset;
}

}  // namespace reelmark::data
