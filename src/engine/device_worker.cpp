#include "engine/device_worker.hpp"

#include <ATen/Parallel.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/activity.hpp"
#include "core/log.hpp"

namespace reelmark::engine {

DeviceWorker::DeviceWorker(const LoadedModules& loaded) : loaded_(&loaded) {
  at::init_num_threads();
  const c10::Device device = loaded.device;
  if (!device.is_cpu()) stream_ = c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device);
}

at::Tensor DeviceWorker::upload(Part part) {
  const Inputs& first = part[0].call->inputs;
  if (first.shape.empty()) return {};
  const auto bytes = static_cast<std::int64_t>(part.size() * first.bytes_each());
  if (!staging_.defined() || staging_.numel() < bytes)
    staging_ = at::empty({bytes}, at::dtype(at::kByte).pinned_memory(stream_.has_value()));
  auto* out = staging_.data_ptr<std::uint8_t>();
  for (const auto& [call, index] : part)
    call->inputs.copy(index, std::exchange(out, out + first.bytes_each()));
  return staging_.slice(0, 0, bytes)
      .view(first.type)
      .view({std::ssize(part), -1})
      .unflatten(1, first.shape)
      .to(loaded_->device, first.type, /*non_blocking=*/true);
}

void DeviceWorker::run_part(Part part) {
  const Call& first = *part[0].call;
  Batch batch{.values = upload(part), .view = first.inputs.view};
  for (const auto& [call, index] : part) {
    if (!call->inputs.arguments.empty()) batch.arguments.push_back(call->inputs.arguments[index]);
  }
  std::vector<std::vector<at::Tensor>> results;
  for (const Module* module : first.modules) results.push_back(loaded_->forwards.at(module)(batch));

  for (std::size_t module = 0; module < results.size(); ++module) {
    // These copies wait for the stream, after which the staging buffer is free again.
    for (at::Tensor& output : results[module]) output = output.defined() ? output.cpu() : output;
    for (std::int64_t row = 0; row < std::ssize(part); ++row) {
      std::vector<at::Tensor>& own = part[row].call->outputs[module].rows[part[row].index];
      own.clear();
      // A copy, since a view of a network's output may keep all of its activations alive.
      for (const at::Tensor& output : results[module])
        own.push_back(output.defined() ? output[row].clone() : output);
    }
  }
}

void DeviceWorker::run(const QueuedBatch& batch) {
  const Activity computing;
  const c10::InferenceMode inference;
  const c10::OptionalStreamGuard on_stream(stream_);
  const auto compute = [&](std::size_t first, std::size_t size) {
    const auto alone =
        is_short_of_memory_ ? std::unique_lock(loaded_->turn) : std::unique_lock<std::shared_mutex>();
    const auto shared =
        is_short_of_memory_ ? std::shared_lock<std::shared_mutex>() : std::shared_lock(loaded_->turn);
    run_part(Part(batch.inputs).subspan(first, size));
  };
  std::size_t& limit = limits_.try_emplace(batch.bucket, SIZE_MAX).first->second;
  const auto recover = [&] {
    if (stream_) stream_->synchronize();  // An upload may still be reading the staging buffer.
    staging_.reset();
    pool_.clear();
    is_short_of_memory_ = true;
    warn_from_any_rank(fmt::format("{} ran out of memory; going on with batches of {}", loaded_->device.str(),
                                   std::min(limit, batch.inputs.size())));
  };
  // Even one input may fit once the other worker has given way, so that is tried before giving up.
  advising_on_memory(batch.inputs[0].call->modules[0]->memory_advice, [&] {
    try {
      run_in_parts(batch.inputs.size(), limit, compute, recover);
    } catch (const c10::OutOfMemoryError&) {
      if (is_short_of_memory_) throw;
      recover();
      run_in_parts(batch.inputs.size(), limit, compute, recover);
    }
  });
}

}  // namespace reelmark::engine
