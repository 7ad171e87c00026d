#pragma once

#include "engine/nodes.hpp"

// The nodes that cache what a frozen network gives for a view's clips.
namespace reelmark::engine {

// One output of a network, for the clips of one view.
struct Extraction {
  enum class Kind : std::uint8_t { pooled, steps, probabilities, tokens };

  Kind kind = Kind::pooled;
  View view;
  int layer = 0;
  Pooling pooling = Pooling::own;

  bool operator==(const Extraction&) const = default;
};

// One module serves all rows on a set of weights, so that a clip passes through the network once, whichever
// layers, poolings and tokens they need.
class Extractor : private boost::noncopyable {
 public:
  explicit Extractor(const Network& network);

  // Returns the place of that output among the module's.
  std::size_t add(const Extraction& extraction);
  const std::shared_ptr<const Module>& module() const { return module_; }

 private:
  Forward load(const Network& network, c10::Device device) const;

  std::vector<Extraction> extractions_;
  std::shared_ptr<const Module> module_;
};

// The arrays `features` [views, D] and, with `steps`, `steps` [views x time, D]. With `classifies`, the
// features are the probabilities of the checkpoint's classifier.
std::shared_ptr<StageNode> declare_features(Graph& graph, View::Order order, bool steps, bool classifies);

// The arrays `tokens` [views x tokens, D] in fp16, and `grid`, which has their time, rows and columns.
Arrays declare_tokens(Graph& graph, View::Order order, int layer);

}  // namespace reelmark::engine
