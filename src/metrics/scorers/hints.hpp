#pragma once

#include <span>
#include "metrics/scorers/notes.hpp"
#include "data/shapes.hpp"

namespace reelmark {

// Watches predicted places, which should be shares of the frame, for the signs of another convention.
class PlaceHints {
 public:
  void see(const Point& point);
  void see(const Box& box);
  void compare(const Point& predicted, const Point& truth);
  void compare(const Box& predicted, const Box& truth);
  // Where it is not known which of them is meant.
  void compare(const Box& predicted, std::span<const Box> truth);

  // `layout` is the expected one, such as "[x1, y1, x2, y2]".
  void advise(Notes& notes, std::string_view layout) const;
  // Where the places that were seen are the truth's.
  void advise_on_truth(Notes& notes) const;
  // For places that were given in pixels of a frame this wide, and have been divided by it.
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

// Likewise for predicted times, which should be seconds.
class TimeHints {
 public:
  // `seconds` is the video's length, or 0 if that is unknown.
  void see(const Segment& segment, double seconds, std::string_view video);
  void advise(Notes& notes);

 private:
  std::vector<double> shares_;  // Of each end in its video's length.
  double latest_ = 0;
  Cases reversed_;
};

}  // namespace reelmark
