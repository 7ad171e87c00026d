#include "metrics/scorers/hints.hpp"
#include <cmath>

namespace reelmark::metrics {

void CoordinateHints::see(const Point& point) {
  const double larger = std::max(point.x, point.y);
  ++seen_;
  far_outside_ += larger > 2 ? 1 : 0;
  largest_ = std::max(largest_, larger);
}

void CoordinateHints::see(const Box& box) {
  see(Point{.x = box.right, .y = box.bottom});
  inside_out_ += box.right < box.left || box.bottom < box.top ? 1 : 0;
}

void CoordinateHints::compare(const Point& predicted, const Point& truth) {
  predicted_sum_ = {.x = predicted_sum_.x + predicted.x, .y = predicted_sum_.y + predicted.y};
  true_sum_ = {.x = true_sum_.x + truth.x, .y = true_sum_.y + truth.y};
  distance_ += std::abs(predicted.x - truth.x) + std::abs(predicted.y - truth.y);
  swapped_distance_ += std::abs(predicted.y - truth.x) + std::abs(predicted.x - truth.y);
}

void CoordinateHints::compare(const Box& predicted, const Box& truth) {
  compare(Point{.x = predicted.left, .y = predicted.top}, Point{.x = truth.left, .y = truth.top});
  compare(Point{.x = predicted.right, .y = predicted.bottom}, Point{.x = truth.right, .y = truth.bottom});
}

void CoordinateHints::compare(const Box& predicted, std::span<const Box> truth) {
  if (truth.empty()) return;
  double nearest = INFINITY;
  double nearest_swapped = INFINITY;
  for (const Box& box : truth) {
    CoordinateHints one;
    one.compare(predicted, box);
    nearest = std::min(nearest, one.distance_);
    nearest_swapped = std::min(nearest_swapped, one.swapped_distance_);
  }
  // Capped, so that boxes which are simply false do not drown the rest.
  distance_ += std::min(nearest, 0.3);
  swapped_distance_ += std::min(nearest_swapped, 0.3);
}

void CoordinateHints::advise_on_truth(Notes& notes) const {
  if (4 * far_outside_ > seen_)
    notes.warnings.push_back(fmt::format(
        "the truth's coordinates reach {:g}; expected shares of the width and height, from 0 to 1",
        largest_));
}

void CoordinateHints::advise(Notes& notes, std::string_view layout) const {
  if (4 * far_outside_ > seen_) {
    notes.warnings.push_back(
        fmt::format("the coordinates reach {:g}, so they look like {}; expected shares of the width and "
                    "height, from 0 to 1",
                    largest_, largest_ <= 110 ? "percent or pixels" : "pixels"));
  }
  if (4 * inside_out_ > seen_) {
    notes.warnings.push_back(fmt::format(
        "{} of {} boxes end before they begin, so they look like [x, y, width, height]; expected {}",
        inside_out_, seen_, layout));
  }
  advise_on_order(notes, layout);
}

void CoordinateHints::advise_on_pixels(Notes& notes, std::string_view layout, double side) const {
  if (seen_ > 0 && largest_ * side <= 2) {
    notes.warnings.push_back(
        fmt::format("no coordinate exceeds {0:g}, so they look like shares of the frame; expected pixels of "
                    "{1:g} x {1:g}",
                    largest_ * side, side));
  }
  if (predicted_sum_.x > 1.3 * true_sum_.x || predicted_sum_.y > 1.3 * true_sum_.y) {
    notes.warnings.push_back(fmt::format(
        "the coordinates reach {0:g}, so they look like a larger frame's; expected pixels of {1:g} x {1:g}",
        largest_ * side, side));
  }
  advise_on_order(notes, layout);
}

void CoordinateHints::advise_on_order(Notes& notes, std::string_view layout) const {
  if (2 * swapped_distance_ < distance_)
    notes.warnings.push_back(
        fmt::format("the predictions lie far nearer the truth with x and y swapped; expected {}", layout));
}

void TimeHints::see(const Segment& segment, double seconds, std::string_view video) {
  if (seconds > 0) shares_.push_back(segment.end / seconds);
  latest_ = std::max(latest_, segment.end);
  if (segment.end < segment.start) reversed_.add("[{}, {}] of {}", segment.start, segment.end, video);
}

void TimeHints::advise(Notes& notes) {
  notes.warn(reversed_, "segment", "with the end before the start",
             "expected [start, end], not [start, length]");
  if (shares_.empty()) return;
  const auto median = shares_.begin() + std::ssize(shares_) / 2;
  std::ranges::nth_element(shares_, median);
  if (*median > 2) {
    const char* unit = *median > 2e4 ? "microseconds" : *median > 100 ? "milliseconds" : "frame numbers";
    notes.warnings.push_back(fmt::format(
        "most segments end far beyond their video, so the times look like {}; expected seconds", unit));
  } else if (latest_ <= 1 && *median < 0.1) {
    notes.warnings.emplace_back(
        "no segment ends after 1, so the times look like shares of the video; expected seconds");
  }
}

}  // namespace reelmark::metrics
