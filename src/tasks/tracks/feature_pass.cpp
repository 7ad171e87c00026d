// A tracker that needs no training. docs/video-tasks.md describes the method.
#include <ATen/ATen.h>

#include <cmath>
#include <numeric>

#include "reelmark/video/frames.hpp"
#include "tasks/tracks/tracker_pass.hpp"

namespace reelmark::tasks {
namespace {

constexpr double min_length = 1e-6;

at::Tensor unit_rows(const at::Tensor& vectors) {
  return vectors / vectors.norm(2, -1, true).clamp_min(min_length);
}

// One frame's features, less their mean, as a field that is bilinear between the centres of its cells.
class FeatureGrid {
 public:
  // `map` is fp32 [rows, columns, D], on any device.
  explicit FeatureGrid(const at::Tensor& map)
      : rows_(static_cast<int>(map.size(0))),
        columns_(static_cast<int>(map.size(1))),
        cells_(unit_rows((map - map.mean(at::IntArrayRef{0, 1})).flatten(0, 1))) {
    std::vector<int> corners;
    for (int row = 0; row < rows_; ++row) {
      for (int column = 0; column < columns_; ++column)
        std::ranges::copy(corners_from(row, column), std::back_inserter(corners));
    }
    const at::Tensor around = at::embedding(cells_, at::tensor(corners).view({-1, 4}).to(cells_.device()));
    corner_products_ = at::bmm(around, around.mT()).cpu().contiguous();
  }

  // A cell's width and height, as shares of the frame.
  Point cell() const { return {.x = 1.0 / columns_, .y = 1.0 / rows_}; }

  // Unit vectors [places, D].
  at::Tensor sample(std::span<const Point> places) const {
    at::Tensor shares = at::zeros({std::ssize(places), cells_.size(0)}, at::kFloat);
    auto share = shares.accessor<float, 2>();
    for (std::int64_t i = 0; i < std::ssize(places); ++i) {
      const auto [cells, weights] = blend_at(places[i]);
      for (int corner = 0; corner < 4; ++corner)
        share[i][cells[corner]] += static_cast<float>(weights[corner]);
    }
    return unit_rows(at::mm(shares.to(cells_.device()), cells_));
  }

  // The dot products of [count, D] vectors with each cell: [count, cells] on the CPU.
  at::Tensor products(const at::Tensor& vectors) const {
    return at::mm(vectors, cells_.t()).cpu().contiguous();
  }

  // The cosine between a unit vector and the field at one place, from the vector's row of products().
  double cosine(const float* products, Point place) const {
    const auto [cells, weights] = blend_at(place);
    const float* among = static_cast<const float*>(corner_products_.const_data_ptr()) + 16 * cells[0];
    double product = 0;
    double squared_length = 0;
    for (int a = 0; a < 4; ++a) {
      product += weights[a] * products[cells[a]];
      for (int b = 0; b < 4; ++b) squared_length += weights[a] * weights[b] * among[4 * a + b];
    }
    return product / std::sqrt(std::max(squared_length, min_length));
  }

 private:
  // The cells around a place, row by row, and their weights.
  struct Blend {
    std::array<int, 4> cells;
    std::array<double, 4> weights;
  };

  std::array<int, 4> corners_from(int row, int column) const {
    const int right = std::min(column + 1, columns_ - 1);
    const int below = std::min(row + 1, rows_ - 1);
    return {row * columns_ + column, row * columns_ + right, below * columns_ + column,
            below * columns_ + right};
  }

  Blend blend_at(Point place) const {
    const double x = std::clamp(place.x * columns_ - 0.5, 0.0, columns_ - 1.0);
    const double y = std::clamp(place.y * rows_ - 0.5, 0.0, rows_ - 1.0);
    const auto column = static_cast<int>(x);
    const auto row = static_cast<int>(y);
    const double across = x - column;
    const double down = y - row;
    return {.cells = corners_from(row, column),
            .weights = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across}};
  }

  int rows_;
  int columns_;
  at::Tensor cells_;  // [cells, D], of unit length.
  // On the CPU, [cells, 4, 4]: the products among the corners of a blend that starts at a cell. They give its
  // length without a pass over D.
  at::Tensor corner_products_;
};

constexpr std::size_t frames_in_a_batch = 8;
constexpr int samples_across_a_box = 5;
constexpr int samples_across_a_point = 3;
constexpr double min_span_cells = 2;  // So that a point or a small box has some surroundings.
// A match is penalised for its distance, by up to `distance_cost`, and by half of that at
// `half_cost_distance`.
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
        tracks_(targets_.size()),
        map_(std::move(map)),
        size_(view.crop),
        resizer_(view.crop, view.filter, view.antialias),
        min_similarity_(min_similarity) {}

  at::Tensor reduced(ImageView image) override {
    at::Tensor pixels = at::empty({size_.height, size_.width, rgb_bytes}, at::kByte);
    resizer_.apply(image, pixels.data_ptr<std::uint8_t>());
    return pixels;
  }

  void see(int frame, at::Tensor pixels) override {
    frames_.push_back(frame);
    pixels_.push_back(std::move(pixels));
    if (frames_.size() == frames_in_a_batch) search_batch();
  }

  std::vector<Track> finish() override {
    if (!frames_.empty()) search_batch();
    return std::move(tracks_);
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
        tracks_[i].push_back({.frame = frame, .box = patch->box(), .visible = visible});
      } else if (targets_[i].frame == frame) {
        patch.emplace(targets_[i].box, grid);
        tracks_[i].push_back(targets_[i]);
      }
    }
  }

  std::vector<TrackPoint> targets_;
  std::vector<std::optional<TargetPatch>> patches_;  // Of the targets whose frame has come.
  std::vector<Track> tracks_;
  MapFrames map_;
  Size size_;
  FrameResizer resizer_;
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
