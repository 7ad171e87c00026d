#pragma once

#include <ostream>
#include "tasks/detection/keyframe_clips.hpp"

namespace reelmark::tasks {

// Which boxes count. Training takes the annotated ones too.
struct BoxChoice {
  double min_score = 0;
  bool trains = false;
};

// Of some videos, in order.
std::vector<Keyframe> keyframes_of(const Graph& graph, std::span<const std::size_t> videos, BoxChoice choice);
bool has_keyframes(const Dataset& dataset, std::size_t video, BoxChoice choice);

// Keyframes that lie close together in one video, and so share their frames.
std::vector<std::span<const Keyframe>> runs_of(std::span<const Keyframe> keyframes);
// Stands for the video, the times, the boxes and, if it is for training, their actions.
Digest digest_of_run(const Graph& graph, std::span<const Keyframe> run, bool with_actions);

// In AVA's form. `scores` has a row for each person, and a column for each class.
void write_detections(std::ostream& out, const Dataset& dataset, std::span<const Keyframe> run,
                      const Matrix& scores);
void write_truth(std::ostream& out, const Dataset& dataset, Split split);

}  // namespace reelmark::tasks
