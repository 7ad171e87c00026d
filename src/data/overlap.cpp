#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "data/footage.hpp"
#include "data/published_splits.hpp"

namespace reelmark {
namespace {

std::string with_examples(const Names& names, std::string_view noun) {
  const std::span examples = std::span(names).first(std::min<std::size_t>(3, names.size()));
  return fmt::format("{} ('{}'{})", counted(names.size(), noun), fmt::join(examples, "', '"),
                     examples.size() < names.size() ? ", ..." : "");
}

}  // namespace

std::optional<std::string> find_overlap(const Dataset& dataset, std::span<const std::size_t> trained,
                                        std::span<const std::size_t> tested) {
  std::set<int> labels;
  std::unordered_set<std::string_view> ids;
  Footage footage;
  for (const std::size_t index : trained) {
    const Video& video = dataset.videos[index];
    if (video.label != unlabelled) labels.insert(video.label);
    ids.insert(video.id);
    footage.add(video);
  }

  Names classes;
  Names videos;
  for (const std::size_t index : tested) {
    const Video& video = dataset.videos[index];
    if (labels.erase(video.label) > 0) classes.push_back(dataset.classes[video.label]);
    if (footage.overlapping(video) != nullptr || ids.contains(video.id)) videos.push_back(video.id);
  }

  Names parts;
  if (!classes.empty()) parts.push_back(with_examples(classes, "class"));
  if (!videos.empty()) parts.push_back(with_examples(videos, "video"));
  if (parts.empty()) return std::nullopt;
  return fmt::to_string(fmt::join(parts, " and "));
}

}  // namespace reelmark
