#include "simulator/capture.hpp"

#include <ATen/ATen.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/ScopeExit.h>

#include <ranges>

#include "simulator/arithmetic.hpp"
#include "simulator/boxed.hpp"
#include "simulator/report.hpp"
#include "simulator/settings.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

std::unordered_map<c10::Stream, Capture*> captures;

std::vector<at::Tensor> tensors_in(torch::jit::Stack& values) {
  std::vector<at::Tensor> tensors;
  for (c10::IValue& value : values)
    change_tensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

}  // namespace

void Capture::add_call(const c10::OperatorHandle& op, torch::jit::Stack arguments) {
  nodes_.push_back({.op = op, .arguments = std::move(arguments)});
}

void Capture::add_use(const at::Tensor& tensor, Use use) {
  uses_.emplace_back(tensor.tensor_data(), use);
  if (use == Use::write) overwritten_.emplace_back(as_host_tensor(tensor), as_host_tensor(tensor).clone());
}

void Capture::add_results(torch::jit::Stack results) {
  for (const at::Tensor& result : tensors_in(results)) {
    nodes_.back().results.push_back(as_host_tensor(result));
    uses_.emplace_back(result.tensor_data(), Use::write);
  }
}

void Capture::undo() {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  for (const auto& [tensor, before] : overwritten_ | std::views::reverse) tensor.copy_(before);
  overwritten_.clear();
}

void Capture::replay() const {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  {
    const auto lock = lock_state();
    count_toward_error("graph");
    ++live_counters().operators["graph"];
    const Launch launch = launch_on(current_stream(current_gpu()));
    for (const auto& [tensor, use] : uses_) note_use(tensor, use, launch, "a CUDA graph");
  }
  for (const Node& node :
       nodes_ | std::views::take(nodes_.size() / (is_planted(Fault::wrong_graph) ? 2 : 1))) {
    torch::jit::Stack values = node.arguments;
    compute_on_host(node.op, values);
    const std::vector<at::Tensor> results = tensors_in(values);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!node.results.at(i).is_alias_of(results[i])) node.results[i].copy_(results[i]);
    }
  }
}

Capture* capture_on(c10::Stream stream) {
  const auto lock = lock_state();
  const auto found = captures.find(stream);
  return found != captures.end() ? found->second : nullptr;
}

std::function<void()> capture(const std::function<void()>& work) {
  const c10::Stream stream = current_stream(current_gpu());
  if (stream.id() == 0) refuse("a CUDA graph cannot be captured on the default stream");
  const auto graph = std::make_shared<Capture>();
  const auto end = c10::make_scope_exit([&] {
    const auto lock = lock_state();
    captures.erase(stream);
    graph->undo();
  });
  {
    const auto lock = lock_state();
    captures[stream] = graph.get();
  }
  work();
  return [graph] { graph->replay(); };
}

}  // namespace reelmark::simulator
