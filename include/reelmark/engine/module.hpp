#pragma once

#include <ATen/ATen.h>

#include "reelmark/engine/graph.hpp"
#include "reelmark/engine/memory.hpp"
#include "reelmark/engine/network.hpp"
#include "reelmark/video/clips.hpp"

namespace reelmark::engine {

// Tensors that go with one input and stay on the CPU, such as the boxes of a clip's people.
using Arguments = std::vector<at::Tensor>;

// Inputs of one shape, which the runner may batch with those of other videos.
struct Inputs {
  Inputs() = default;
  // `values` is [inputs, ...] on the CPU. The view says how to normalise pixels.
  explicit Inputs(const at::Tensor& values, const View& pixels = {}, std::vector<Arguments> each = {});
  // Identical clips, such as a short video's, are computed once.
  Inputs(Clips clips, const View& pixels);

  std::size_t bytes_each() const {
    return shape.empty() ? 0 : c10::multiply_integers(shape) * c10::elementSize(type);
  }

  // For each input, the first that has the same values.
  std::vector<int> originals;
  // Of one input. If it is empty, the module gets only the arguments.
  std::vector<std::int64_t> shape;
  at::ScalarType type = at::kByte;
  // Writes one input straight into the buffer that is uploaded.
  std::function<void(int index, std::uint8_t* out)> copy;
  View view;
  std::vector<Arguments> arguments;  // Empty, or one entry for each input.
};

struct Batch {
  at::Tensor values;  // [inputs, ...] on the module's device.
  const View& view;
  std::vector<Arguments> arguments;
};

// Gives tensors with a row for each input, of which any may be undefined. Threads call it at the same time.
using Forward = std::function<std::vector<at::Tensor>(const Batch&)>;

// For each input, its row of each of a module's outputs, on the CPU.
struct Outputs {
  std::vector<std::vector<at::Tensor>> rows;

  at::Tensor stacked(std::size_t output = 0) const;
};

// A module with `fails_alone` has bad weights or outputs.
class ModuleFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A network as the runner sees it.
struct Module {
  // Takes the name, precision, batch size and size of the network.
  static Module of(const Network& network, std::function<Forward(c10::Device)> load);

  // Throws if any of the values is NaN or infinite.
  void require_finite(std::span<const float> values, const std::filesystem::path& video) const;

  std::string name;
  std::function<Forward(c10::Device)> load;
  std::string precision = "fp32";
  std::size_t weight_bytes = 0;
  std::size_t batch_size = 0;            // 0 lets the runner choose.
  std::size_t max_in_flight = SIZE_MAX;  // How many inputs a device may hold at once.
  bool allows_tf32 = false;
  bool fails_alone = false;  // Bad weights or outputs then fail only the rows that use it.
  std::string memory_advice = one_input_advice;
};

// From clips as bytes to the network's feature, at its layer and with its pooling.
std::shared_ptr<const Module> pooled_module(const Network& network);

// For a `map` node. Waits for the outputs of one of the node's modules.
Outputs run_module(Runner& runner, const Module& module, Inputs inputs);

// What an `infer` node computes for each item: it reads clips, runs a module on them and reduces the outputs.
struct Inference {
  // Calls `emit` with an item's inputs, in any number of parts, and returns the number of damaged frames.
  using ReadClips = std::function<std::size_t(std::size_t item, const std::function<void(Inputs)>& emit)>;

  std::shared_ptr<const Module> module;
  // The view whose clips are the inputs. One decode of a video serves all views.
  View view;
  // For other inputs than a view's clips. Nodes with the same `clips_key` share one call for each item.
  ReadClips read_clips;
  Json clips_key;
  // Gives the stage's arrays, in their order. Threads call it at the same time.
  std::function<std::vector<at::Tensor>(std::size_t item, const Outputs&)> reduce;
};

}  // namespace reelmark::engine
