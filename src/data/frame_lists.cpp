#include "data/frame_lists.hpp"

#include <algorithm>
#include <utility>

namespace reelmark::data {
namespace {

std::string_view take_word(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

struct Frame {
  std::string_view video;
  int number = 0;
  std::vector<int> labels;
};

std::optional<Frame> parse_frame(std::string_view line, std::size_t classes) {
  constexpr std::string_view gaps = " \t";
  Frame frame{.video = take_word(line, gaps)};
  take_word(line, gaps);
  const std::optional<int> number = parse_number<int>(take_word(line, gaps));
  if (!number || *number < 0 || take_word(line, gaps).empty()) return std::nullopt;
  frame.number = *number;
  for (std::string_view word; !(word = take_word(line, " \t\",")).empty();) {
    const std::optional<int> label = parse_number<int>(word);
    if (!label || *label < 0 || std::cmp_greater_equal(*label, classes)) return std::nullopt;
    frame.labels.push_back(*label);
  }
  return frame;
}

void add_frame(std::vector<Action>& actions, const Frame& frame, double rate) {
  const Segment shown{.start = frame.number / rate, .end = (frame.number + 1.0) / rate};
  for (const int label : frame.labels) {
    const auto running = std::ranges::find_if(actions, [&](const Action& action) {
      return action.label == label && action.when.end >= shown.start;
    });
    if (running == actions.end()) {
      actions.push_back({.label = label, .when = shown});
    } else {
      running->when.end = shown.end;
    }
  }
}

}  // namespace

// Charades has seven million lines, so none gets a string of its own.
std::vector<FramedVideo> read_frame_list(const fs::path& file, std::size_t classes, double rate,
                                         Names& problems) {
  const std::string text = read_text(file);
  std::vector<FramedVideo> videos;
  std::size_t number = 0;
  int previous = 0;
  const auto place = [&] { return fmt::format("{}:{}", file.string(), number); };
  for (const std::string_view line : lines_of(text)) {
    ++number;
    const std::optional<Frame> frame = parse_frame(line, classes);
    if (!frame) {
      if (trimmed(line).empty() || lower_case(trimmed(line)).starts_with("original_vid")) continue;
      problems.push_back(fmt::format(
          "{}: expected a video, its number, a frame's number, its path and classes from 0 to {}; found '{}'",
          place(), classes - 1, line));
      continue;
    }
    if (videos.empty() || videos.back().name != frame->video) {
      videos.push_back({.place = place(), .name = std::string(frame->video)});
    } else if (frame->number <= previous) {
      problems.push_back(fmt::format("{}: frame {} comes after frame {}", place(), frame->number, previous));
      continue;
    }
    previous = frame->number;
    add_frame(videos.back().actions, *frame, rate);
  }
  return videos;
}

}  // namespace reelmark::data
