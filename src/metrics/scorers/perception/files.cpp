#include "metrics/scorers/perception/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

std::set<Split> annotated_splits(const PerceptionTruth& truth, const PerceptionTask& task) {
  std::set<Split> splits;
  for (const PerceptionVideo& video : truth.videos) {
    if (task.annotated(video)) splits.insert(video.split);
  }
  return splits;
}

}  // namespace

PerceptionFiles::PerceptionFiles(const ScoreRequest& request, PerceptionTask task)
    : request_(request),
      task_(std::move(task)),
      truth_(read_perception_truth(request.truth)),
      split_(chosen_split(request, annotated_splits(truth_, task_), task_.key + " annotations")),
      video_index_(listed_ids(), request, task_.key + " annotations"),
      videos_(video_index_.size()) {
  for (const PerceptionVideo& video : truth_.videos) {
    const std::optional<std::size_t> index = video_index_.find(video.id);
    if (!index) continue;
    videos_[*index] = &video;
    if (!task_.annotated(video)) video_index_.allow_omission(*index);
  }
}

Names PerceptionFiles::listed_ids() const {
  Names ids;
  for (const PerceptionVideo& video : truth_.videos) {
    const bool takes_part = task_.detects_in != nullptr ? video.*task_.detects_in : task_.annotated(video);
    if (video.split == split_ && takes_part) ids.push_back(video.id);
  }
  return ids;
}

void PerceptionFiles::read_predictions(const std::function<void(std::size_t, const JsonView&)>& visit) {
  std::unordered_map<std::string_view, Split> splits;
  for (const PerceptionVideo& video : truth_.videos) splits.emplace(video.id, video.split);
  const JsonFile file(request_.predictions);
  const auto entries = file.root().members();
  bool has_task = false;
  for (const auto& [id, entry] : entries) {
    const std::optional<JsonView> submitted = entry.is_list() ? entry : entry.find(task_.key);
    has_task |= submitted.has_value();
    if (!submitted || request_.left_out.contains(std::string(id))) continue;
    const auto known = splits.find(id);
    if (const std::optional<std::size_t> index = video_index_.find(id)) {
      video_index_.mark_predicted(*index);
      visit(*index, *submitted);
    } else if (task_.detects_in != nullptr) {
      unknown_.add("{}", id);
      visit(video_index_.size(), *submitted);
    } else if (known == splits.end()) {
      entry.reject(
          fmt::format("the truth has no video with this id; it has such as {}", video_index_.ids()[0]));
    } else if (known->second != split_) {
      entry.reject(fmt::format("this video is in the split '{}', but '{}' is scored; see --split",
                               name_of(known->second), name_of(split_)));
    }
  }
  if (!has_task && !entries.empty())
    entries[0].second.reject(fmt::format("has no '{}', and nor has any other video", task_.key));
}

void PerceptionFiles::reject_truth(std::size_t index, std::string_view cause) const {
  fail<InputError>("{}: {}.{}", request_.truth[0].string(), video(index).id, cause);
}

std::optional<std::size_t> place_of_frame(const std::vector<int>& frames, int frame) {
  const auto after = std::ranges::upper_bound(frames, frame);
  if (after == frames.begin() || after[-1] != frame) return std::nullopt;
  return after - frames.begin() - 1;
}

const Names& camera_groups() {
  static const Names groups = {"static", "moving"};
  return groups;
}

const std::string& camera_of(const PerceptionVideo& video) {
  return camera_groups()[video.camera_moves ? 1 : 0];
}

}  // namespace reelmark::metrics
