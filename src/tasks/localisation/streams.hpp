#pragma once

#include "reelmark/engine/graph.hpp"

namespace reelmark::tasks {

// Rows that describe a video, one for each `step` seconds.
struct FeatureStream {
  double step = 0;
  Json recipe;  // With a video's key, all that decides its rows.
  std::function<Digest(std::size_t video)> key;
  std::function<Matrix(std::size_t video)> read;
  Digest inputs;  // Of the user's files, if it reads any.
};

// Chooses the view for window_stream().
void need_windows(Graph& graph);

// Each stream function declares the node that computes or checks its rows. `extract` exports computed rows.

// The row's network on a sliding window. `seconds` gives a video's length, for the estimate of the cost.
FeatureStream window_stream(Graph& graph, double step, std::function<double(std::size_t video)> seconds);
FeatureStream log_mel_stream(Graph& graph, double step, bool is_exported);
// Folders of .npy files, or feature files. Without a `step` it has the files' own, or else `default_step`.
// Throws InputError if it has none of the videos.
FeatureStream published_stream(Graph& graph, std::span<const std::filesystem::path> paths,
                               std::optional<double> step, double default_step);

}  // namespace reelmark::tasks
