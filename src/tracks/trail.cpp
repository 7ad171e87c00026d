#include "reelmark/tracks/trail.hpp"
#include <cmath>

namespace reelmark {
namespace {

enum Column : std::uint8_t { target, frame, left, top, right, bottom, visible, columns };
static_assert(Column::columns * sizeof(float) == stored_sighting_bytes);

// Far below a pixel, and short in a submission file.
double rounded(double share) { return std::round(share * 1e6) / 1e6; }

}  // namespace

Sighting sighting_at(const Trail& trail, int frame) {
  const auto next = std::ranges::upper_bound(trail, frame, {}, &Sighting::frame);
  const Sighting& before = next == trail.begin() ? *next : next[-1];
  if (next == trail.begin() || next == trail.end())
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

Matrix stored_trails(std::span<const Trail> trails) {
  Matrix stored(0, Column::columns);
  for (const Trail& trail : trails) stored.rows += trail.size();
  stored.values.reserve(stored.rows * stored.columns);
  for (std::size_t i = 0; i < trails.size(); ++i) {
    for (const auto& [when, box, seen] : trails[i]) {
      for (const double value : {static_cast<double>(i), static_cast<double>(when), box.left, box.top,
                                 box.right, box.bottom, seen ? 1.0 : 0.0})
        stored.values.push_back(static_cast<float>(value));
    }
  }
  return stored;
}

std::vector<Trail> trails_in(const Matrix& stored) {
  std::vector<Trail> trails;
  for (std::size_t i = 0; i < stored.rows; ++i) {
    const std::span<const float> row = stored.row(i);
    trails.resize(static_cast<std::size_t>(row[Column::target]) + 1);
    trails.back().push_back({.frame = static_cast<int>(row[Column::frame]),
                             .box = {.left = rounded(row[Column::left]),
                                     .top = rounded(row[Column::top]),
                                     .right = rounded(row[Column::right]),
                                     .bottom = rounded(row[Column::bottom])},
                             .visible = row[Column::visible] != 0});
  }
  return trails;
}

}  // namespace reelmark
