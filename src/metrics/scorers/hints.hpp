#pragma once

#include <span>
#include "data/shapes.hpp"
#include "metrics/scorers/scorer.hpp"

namespace reelmark::metrics {

// Collects predicted coordinates, which should be fractions of the frame, and warns if they look like another
// convention.
class CoordinateHints {
 public:
  void see(const Point& point);
  void see(const Box& box);
  void compare(const Point& predicted, const Point& truth);
  void compare(const Box& predicted, const Box& truth);
  // Compares with the nearest true box, for when the matching one is not known.
  void compare(const Box& predicted, std::span<const Box> truth);

  // `layout` is the expected one, such as "[x1, y1, x2, y2]".
  void advise(Notes& notes, std::string_view layout) const;
  // Use this if the coordinates that were seen are the ground truth's.
  void advise_on_truth(Notes& notes) const;
  // Use this if the coordinates were given in pixels of a frame `side` wide, and have been divided by it.
  void advise_on_pixels(Notes& notes, std::string_view layout, double side) const;

 private:
  void advise_on_order(Notes& notes, std::string_view layout) const;

  std::size_t seen_ = 0;
  std::size_t far_outside_ = 0;
  std::size_t inside_out_ = 0;
  double largest_ = 0;
  double distance_ = 0;
  double swapped_distance_ = 0;
  Point predicted_sum_;
  Point true_sum_;
};

// Collects predicted times, which should be seconds, and warns if they look like another unit.
class TimeHints {
 public:
  // `seconds` is the video's length, or 0 if that is unknown.
  void see(const Segment& segment, double seconds, std::string_view video);
  void advise(Notes& notes);

 private:
  std::vector<double> shares_;  // Each segment's end, divided by its video's length.
  double latest_ = 0;
  Occurrences reversed_;
};

}  // namespace reelmark::metrics
