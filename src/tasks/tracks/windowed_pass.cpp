#include <ATen/ATen.h>
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {
namespace {

class WindowedPass final : public TrackerPass {
 public:
  WindowedPass(std::vector<TrackPoint> targets, ClipTracker tracker, std::size_t window)
      : targets_(std::move(targets)),
        tracks_(targets_.size()),
        tracker_(std::move(tracker)),
        window_(window) {}

  at::Tensor reduced(ImageView image) override {
    native_ = image.size;
    return tracker_.resized(image);
  }

  void see(int frame, at::Tensor pixels) override {
    frames_.push_back(frame);
    pixels_.push_back(std::move(pixels));
    if (frames_.size() < window_) return;
    track_window();
    overlap_ = window_ / 4;
    const auto kept = static_cast<std::ptrdiff_t>(overlap_);
    frames_.erase(frames_.begin(), frames_.end() - kept);
    pixels_.erase(pixels_.begin(), pixels_.end() - kept);
  }

  std::vector<Track> finish() override {
    if (frames_.size() > overlap_) track_window();
    return std::move(tracks_);
  }

 private:
  // Where a point was first seen in the overlap. A query in a frame where it is hidden would follow what
  // hides it, so that is the last resort.
  const TrackPoint& query_of(std::size_t target) const {
    const Track& track = tracks_[target];
    if (track.empty()) return targets_[target];
    const auto shared = std::span(track).last(std::min(track.size(), overlap_));
    const auto seen = std::ranges::find_if(shared, &TrackPoint::visible);
    return seen != shared.end() ? *seen : shared.front();
  }

  void track_window() {
    std::vector<std::pair<std::size_t, std::size_t>> asked;  // A target, and the first row that it lacks.
    std::vector<double> queries;
    for (std::size_t target = 0; target < targets_.size(); ++target) {
      const TrackPoint& query = query_of(target);
      const std::size_t row = std::ranges::find(frames_, query.frame) - frames_.begin();
      if (row == frames_.size()) continue;
      asked.emplace_back(target, tracks_[target].empty() ? row : overlap_);
      // The tracker counts from the first pixel's centre.
      queries.insert(queries.end(), {static_cast<double>(row), query.box.left * native_.width - 0.5,
                                     query.box.top * native_.height - 0.5});
    }
    if (asked.empty()) return;
    const PointTracks found =
        tracker_.track(pixels_, native_, at::tensor(queries).view({-1, 3}).to(at::kFloat));
    const auto positions = found.positions.accessor<float, 3>();
    const auto visible = found.visible.accessor<bool, 2>();
    for (std::int64_t i = 0; i < std::ssize(asked); ++i) {
      const auto [target, first] = asked[i];
      for (auto row = static_cast<std::int64_t>(first); row < std::ssize(frames_); ++row) {
        const Point point{.x = (positions[row][i][0] + 0.5) / native_.width,
                          .y = (positions[row][i][1] + 0.5) / native_.height};
        tracks_[target].push_back({.frame = frames_[row], .box = box_at(point), .visible = visible[row][i]});
      }
    }
  }

  std::vector<TrackPoint> targets_;
  std::vector<Track> tracks_;
  ClipTracker tracker_;
  std::size_t window_;
  std::size_t overlap_ = 0;  // The frames of this window that the one before has tracked.
  Size native_;
  std::vector<int> frames_;
  std::vector<at::Tensor> pixels_;
};

}  // namespace

std::unique_ptr<TrackerPass> windowed_pass(std::vector<TrackPoint> targets, ClipTracker tracker,
                                           std::size_t window) {
  return std::make_unique<WindowedPass>(std::move(targets), std::move(tracker), window);
}

}  // namespace reelmark::tasks
