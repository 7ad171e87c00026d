#pragma once

#include "data/json_view.hpp"
#include "data/perception_test.hpp"
#include "metrics/scorers/video_index.hpp"

namespace reelmark::metrics {

struct PerceptionTask {
  std::string key;  // The task's key in the annotations and in a submission.
  std::function<bool(const PerceptionVideo&)> annotated;
  // For a detection task, the flag that says whether a video belongs to it. Any video can have false
  // positives, so videos without annotations are scored, and unknown videos are not an error.
  bool PerceptionVideo::* detects_in = nullptr;
};

// The truth of one of the Perception Test's tasks, and a submission for it. Throws InputError.
class PerceptionFiles {
 public:
  PerceptionFiles(const ScoreRequest& request, PerceptionTask task);

  const PerceptionTruth& truth() const { return truth_; }
  const PerceptionVideo& video(std::size_t index) const { return *videos_[index]; }
  Split split() const { return split_; }
  VideoIndex& video_index() { return video_index_; }

  // Gives `visit` each video's submission with its index, which is VideoIndex::size() for an unknown video.
  void read_predictions(const std::function<void(std::size_t, const JsonView&)>& visit);
  const Occurrences& unknown_videos() const { return unknown_; }

  bool leaves_out(std::size_t index, int question) const {
    return request_.left_out.contains(fmt::format("{}/{}", video(index).id, question));
  }

  [[noreturn]] void reject_truth(std::size_t index, std::string_view cause) const;

 private:
  Names listed_ids() const;

  const ScoreRequest& request_;
  PerceptionTask task_;
  PerceptionTruth truth_;
  Split split_;
  VideoIndex video_index_;
  std::vector<const PerceptionVideo*> videos_;
  Occurrences unknown_;
};

// For each of the truth's `items`, the entry of `list` that has its id, if any. `noun` names one.
template <class Item>
std::vector<std::optional<JsonView>> entries_for(const std::vector<Item>& items, const JsonView& list,
                                                 std::string_view noun) {
  std::vector<std::optional<JsonView>> entries(items.size());
  for (const JsonView& entry : list.items()) {
    const JsonView id = entry.at("id");
    const auto found = std::ranges::find(items, id.whole(), &Item::id);
    if (found == items.end())
      id.reject(fmt::format("the truth has no {} {} in this video", noun, id.whole()));
    if (std::exchange(entries[found - items.begin()], entry))
      id.reject(fmt::format("{} {} appears twice", noun, id.whole()));
  }
  return entries;
}

// The index of `frame` in a track's frames, or the last index if it is listed twice.
std::optional<std::size_t> place_of_frame(const std::vector<int>& frames, int frame);

const Names& camera_groups();
const std::string& camera_of(const PerceptionVideo& video);

}  // namespace reelmark::metrics
