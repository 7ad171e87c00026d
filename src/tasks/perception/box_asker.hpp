#pragma once

#include "data/found_boxes.hpp"
#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {

// Gets a grounded question's boxes in the middle frame from a served model.
class BoxAsker {
 public:
  explicit BoxAsker(const Options& options);

  Request request(const Endpoint& model, const Graph& graph, std::size_t video,
                  const GroundedQuestion& question) const;
  std::vector<DetectedBox> boxes_in(std::string_view reply, int frame) const;

 private:
  double scale_;
  bool rows_first_;
  int short_side_;
};

}  // namespace reelmark::tasks
