#include "train/captured_pass.hpp"

#include <ATen/ATen.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "dist/gpus.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::train {
namespace {

// Some backward kernels add in no fixed order, in 16 bits.
constexpr double tolerance = 0.02;

// Always the same one, because cuBLAS keeps a workspace for each stream that it has ever used.
c10::Stream side_stream(c10::Device device) {
  static std::unordered_map<c10::Device, c10::Stream> streams;
  if (!streams.contains(device))
    streams.emplace(device, c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device));
  return streams.at(device);
}

// Gives the length of each gradient, and zeroes it.
at::Tensor take_norms(at::TensorList gradients) {
  const at::Tensor norms = at::stack(at::_foreach_norm(gradients)).cpu();
  at::_foreach_zero_(gradients);
  return norms;
}

}  // namespace

std::optional<CapturedPass> CapturedPass::of(const Pass& pass, at::TensorList inputs,
                                             const at::Generator& generator, at::TensorList gradients) {
  const c10::Device device = gradients[0].device();
  CapturedPass captured;
  for (const at::Tensor& input : inputs) captured.inputs_.push_back(input.clone());
  const c10::Stream own = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
  const c10::Stream side = side_stream(device);
  const auto on_side_stream = [&](const std::function<void()>& work) {
    own.synchronize();
    const c10::StreamGuard on_side(side);
    try {
      work();
    } catch (const c10::Error&) {
      side.synchronize();
      throw;
    }
    side.synchronize();
  };

  // In this first run cuDNN chooses its algorithms and the networks make their tables, which a capture
  // forbids.
  const at::Generator first_draws = generator.clone();
  double expected_loss = 0;
  on_side_stream([&] {
    expected_loss = pass(captured.inputs_, [&](const nn::Draw& draw) {
                      const c10::StreamGuard on_own(own);
                      return captured.draws_.emplace_back(draw, draw(first_draws).to(device)).second;
                    }).item<double>();
  });
  const at::Tensor expected = take_norms(gradients);
  if (!expected.isfinite().all().item<bool>()) return std::nullopt;

  try {
    std::size_t next = 0;
    on_side_stream([&] {
      captured.replay_ = capture_graph([&] {
        captured.loss_ =
            pass(captured.inputs_, [&](const nn::Draw&) { return captured.draws_.at(next++).second; });
      });
    });
  } catch (const c10::OutOfMemoryError&) {
    throw Unusable("does not fit in memory");
  } catch (const c10::Error& error) {
    if (is_gpu_fault(error)) throw;
    const std::string_view cause = error.what_without_backtrace();
    fail<Unusable>("cannot be captured ({})", cause.substr(0, cause.find('\n')));
  }
  const auto loss = captured(inputs, generator.clone()).item<double>();
  // Each weight is judged by itself, since a new head's gradient can dwarf all the others. The median allows
  // for a gradient that is only rounding, such as that of a key's bias.
  const bool agree =
      take_norms(gradients).allclose(expected, tolerance, tolerance * expected.median().item<double>());
  if (agree && std::abs(loss - expected_loss) <= tolerance * std::abs(expected_loss)) return captured;
  throw Unusable("failed its self-check");
}

at::Tensor CapturedPass::operator()(at::TensorList inputs, const at::Generator& generator) const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].copy_(inputs[i]);
  for (const auto& [draw, place] : draws_) place.copy_(draw(generator), /*non_blocking=*/true);
  replay_();
  return loss_;
}

}  // namespace reelmark::train
