#include "tasks/perception/box_asker.hpp"
#include "core/pattern.hpp"

namespace reelmark::tasks {

BoxAsker::BoxAsker(const Options& options)
    : scale_(options.number(
          "box_scale", 1000, {1, 1e6},
          "The number that stands for the frame's whole width or height in that model's boxes.")),
      rows_first_(options.choice("box_order", "xy", {"xy", "yx"},
                                 "Which coordinate that model gives first.") == "yx"),
      short_side_(read_short_side(options, 448)) {}

Request BoxAsker::request(const Endpoint& model, const Graph& graph, std::size_t video,
                          const GroundedQuestion& question) const {
  return {
      .endpoint = &model,
      .messages = {{.video_input =
                        video_input_of(graph, video, {.rule = FrameChoice::Rule::middle}, short_side_),
                    .text = fmt::format(
                        "This is the middle frame of a video. Find the objects that this asks for: {}\n"
                        "Reply with a JSON list that has a box for each, the likeliest first. A box is {}, "
                        "from 0 to {:g} across the image's width and height.",
                        question.text, rows_first_ ? "[y1, x1, y2, x2]" : "[x1, y1, x2, y2]", scale_)}},
      .max_tokens = 512,
      .reader = [*this](std::string_view reply) -> std::string {
        const std::vector<DetectedBox> found = boxes_in(reply, 0);
        // An empty list says that it sees none.
        if (found.empty()) return conclusion_of(reply).find("[]") != std::string::npos ? "none" : "";
        const Box& box = found[0].box;
        return fmt::format("{:.2f} {:.2f} {:.2f} {:.2f}", box.left, box.top, box.right, box.bottom);
      }};
}

std::vector<DetectedBox> BoxAsker::boxes_in(std::string_view reply, int frame) const {
  constexpr std::size_t max_boxes = 10;
  static const Pattern lists(R"(\[((?:\s*+-?[\d.]++\s*+,){3}\s*+-?[\d.]++\s*+)\])");
  static const Pattern numbers(R"((-?[\d.]++))");
  std::vector<DetectedBox> found;
  for (const std::string& list : lists.all_in(conclusion_of(reply))) {
    std::vector<double> values;
    for (const std::string& number : numbers.all_in(list))
      values.push_back(parse_number<double>(number).value_or(0));
    const double scale = std::ranges::max(values) <= 1 ? 1 : scale_;
    const auto share = [&](std::size_t i) {
      return std::clamp(values[rows_first_ ? i ^ 1 : i] / scale, 0.0, 1.0);
    };
    const Box box = {.left = share(0), .top = share(1), .right = share(2), .bottom = share(3)};
    if (box.left < box.right && box.top < box.bottom && found.size() < max_boxes)
      found.push_back({.frame = frame, .box = box, .score = 1 / static_cast<double>(found.size() + 1)});
  }
  return found;
}

}  // namespace reelmark::tasks
