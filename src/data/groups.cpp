#include "data/groups.hpp"

#include "data/video_names.hpp"

namespace reelmark::data {

std::vector<int> group_numbers(const Dataset& dataset, std::span<const std::size_t> videos) {
  std::unordered_map<std::string, int> known;
  std::vector<int> numbers;
  for (const std::size_t index : videos) {
    const Video& video = dataset.videos[index];
    std::string group = group_of(video).second;
    if (group.empty()) group = video.path.empty() ? std::to_string(index) : video.path.string();
    numbers.push_back(known.emplace(group, known.size()).first->second);
  }
  return numbers;
}

std::pair<GroupKind, std::string> group_of(const Video& video) {
  const std::string& name = video.path.empty() ? video.id : video.path.native();
  if (std::string group = ucf_group(name); !group.empty()) return {ucf, std::move(group)};
  if (const std::optional<NtuName> parsed = parse_ntu_name(name)) return {ntu, parsed->group()};
  return {source_video, video.group};
}

}  // namespace reelmark::data
