#pragma once

#include "tasks/questions/asking.hpp"
#include "data/found_boxes.hpp"

namespace reelmark {

// Gets a grounded question's boxes in the middle frame from a served model.
class BoxAsker {
 public:
  explicit BoxAsker(const Setting& settings);

  static Names keys() { return {"boxes_from", "box_scale", "box_order", "short_side"}; }
  Json settings(const Endpoint& model) const;

  Request request(const Endpoint& model, const TaskData& data, std::size_t video,
                  const GroundedQuestion& question) const;
  std::vector<FoundBox> boxes_in(std::string_view reply, int frame) const;

 private:
  double scale_;
  bool rows_first_;
  int short_side_;
};

}  // namespace reelmark
