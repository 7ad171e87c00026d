#include "data/track_json.hpp"
#include <fmt/format.h>
#include "reelmark/core/text.hpp"

namespace reelmark::data {
namespace {

std::vector<int> frames_in(const JsonView& entry) {
  std::vector<int> frames;
  for (const JsonView& item : entry.at("frame_ids").items()) {
    const int frame = item.whole();
    if (!frames.empty() && frame < frames.back())
      item.reject(fmt::format("frame {} follows frame {}; they must ascend", frame, frames.back()));
    frames.push_back(frame);
  }
  return frames;
}

}  // namespace

BoxTrack box_track_in(const JsonView& entry) {
  BoxTrack track{.id = entry.at("id").whole(), .frames = frames_in(entry)};
  const JsonView boxes = entry.at("bounding_boxes");
  track.boxes.reserve(track.frames.size());
  for (const JsonView& box : boxes.items()) {
    const auto [left, top, right, bottom] = box.numbers<4>();
    track.boxes.push_back({.left = left, .top = top, .right = right, .bottom = bottom});
  }
  if (track.boxes.size() != track.frames.size())
    boxes.reject(fmt::format("has {}, but frame_ids has {}", counted(track.boxes.size(), "item"),
                             track.frames.size()));
  return track;
}

PointTrack point_track_in(const JsonView& entry) {
  PointTrack track{.id = entry.at("id").whole(), .frames = frames_in(entry)};
  const JsonView points = entry.at("points");
  const std::vector<JsonView> rows = points.items();
  if (rows.empty() && track.frames.empty()) return track;
  const std::string layout = fmt::format(
      "expected [[y, ...], [x, ...]]: two lists, each as long as frame_ids ({})", track.frames.size());
  if (rows.size() != 2) points.reject(layout);
  const std::vector<JsonView> ys = rows[0].items();
  const std::vector<JsonView> xs = rows[1].items();
  if (ys.size() != track.frames.size() || xs.size() != ys.size()) points.reject(layout);
  for (std::size_t i = 0; i < ys.size(); ++i)
    track.points.push_back({.x = xs[i].number(), .y = ys[i].number()});
  return track;
}

}  // namespace reelmark::data
