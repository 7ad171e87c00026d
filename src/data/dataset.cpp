#include "reelmark/data/dataset.hpp"

#include "reelmark/core/error.hpp"

namespace reelmark::data {

std::string name_of(Split split) {
  if (split == Split::train) return "train";
  return split == Split::val ? "val" : "test";
}

std::optional<Split> parse_split(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "train" || name == "training") return Split::train;
  if (name == "val" || name == "valid" || name == "validation") return Split::val;
  if (name == "test" || name == "testing") return Split::test;
  return std::nullopt;
}

std::vector<std::size_t> Dataset::labelled(std::optional<Split> split) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    if (videos[i].label != unlabelled && (!split || videos[i].split == split)) found.push_back(i);
  }
  return found;
}

std::vector<std::size_t> Dataset::with_targets(Split split) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    if ((multi_label || videos[i].label != unlabelled) && videos[i].split == split) found.push_back(i);
  }
  return found;
}

void DatasetBuilder::add(Video video, const std::string& place) {
  const auto [earlier, is_new] = places_.emplace(video.id, place);
  if (!is_new) fail<InputError>("{}: '{}' is listed twice; first at {}", place, video.id, earlier->second);
  videos_.push_back(std::move(video));
}

Dataset DatasetBuilder::finish(std::filesystem::path source, Names classes) {
  if (videos_.empty()) fail<InputError>("{}: no videos are listed", source.string());
  return {.source = std::move(source), .classes = std::move(classes), .videos = std::move(videos_)};
}

std::string listed_path(std::string text) {
  std::ranges::replace(text, '\\', '/');
  return text;
}

}  // namespace reelmark::data
