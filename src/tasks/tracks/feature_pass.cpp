// A tracker that needs no training. docs/video-tasks.md describes the method.
#include <ATen/ATen.h>
#include <cmath>
#include <numeric>
#include "reelmark/video/frames.hpp"
#include "tasks/tracks/feature_grid.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t frames_in_a_batch = 8;
constexpr int samples_across_a_box = 5;
constexpr int samples_across_a_point = 3;
constexpr double min_span_cells = 2;  // So that a point or a small box has some surroundings.
// What a far place loses against a near one, in cosine, and the share of the frame at which it loses half.
constexpr double distance_cost = 0.3;
constexpr double half_cost_distance = 0.25;
constexpr int refinements = 4;  // From a quarter of a cell down to a 32nd.
constexpr double scale_step = 1.04;
constexpr double scale_cost = 0.002;
constexpr double max_scale = 4;

struct Pose {
  Point centre;
  double scale = 1;
};

// A target's features, at a lattice of places within it.
class TargetPatch {
 public:
  TargetPatch(const Box& box, const FeatureGrid& grid)
      : size_{.x = box.right - box.left, .y = box.bottom - box.top},
        pose_{.centre = {.x = std::midpoint(box.left, box.right), .y = std::midpoint(box.top, box.bottom)}} {
    const int side = is_point() ? samples_across_a_point : samples_across_a_box;
    const auto offset = [&](int i, double length, double cell) {
      return ((i + 0.5) / side - 0.5) * std::max(length, min_span_cells * cell);
    };
    std::vector<Point> places;
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) {
        offsets_.push_back(
            {.x = offset(column, size_.x, grid.cell().x), .y = offset(row, size_.y, grid.cell().y)});
        places.push_back(place_of(offsets_.back(), pose_));
      }
    }
    features_ = grid.sample(places);
  }

  // False if it is hidden.
  bool move(const FeatureGrid& grid, double min_similarity) {
    const at::Tensor products = grid.products(features_);
    const Similarity similarity = [&, rows = products.const_data_ptr<float>(),
                                   cells = products.size(1)](const Pose& pose) {
      double sum = 0;
      for (std::int64_t i = 0; i < std::ssize(offsets_); ++i)
        sum += grid.cosine(rows + i * cells, place_of(offsets_[i], pose));
      return sum / static_cast<double>(offsets_.size());
    };
    Pose pose = refined(anywhere(similarity, grid.cell()), similarity, grid.cell());
    if (!is_point()) pose = rescaled(pose, similarity, grid.cell());
    const bool visible = similarity(pose) >= min_similarity;
    if (visible) pose_ = pose;
    return visible;
  }

  Box box() const {
    const Point near = place_of({.x = -size_.x / 2, .y = -size_.y / 2}, pose_);
    const Point far = place_of({.x = size_.x / 2, .y = size_.y / 2}, pose_);
    return {.left = std::clamp(near.x, 0.0, 1.0),
            .top = std::clamp(near.y, 0.0, 1.0),
            .right = std::clamp(far.x, 0.0, 1.0),
            .bottom = std::clamp(far.y, 0.0, 1.0)};
  }

 private:
  using Similarity = std::function<double(const Pose&)>;

  // Of the poses offered, the first with the highest score.
  struct Best {
    Pose pose;
    double score = 0;

    void offer(const Pose& other, double other_score) {
      if (other_score > score) *this = {.pose = other, .score = other_score};
    }
  };

  static Point place_of(Point offset, const Pose& pose) {
    return {.x = pose.centre.x + offset.x * pose.scale, .y = pose.centre.y + offset.y * pose.scale};
  }

  bool is_point() const { return size_.x == 0 && size_.y == 0; }

  // The whole frame, in half cells from where the target was.
  Pose anywhere(const Similarity& similarity, Point cell) const {
    const auto steps = [](double from, double step) {
      std::vector<double> places;
      for (auto i = static_cast<int>(std::ceil(-from / step)); from + i * step <= 1; ++i)
        places.push_back(from + i * step);
      return places;
    };
    const std::vector<double> across = steps(pose_.centre.x, cell.x / 2);
    Best best{.pose = pose_, .score = similarity(pose_)};
    for (const double y : steps(pose_.centre.y, cell.y / 2)) {
      for (const double x : across) {
        const double distance = std::hypot(x - pose_.centre.x, y - pose_.centre.y);
        const double cost = distance_cost * distance / (distance + half_cost_distance);
        const Pose pose{.centre = {.x = x, .y = y}, .scale = pose_.scale};
        if (1 - cost > best.score) best.offer(pose, similarity(pose) - cost);
      }
    }
    return best.pose;
  }

  static Pose refined(const Pose& start, const Similarity& similarity, Point cell) {
    Best best{.pose = start, .score = similarity(start)};
    for (int round = 0; round < refinements; ++round) {
      const Point from = best.pose.centre;
      const double step = std::ldexp(0.25, -round);
      for (const double down : {-step, 0.0, step}) {
        for (const double across : {-step, 0.0, step}) {
          const Pose pose{.centre = {.x = from.x + across * cell.x, .y = from.y + down * cell.y},
                          .scale = start.scale};
          best.offer(pose, similarity(pose));
        }
      }
    }
    return best.pose;
  }

  static Pose rescaled(const Pose& start, const Similarity& similarity, Point cell) {
    Best best{.pose = start, .score = similarity(start)};
    for (const double factor : {1 / scale_step, scale_step}) {
      const double scale = std::clamp(start.scale * factor, 1 / max_scale, max_scale);
      const Pose pose = refined({.centre = start.centre, .scale = scale}, similarity, cell);
      best.offer(pose, similarity(pose) - scale_cost);
    }
    return best.pose;
  }

  Point size_;
  Pose pose_;
  std::vector<Point> offsets_;
  at::Tensor features_;
};

