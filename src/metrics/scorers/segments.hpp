#pragma once

#include "data/shapes.hpp"
#include "metrics/scorers/precision.hpp"

// Temporal localisation, as ActivityNet scores it and the Perception Test after it.
namespace reelmark::metrics {

struct ScoredSegment {
  double score = 0;
  std::size_t video = 0;  // VideoIndex::size() for an unknown video.
  Segment when;
};

struct SegmentClass {
  std::string name;
  std::optional<int> id;
  std::vector<ScoredSegment> detections;  // In the file's order.
};

// `truth` has each video's events, whose labels are indices into `classes`. The breakdowns are by threshold
// and class.
Tally tally_segments(const std::vector<std::vector<Event>>& truth, std::vector<SegmentClass> classes,
                     const Values& thresholds, Defects& defects);

Defect zero_length_defect();

}  // namespace reelmark::metrics
