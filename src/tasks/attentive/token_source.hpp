#pragma once

#include "models/attentive.hpp"
#include "reelmark/engine/module.hpp"
#include "train/augment/augmentation.hpp"

// Where a probe's tokens come from. The tokens of a video's clips and layers form one sequence, and each
// crop has its own.
namespace reelmark::tasks {

// The tokens of training, on one device.
struct TokenFeed {
  using Sample = std::vector<at::Tensor>;

  // Runs on any thread, and stays on the CPU. `number` counts the samples of all ranks and epochs.
  std::function<Sample(std::size_t video, std::size_t number)> read;
  // Gives [tokens, D] on the device, without waiting for it.
  std::function<at::Tensor(const Sample&, std::size_t number)> tokens;
};

// Trained probes of one shape.
struct ProbeWeights {
  Json key;  // Stands for them.
  ProbeShape shape;
  Names prefixes;
  std::function<nn::Checkpoint()> read;
};

class TokenSource : private boost::noncopyable {
 public:
  virtual ~TokenSource() = default;

  virtual TokenFeed feed(c10::Device device, std::uint64_t seed) const = 0;
  // Declares the node that gives each video [probes, classes], the mean softmax over its crops.
  virtual Arrays probabilities(const ProbeWeights& probes, const std::string& precision, const Videos& videos,
                               View::Order order) const = 0;
};

// Both take a graph whose view has been chosen, and ascending layers.

// Declares the nodes that store the tokens.
std::unique_ptr<TokenSource> cached_tokens(Graph& graph, const std::vector<int>& layers);
// Runs the backbone whenever it needs tokens. Training needs the graph's frame times.
std::unique_ptr<TokenSource> fresh_tokens(Graph& graph, const std::vector<int>& layers,
                                          const Augmentation& augmentation = {});

// Throws InputError unless the network has these layers.
void require_layers(const Network& network, std::span<const int> layers, const Setting& origin);

}  // namespace reelmark::tasks
