// Joins the Perception Test's files, deciding which file gives each task its videos and annotations.
#include <algorithm>
#include <unordered_map>
#include "data/perception_file.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

class PerceptionJoin {
 public:
  explicit PerceptionJoin(std::span<const std::filesystem::path> paths) {
    for (const std::filesystem::path& path : paths) {
      if (lower_case(path.extension().string()) == ".csv") {
        lists_.push_back(read_video_id_list(path));
      } else {
        files_.push_back(read_perception_file(path));
      }
    }
  }

  PerceptionTruth truth() && {
    for (const PerceptionFile& file : files_) add_videos(file);
    for (const Split split : {Split::train, Split::val, Split::test}) {
      take(points_key, split, &PerceptionVideo::points);
      take(choices_key, split, &PerceptionVideo::questions);
      for (const auto& [video, entry] : take(grounded_key, split, &PerceptionVideo::grounded)) {
        if (!video->grounded.empty()) video->grounded_objects = objects_beside(*entry);
      }
      take(objects_key, split, &PerceptionVideo::objects);
      for (const auto& [video, entry] : take(actions_key, split, &PerceptionVideo::actions)) {
        video->lists_actions = true;
        truth_.action_names[split].merge(entry->action_names);
      }
      for (const auto& [video, entry] : take(sounds_key, split, &PerceptionVideo::sounds)) {
        video->lists_sounds = true;
        truth_.sound_names[split].merge(entry->sound_names);
      }
    }
    for (const VideoIdList& list : lists_) add_unannotated(list);
    return std::move(truth_);
  }

 private:
  using Entry = PerceptionFile::Entry;

  struct Source {
    const PerceptionFile* file = nullptr;
    Entry* entry = nullptr;
  };
  using Sources = std::multimap<std::string, Source>;  // By video.

  PerceptionVideo& video_named(const std::string& id) {
    const auto [place, is_new] = places_.emplace(id, truth_.videos.size());
    if (is_new) truth_.videos.push_back({.id = id});
    return truth_.videos[place->second];
  }

  void add_videos(const PerceptionFile& file) {
    for (const Entry& entry : file.entries) {
      const PerceptionVideo& given = entry.video;
      PerceptionVideo& video = video_named(given.id);
      if (!given.objects.empty()) objects_.emplace(given.id, &given.objects);
      if (!entry.has_metadata) continue;
      if (video.frames > 0 && given.split != video.split)
        fail<InputError>("{}: {}.metadata.split: an earlier file has this video in '{}'", file.path.string(),
                         given.id, name_of(video.split));
      video = {.id = given.id,
               .split = given.split,
               .frame_rate = given.frame_rate,
               .frames = given.frames,
               .height = given.height,
               .width = given.width,
               .camera_moves = given.camera_moves || video.camera_moves};
    }
  }

  // The object tracks in the questions' own file, or else in the first file that has any.
  std::vector<BoxTrack> objects_beside(const Entry& questions) const {
    const auto other = objects_.find(questions.video.id);
    return questions.video.objects.empty() && other != objects_.end() ? *other->second
                                                                      : questions.video.objects;
  }

  // The entries for `task` in the files whose own task is `owner`.
  Sources entries_of(std::string_view task, Split split, std::string_view owner) {
    Sources sources;
    for (PerceptionFile& file : files_) {
      if (file.own_task != owner) continue;
      for (Entry& entry : file.entries) {
        if (entry.tasks.contains(task) && video_named(entry.video.id).split == split)
          sources.emplace(entry.video.id, Source{.file = &file, .entry = &entry});
      }
    }
    return sources;
  }

  Sources sources_of(std::string_view task, Split split) {
    Sources sources = entries_of(task, split, task);
    const bool are_its_own = !sources.empty();
    if (!are_its_own) sources = entries_of(task, split, "");
    for (const VideoIdList& list : lists_) {
      if (sources.empty() || list.split != split || !list.tasks.contains(task)) continue;
      require_listed(list);
      std::erase_if(sources, [&](const auto& source) { return !list.ids.contains(source.first); });
    }
    if (are_its_own) require_one_selection(task, sources);
    return sources;
  }

  // A task's files may be disjoint parts or full copies. If they overlap only partly, it is unclear which
  // videos are meant.
  static void require_one_selection(std::string_view task, const Sources& sources) {
    std::map<const PerceptionFile*, std::set<std::string>> ids;
    for (const auto& [id, source] : sources) ids[source.file].insert(id);
    for (const auto& [file, own] : ids) {
      for (const auto& [other, others] : ids) {
        Names lacking;
        std::ranges::set_difference(own, others, std::back_inserter(lacking));
        if (!lacking.empty() && lacking.size() < own.size())
          fail<InputError>(
              "{} and {} share videos of {}, but only the first has {}; give only one of them as the "
              "annotations",
              file->path.string(), other->path.string(), task, lacking[0]);
      }
    }
  }

  void require_listed(const VideoIdList& list) const {
    for (const std::string& id : list.ids) {
      if (!places_.contains(id) || truth_.videos[places_.at(id)].split != list.split)
        fail<InputError>("{}: lists '{}', but the annotations have no such video in the split '{}'",
                         list.path.string(), id, name_of(list.split));
    }
  }

  // Gives each of the task's videos its annotations, and returns the videos with the entries that had them.
  template <class Items>
  std::vector<std::pair<PerceptionVideo*, Entry*>> take(std::string_view task, Split split,
                                                        Items PerceptionVideo::* items) {
    std::vector<std::pair<PerceptionVideo*, Entry*>> taken;
    const Sources sources = sources_of(task, split);
    for (const auto& [id, source] : sources) {
      const Source& first = sources.lower_bound(id)->second;
      PerceptionVideo& video = video_named(id);
      if (&source == &first) {
        video.*items = std::move(source.entry->video.*items);
        taken.emplace_back(&video, source.entry);
      } else if (source.entry->video.*items != video.*items) {
        fail<InputError>("{} and {} differ in the {} of {}; give only one of them as the annotations",
                         first.file->path.string(), source.file->path.string(), task, id);
      }
    }
    return taken;
  }

  // No annotations are published for localisation's test split, so its list is all that names the videos.
  void add_unannotated(const VideoIdList& list) {
    if (list.split != Split::test) return;
    for (const auto& [task, is_listed] : {std::pair(actions_key, &PerceptionVideo::lists_actions),
                                          std::pair(sounds_key, &PerceptionVideo::lists_sounds)}) {
      if (!list.tasks.contains(task)) continue;
      for (const std::string& id : list.ids) {
        if (!places_.contains(id)) video_named(id).split = Split::test;
        if (video_named(id).split == Split::test) video_named(id).*is_listed = true;
      }
    }
  }

  std::vector<PerceptionFile> files_;
  std::vector<VideoIdList> lists_;
  PerceptionTruth truth_;
  std::unordered_map<std::string, std::size_t> places_;  // Among the truth's videos.
  std::unordered_map<std::string, const std::vector<BoxTrack>*> objects_;
};

}  // namespace

PerceptionTruth read_perception_truth(std::span<const std::filesystem::path> files) {
  return PerceptionJoin(files).truth();
}

}  // namespace reelmark::data
