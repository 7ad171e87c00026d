#include "device_worker.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <fmt/format.h>
#include <torch/version.h>

#include "halving.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/support/activity.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/faults.hpp"
#include "reelmark/support/progress.hpp"

namespace reelmark {

at::ScalarType type_of(const Network& network) {
  if (network.precision == "fp32") return at::kFloat;
  return network.precision == "fp16" ? at::kHalf : at::kBFloat16;
}

at::Tensor normalised(const at::Tensor& bytes, const View& view) {
  const at::Tensor mean = at::tensor(at::ArrayRef<double>(view.mean));
  const at::Tensor deviation = at::tensor(at::ArrayRef<double>(view.deviation));
  const at::Tensor affine =
      at::stack({1 / (255 * deviation), -mean / deviation}).to(bytes.device(), at::kFloat);
  // Whole rows at a time: a last axis of three would not vectorise.
  const at::Tensor by_row = affine.repeat({1, bytes.size(-2)});
  const at::Tensor ordered = view.bgr ? bytes.flip(-1) : bytes;
  return ordered.flatten(-2).to(at::kFloat).mul_(by_row[0]).add_(by_row[1]).view(bytes.sizes());
}

LoadedNetworks::LoadedNetworks(c10::Device device, std::span<const Extractor> extractors,
                               const std::vector<Lane>& lanes)
    : device_(device) {
  for (const Lane& lane : lanes) {
    for (const std::size_t index : lane.extractors) {
      const Network& network = *extractors[index].network;
      const auto [entry, is_new] = backbones_.try_emplace(&network);
      if (!is_new) continue;
      stop_if_requested();
      try {
        const Activity loading;
        entry->second = network.model->load(at::device(device).dtype(type_of(network)));
      } catch (const InputError& error) {
        if (!network.fails_alone) throw;
        faults_[&network] = error.what();
      }
    }
  }
  // The workers' streams do not wait for the one that placed the weights.
  if (!device.is_cpu()) c10::impl::VirtualGuardImpl(device.type()).getStream(device).synchronize();
}

DeviceWorker::DeviceWorker(const LoadedNetworks& networks, std::span<const Extractor> extractors)
    : networks_(&networks), extractors_(extractors) {
  at::init_num_threads();
  const c10::Device device = networks.device();
  if (!device.is_cpu()) stream_ = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device);
}

at::Tensor DeviceWorker::upload(const View& view, Inputs inputs) {
  const std::int64_t count = std::ssize(inputs);
  const auto bytes = count * static_cast<std::int64_t>(view.input_bytes());
  if (!staging_.defined() || staging_.numel() < bytes) {
    staging_ = at::empty({bytes}, at::dtype(at::kByte).pinned_memory(stream_.has_value()));
  }
  auto* out = staging_.data_ptr<std::uint8_t>();
  for (const Batch::Input& input : inputs) {
    input.video->clips.copy_input(input.index, out);
    out += view.input_bytes();
  }
  return staging_.slice(0, 0, bytes)
      .view({count, view.frames, view.crop.height, view.crop.width, 3})
      .to(networks_->device(), at::kByte, /*non_blocking=*/true);
}

std::vector<Features> DeviceWorker::run(const Lane& lane, const Batch& batch) {
  const Activity computing;
  const c10::InferenceMode inference;
  const c10::OptionalStreamGuard on_stream(stream_);
  std::vector<Features> all(lane.extractors.size());
  const auto compute = [&](std::size_t first, std::size_t size) {
    const auto alone = cramped_ ? std::unique_lock(networks_->turn()) : std::unique_lock<std::shared_mutex>();
    const auto shared =
        cramped_ ? std::shared_lock<std::shared_mutex>() : std::shared_lock(networks_->turn());
    std::vector<Features> part = run_part(lane, Inputs(batch.inputs).subspan(first, size));
    for (std::size_t i = 0; first > 0 && i < all.size(); ++i) {
      if (part[i].pooled.defined()) part[i].pooled = at::cat({all[i].pooled, part[i].pooled});
      if (part[i].steps.defined()) part[i].steps = at::cat({all[i].steps, part[i].steps});
    }
    all = std::move(part);
  };
  std::size_t& limit = limits_.try_emplace(batch.lane, lane.batch_size).first->second;
  run_in_parts(batch.inputs.size(), limit, compute, [&] {
    if (stream_) stream_->synchronize();  // An upload may still be reading the staging buffer.
    staging_.reset();
    pool_.clear();
    cramped_ = true;
    warn_from_any_rank(
        fmt::format("{} ran out of memory; going on with batches of {}", networks_->device().str(), limit));
  });
  return all;
}

std::vector<Features> DeviceWorker::run_part(const Lane& lane, Inputs inputs) {
  const at::Tensor clips = normalised(upload(lane.view, inputs), lane.view);
  std::vector<Features> results;
  for (const std::size_t index : lane.extractors) {
    const Extractor& extractor = extractors_[index];
    const Backbone* backbone = networks_->of(extractor);
    results.push_back(backbone != nullptr ? backbone->forward(clips.to(type_of(*extractor.network)))
                                          : Features{});
    if (!extractor.steps) results.back().steps.reset();
  }
  // These copies wait for the stream, after which the staging buffer is free again.
  for (Features& features : results) {
    if (features.pooled.defined()) features.pooled = features.pooled.cpu().contiguous();
    if (features.steps.defined()) features.steps = features.steps.cpu().contiguous();
  }
  return results;
}

void configure_torch(const Placement& placement) {
  TensorPool::install();
  at::set_num_threads(placement.threads);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setAllowTF32CuBLAS(false);
}

std::string torch_version() { return TORCH_VERSION; }

}  // namespace reelmark