class FeaturePass final : public TrackerPass {
 public:
  FeaturePass(std::vector<TrackPoint> targets, MapFrames map, const View& view, double min_similarity)
      : targets_(std::move(targets)),
        patches_(targets_.size()),
        paths_(targets_.size()),
        map_(std::move(map)),
        size_(view.crop),
        squasher_(view.crop, view.filter, view.antialias),
        min_similarity_(min_similarity) {}

  at::Tensor reduced(ImageView image) override {
    at::Tensor pixels = at::empty({size_.height, size_.width, rgb_bytes}, at::kByte);
    squasher_.apply(image, pixels.data_ptr<std::uint8_t>());
    return pixels;
  }

  void see(int frame, at::Tensor pixels) override {
    frames_.push_back(frame);
    pixels_.push_back(std::move(pixels));
    if (frames_.size() == frames_in_a_batch) search_batch();
  }

  std::vector<Track> finish() override {
    if (!frames_.empty()) search_batch();
    return std::move(paths_);
  }

 private:
  void search_batch() {
    const at::Tensor maps = map_(at::stack(pixels_));
    for (std::int64_t i = 0; i < std::ssize(frames_); ++i) search(frames_[i], FeatureGrid(maps[i]));
    frames_.clear();
    pixels_.clear();
  }

  void search(int frame, const FeatureGrid& grid) {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (std::optional<TargetPatch>& patch = patches_[i]) {
        const bool visible = patch->move(grid, min_similarity_);
        paths_[i].push_back({.frame = frame, .box = patch->box(), .visible = visible});
      } else if (targets_[i].frame == frame) {
        patch.emplace(targets_[i].box, grid);
        paths_[i].push_back(targets_[i]);
      }
    }
  }

  std::vector<TrackPoint> targets_;
  std::vector<std::optional<TargetPatch>> patches_;  // Of the targets whose frame has come.
  std::vector<Track> paths_;
  MapFrames map_;
  Size size_;
  FrameResizer squasher_;
  double min_similarity_;
  std::vector<int> frames_;
  std::vector<at::Tensor> pixels_;
};

}  // namespace

std::unique_ptr<TrackerPass> feature_pass(std::vector<TrackPoint> targets, MapFrames map, const View& view,
                                          double min_similarity) {
  return std::make_unique<FeaturePass>(std::move(targets), std::move(map), view, min_similarity);
}

}  // namespace reelmark::tasks
