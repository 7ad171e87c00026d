#include "engine/device_worker.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <fmt/format.h>
#include <torch/version.h>

#include "models/model.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/memory.hpp"
#include "core/activity.hpp"
#include "core/error.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"

namespace reelmark {

c10::ScalarType scalar_type(std::string_view precision) {
  if (precision == "fp32") return at::kFloat;
  return precision == "fp16" ? at::kHalf : at::kBFloat16;
}

LoadedNetworks::LoadedNetworks(c10::Device device, std::span<const Extractor> extractors,
                               const std::vector<Lane>& lanes)
    : device_(device) {
  std::map<const Network*, bool> classifies;
  for (const Lane& lane : lanes) {
    for (const std::size_t index : lane.extractors)
      classifies[extractors[index].network.get()] |= extractors[index].classifies;
  }
  for (const auto& [network, with_classifier] : classifies) {
    stop_if_requested();
    try {
      const Activity loading;
      const at::TensorOptions options = at::device(device).dtype(scalar_type(network->precision));
      const Model& model = *network->model;
      advising_on_memory(
          fmt::format("the weights of {} do not fit, so give it a 16-bit precision or a larger GPU",
                      network->name),
          [&] {
            loaded_.emplace(network,
                            with_classifier ? model.load_with_classifier(options) : model.load(options));
          });
    } catch (const InputError& error) {
      if (!network->fails_alone) throw;
      faults_[network] = error.what();
    }
  }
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
      if (part[i].frames.defined()) part[i].frames = at::cat({all[i].frames, part[i].frames});
    }
    all = std::move(part);
  };
  std::size_t& limit = limits_.try_emplace(batch.lane, lane.batch_size).first->second;
  const auto recover = [&] {
    if (stream_) stream_->synchronize();  // An upload may still be reading the staging buffer.
    staging_.reset();
    pool_.clear();
    cramped_ = true;
    warn_from_any_rank(
        fmt::format("{} ran out of memory; going on with batches of {}", networks_->device().str(), limit));
  };
  // Even one input may fit once the other worker has given way, so that is tried before giving up.
  advising_on_memory(one_input_advice, [&] {
    try {
      run_in_parts(batch.inputs.size(), limit, compute, recover);
    } catch (const c10::OutOfMemoryError&) {
      if (cramped_) throw;
      recover();
      run_in_parts(batch.inputs.size(), limit, compute, recover);
    }
  });
  return all;
}

std::vector<Features> DeviceWorker::run_part(const Lane& lane, Inputs inputs) {
  const nn::Pixels clips(upload(lane.view, inputs), lane.view);
  // A network runs once, for the most that any of its extractors needs.
  std::map<const FrozenNetwork*, Output> wanted;
  for (const std::size_t index : lane.extractors) {
    const Extractor& extractor = extractors_[index];
    const FrozenNetwork* network = networks_->of(extractor);
    if (network == nullptr) continue;
    const Output features = extractor.steps ? Output::frames : Output::pooled;
    wanted[network] = std::max(wanted[network], extractor.classifies ? network->head->input() : features);
  }
  std::vector<Features> results(lane.extractors.size());
  for (const auto& [network, output] : wanted) {
    const Features features = (*network)(clips, output);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Extractor& extractor = extractors_[lane.extractors[i]];
      if (networks_->of(extractor) != network) continue;
      results[i].pooled = extractor.classifies ? network->head->forward(network->context, features).softmax(1)
                                               : features.pooled;
      if (extractor.steps) results[i].frames = features.frames;
    }
  }
  // These copies wait for the stream, after which the staging buffer is free again.
  for (Features& features : results) {
    if (features.pooled.defined()) features.pooled = features.pooled.cpu().contiguous();
    if (features.frames.defined()) features.frames = features.frames.cpu().contiguous();
  }
  return results;
}

void configure_torch(const Placement& placement) {
  TensorPool::install();
  at::set_num_threads(placement.threads);
  nn::turn_tf32_off();
}

std::string torch_version() { return TORCH_VERSION; }

}  // namespace reelmark
