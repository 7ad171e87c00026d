#pragma once

#include "reelmark/engine/graph.hpp"

namespace reelmark::tasks {

struct TrackFile {
  std::filesystem::path path;
  Digest content;
};

// The folder that a dataset's `tracks` names. Throws InputError if there is none.
std::filesystem::path tracks_folder(const Setting& dataset);

// Collective. Finds the file of each of the row's videos, and a video without one fails.
std::map<std::size_t, TrackFile> find_track_files(Graph& graph, const std::filesystem::path& folder,
                                                  const Group& world);

}  // namespace reelmark::tasks
