#pragma once

#include "tasks/attentive/token_source.hpp"

namespace reelmark::tasks {

// The test of the probe that a row's model names, in the view and on the layers that it was trained with.
class SavedProbeTest {
 public:
  // Declares the nodes. Throws InputError if the probe is another network's.
  SavedProbeTest(Graph& graph, const Setting& origin);

  // A row for each video, in the graph's present order of frames.
  Matrix probabilities(const Videos& videos) const;

 private:
  const Graph& graph_;
  std::unique_ptr<TokenSource> source_;
  std::map<View::Order, Arrays> tests_;
};

}  // namespace reelmark::tasks
