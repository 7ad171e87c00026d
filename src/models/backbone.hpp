#pragma once

#include <boost/core/noncopyable.hpp>
#include <span>

#include "nn/context.hpp"
#include "nn/pixels.hpp"

namespace reelmark::models {

// What a backbone should compute. Each level includes the earlier ones, and costs more.
enum class Output : std::uint8_t { pooled, frames, tokens };

// In fp32, whatever the network computes in. What was not asked for may be undefined.
struct Features {
  at::Tensor pooled;  // [batch, D]: what the published linear classifier sees.
  at::Tensor frames;  // [batch, time, D]
  at::Tensor tokens;  // [batch, time, rows, columns, D]. The cells tile the frame.
  // [batch, time or 1, D]. They come with `tokens`, if the network has a class token.
  at::Tensor class_tokens;
};

// A network from pixels to features. It holds no weights, so the same one serves frozen and in training.
class Backbone : private boost::noncopyable {
 public:
  // The output size and the work for one input of a view. An unknown figure is 0.
  struct Cost {
    std::int64_t width = 0;
    std::int64_t steps = 0;  // Positions in time.
    std::int64_t tokens = 0;
    double flops = 0;  // Twice the multiply-adds of the matrix products, attention's included.
    std::int64_t token_width = width;  // It differs if the network's pooling ends in a projection.
    std::vector<std::int64_t> maps;  // The size of each layer's feature map, in a network that shrinks them.

    // How many numbers the tokens of a layer hold.
    std::int64_t token_values(int layer) const {
      return maps.empty() ? tokens * token_width : maps.at(layer - 1);
    }
  };

  virtual ~Backbone() = default;

  // For each of `layers`, the features that the network would give if that block were its last. They ascend,
  // count from 1, and share one pass. Threads may call this at the same time.
  virtual std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& clips,
                                            Output output, std::span<const int> layers) const = 0;
  Features forward(const nn::Context& context, const nn::Pixels& clips, Output output) const {
    return features_at(context, clips, output, std::array{depth()})[0];
  }

  virtual int depth() const = 0;  // In blocks. A network that does not show them has 1.
  virtual bool has_class_token() const { return false; }
  virtual Cost cost(const View& view) const = 0;
};

// A classifier on a backbone's features.
class Head : private boost::noncopyable {
 public:
  virtual ~Head() = default;

  virtual Output input() const = 0;
  // Gives fp32 logits, [batch, classes].
  virtual at::Tensor forward(const nn::Context& context, const Features& features) const = 0;
};

// A backbone with its weights packed on one device.
struct FrozenNetwork {
  std::shared_ptr<const Backbone> backbone;
  std::shared_ptr<const Head> head;  // Null unless the checkpoint's classifier was loaded too.
  nn::Context context;

  Features operator()(const nn::Pixels& clips, Output output = Output::pooled) const {
    return backbone->forward(context, clips, output);
  }
};

}  // namespace reelmark::models
