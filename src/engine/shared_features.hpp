#pragma once

#include "reelmark/engine/graph.hpp"

namespace reelmark::engine {

struct FeatureRequest {
  Videos videos;
  std::optional<std::size_t> first_altered;  // As for Graph::features().
  bool steps = false;
  bool unit_length = false;  // Scales each row to a length of 1.
};

// Collective. Gives every rank what Graph::features() or Graph::steps() would, but each row is read and
// scaled by only one rank.
std::shared_ptr<const Steps> read_together(const Graph& graph, const FeatureRequest& request,
                                           const Group& group);

// The same, as a matrix.
std::shared_ptr<const Matrix> features_together(const Graph& graph, const FeatureRequest& request,
                                                const Group& group);

}  // namespace reelmark::engine
