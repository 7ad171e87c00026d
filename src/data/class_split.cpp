#include "data/class_split.hpp"

#include <map>

#include "data/published_splits.hpp"
#include "data/video_finder.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {

bool name_classes_by_folder(ListEntries& entries) {
  std::map<std::pair<Split, std::string>, std::string> folders;
  std::map<std::pair<Split, std::string>, std::string> labels;
  for (const ListEntry& entry : entries) {
    const std::string folder = fs::path(entry.path).parent_path().filename().string();
    if (folder.empty() || folders.try_emplace({entry.split, entry.label}, folder).first->second != folder ||
        labels.try_emplace({entry.split, folder}, entry.label).first->second != entry.label) {
      return false;
    }
  }
  for (ListEntry& entry : entries) entry.label = folders.at({entry.split, entry.label});
  return true;
}

Dataset class_split_dataset(const ListEntries& entries, const fs::path& source, const fs::path& videos) {
  // Classes are numbered as they appear, so that formats that name them differently draw the same episodes.
  Dataset listed;
  std::unordered_map<std::string, int> labels;
  for (const ListEntry& entry : entries) {
    const auto [label, is_new] = labels.emplace(entry.label, static_cast<int>(labels.size()));
    if (is_new) listed.classes.push_back(entry.label);
    listed.videos.push_back(
        {.id = std::string(video_id(entry.path)), .label = label->second, .split = entry.split});
    if (listed.videos.back().id.empty()) fail<InputError>("{}: the video has no name", entry.place);
  }
  for (const Split split : {Split::train, Split::val}) {
    if (const auto shared = find_overlap(listed, listed.labelled(split), listed.labelled(Split::test)))
      fail<InputError>("{}: {} and test share {}; a few-shot split must keep them apart", source.string(),
                       name_of(split), *shared);
  }

  const VideoFinder finder(videos);
  DatasetBuilder builder;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    listed.videos[i].path = finder.find(entries[i].path, entries[i].place);
    builder.add(std::move(listed.videos[i]), entries[i].place);
  }
  return builder.finish(source, std::move(listed.classes));
}

}  // namespace reelmark::data
