#pragma once

#include "data/json_view.hpp"
#include "data/shapes.hpp"

namespace reelmark::data {

// Tracks as the Perception Test's annotations and submissions both have them. These throw InputError.
BoxTrack box_track_in(const JsonView& entry);
PointTrack point_track_in(const JsonView& entry);

}  // namespace reelmark::data
