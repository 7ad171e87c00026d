#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "simulator/memory.hpp"

// CUDA graphs. Operators run during a capture, since their results' shapes are needed, and what they wrote to
// older memory is then undone. A replay calls them again with the same tensors and the same numbers.
namespace reelmark::simulator {

class Capture {
 public:
  // The arguments' tensors are the host's, and the results' the GPU's.
  void add_call(const c10::OperatorHandle& op, torch::jit::Stack arguments);
  void add_use(const at::Tensor& tensor, Use use);
  void add_results(torch::jit::Stack results);

  void undo();
  void replay() const;

 private:
  struct Node {
    c10::OperatorHandle op;
    torch::jit::Stack arguments;
    std::vector<at::Tensor> results;
  };

  std::vector<Node> nodes_;
  std::vector<std::pair<at::Tensor, Use>> uses_;
  std::vector<std::pair<at::Tensor, at::Tensor>> overwritten_;  // Host tensors, each with its earlier values.
};

// Null unless the stream is being captured.
Capture* capture_on(c10::Stream stream);

// As dist::capture_graph().
std::function<void()> capture(const std::function<void()>& work);

}  // namespace reelmark::simulator
