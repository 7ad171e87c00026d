#include "tasks/tracks/track.hpp"
#include <cmath>

namespace reelmark::tasks {
namespace {

enum Column : std::uint8_t { target, frame, left, top, right, bottom, visible, columns };
static_assert(Column::columns * sizeof(float) == stored_point_bytes);

// Far below a pixel, and short in a submission file.
double rounded(double share) { return std::round(share * 1e6) / 1e6; }

}  // namespace

TrackPoint point_at(const Track& path, int frame) {
  const auto next = std::ranges::upper_bound(path, frame, {}, &TrackPoint::frame);
  const TrackPoint& before = next == path.begin() ? *next : next[-1];
  if (next == path.begin() || next == path.end())
    return {.frame = frame, .box = before.box, .visible = before.visible};
  const double share = static_cast<double>(frame - before.frame) / (next->frame - before.frame);
  const auto between = [&](double Box::* side) {
    return rounded(std::lerp(before.box.*side, next->box.*side, share));
  };
  return {.frame = frame,
          .box = {.left = between(&Box::left),
                  .top = between(&Box::top),
                  .right = between(&Box::right),
                  .bottom = between(&Box::bottom)},
          .visible = share <= 0.5 ? before.visible : next->visible};
}

Matrix stored_tracks(std::span<const Track> paths) {
  Matrix stored(0, Column::columns);
  for (const Track& path : paths) stored.rows += path.size();
  stored.values.reserve(stored.rows * stored.columns);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (const auto& [when, box, seen] : paths[i]) {
      for (const double value : {static_cast<double>(i), static_cast<double>(when), box.left, box.top,
                                 box.right, box.bottom, seen ? 1.0 : 0.0})
        stored.values.push_back(static_cast<float>(value));
    }
  }
  return stored;
}

std::vector<Track> tracks_in(const Matrix& stored) {
  std::vector<Track> paths;
  for (std::size_t i = 0; i < stored.rows; ++i) {
    const std::span<const float> row = stored.row(i);
    paths.resize(static_cast<std::size_t>(row[Column::target]) + 1);
    paths.back().push_back({.frame = static_cast<int>(row[Column::frame]),
                            .box = {.left = rounded(row[Column::left]),
                                    .top = rounded(row[Column::top]),
                                    .right = rounded(row[Column::right]),
                                    .bottom = rounded(row[Column::bottom])},
                            .visible = row[Column::visible] != 0});
  }
  return paths;
}

}  // namespace reelmark::tasks
