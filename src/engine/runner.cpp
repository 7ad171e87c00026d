#include "engine/runner.hpp"

#include <malloc.h>

#include <future>

#include "core/activity.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "dist/devices.hpp"
#include "dist/gpus.hpp"
#include "dist/messages.hpp"
#include "nn/context.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::engine {
namespace {

std::size_t count_workers(const Modules& modules, const Placement& placement) {
  if (!placement.gpus.empty()) return DeviceWorker::on_each_gpu * placement.gpus.size();
  std::size_t workers = placement.threads;
  for (const auto& module : modules) workers = std::clamp<std::size_t>(module->max_in_flight, 1, workers);
  return workers;
}

// Half of the least memory that any rank has free on a GPU. The other half is for activations. On a CPU, a
// gigabyte of weights takes so long to run that decoding again for each wave adds little.
std::size_t weight_budget(const Cluster& cluster) {
  if (cluster.placement.gpus.empty()) return 1 << 30;
  const Names ids = visible_gpus();
  std::map<std::string, std::size_t> own;
  for (const int gpu : cluster.placement.gpus) own[ids.at(gpu)] = free_gpu_memory(gpu);

  std::map<std::string, std::vector<std::size_t>> readings;  // For each GPU, one from each rank that uses it.
  for (const auto& theirs : all_gather(cluster.world, own)) {
    for (const auto& [id, bytes] : theirs) readings[id].push_back(bytes);
  }
  std::size_t budget = SIZE_MAX;
  for (const auto& [id, bytes] : readings)
    budget = std::min(budget, std::ranges::min(bytes) / bytes.size() / 2);
  return budget;
}

}  // namespace

Runner::Runner(const Modules& modules, const Placement& placement)
    : worker_count_(count_workers(modules, placement)), queue_(worker_count_, !placement.gpus.empty()) {
  // New threads get other heaps than those of an earlier pass or training, whose free memory would go unused.
  ::malloc_trim(0);
  Progress progress("loading weights", "models", modules.size() * devices_of(placement).size());
  for (const c10::Device device : devices_of(placement)) {
    LoadedModules& loaded = devices_.emplace_back(device);
    for (const auto& module : modules) {
      stop_if_requested();
      try {
        const Activity loading;
        advising_on_memory(
            fmt::format("the weights of {} do not fit, so give it a 16-bit precision or a larger GPU",
                        module->name),
            [&] { loaded.forwards[module.get()] = module->load(device); });
      } catch (const InputError& error) {
        if (!module->fails_alone) throw;
        unloaded_[module.get()] = error.what();
      }
      progress.advance();
    }
    if (!modules.empty()) nn::synchronise(device);  // The workers' streams do not wait for the uploads.
  }
  tensor_cores_.emplace(devices_[0].device, std::ranges::any_of(modules, &Module::allows_tf32));
  one_thread_each_.emplace();
  for (std::size_t i = 0; i < worker_count_ && !modules.empty(); ++i)
    workers_.start([this, i] { work(devices_[i % devices_.size()]); });
}

Runner::~Runner() { cancel(); }

void Runner::cancel() { queue_.cancel(std::make_exception_ptr(Interrupted())); }

void Runner::work(const LoadedModules& loaded) {
  try {
    DeviceWorker worker(loaded);
    while (const std::optional<QueuedBatch> batch = queue_.pop()) {
      const Stopwatch clock;
      worker.run(*batch);
      for (const auto& [call, index] : batch->inputs) {
        if (--call->inputs_left > 0) continue;
        for (Outputs& outputs : call->outputs) {
          for (std::size_t i = 0; i < outputs.rows.size(); ++i)
            outputs.rows[i] = outputs.rows[call->inputs.originals[i]];
        }
        call->done(std::move(call->outputs));
      }
      busy_seconds_ += clock.seconds() / static_cast<double>(worker_count_);
    }
  } catch (...) {
    queue_.cancel(std::current_exception());
  }
}

void Runner::push(const std::shared_ptr<Call>& call) {
  for (const Module* module : call->modules) {
    if (unloaded_.contains(module)) throw InputError(unloaded_.at(module));
    call->outputs.emplace_back().rows.resize(call->inputs.originals.size());
  }
  if (call->inputs.originals.empty()) return call->done(call->outputs);
  queue_.push(call);
}

void Runner::submit(std::vector<const Module*> modules, Inputs inputs,
                    std::function<void(std::vector<Outputs>)> done) {
  push(std::make_shared<Call>(std::move(modules), std::move(inputs), std::move(done)));
}

Outputs Runner::run(const Module& module, Inputs inputs) {
  const auto result = std::make_shared<std::promise<Outputs>>();
  std::future<Outputs> outputs = result->get_future();
  push(std::make_shared<Call>(
      std::vector{&module}, std::move(inputs),
      [result](std::vector<Outputs> all) { result->set_value(std::move(all[0])); }, true));
  while (outputs.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    throw_if_failed();
    Activity::step();  // The watchdog looks at the worker instead.
  }
  return outputs.get();
}

void Runner::finish() {
  queue_.close();
  workers_.join();
  throw_if_failed();
}

Outputs run_module(Runner& runner, const Module& module, Inputs inputs) {
  return runner.run(module, std::move(inputs));
}

void infer_shared(const SharedWork& shared, const Cluster& cluster,
                  const std::shared_ptr<const Module>& module, const std::function<Inputs(std::size_t)>& read,
                  const std::function<void(std::size_t, const Outputs&)>& take) {
  Runner runner({module}, cluster.placement);
  share_out(shared, cluster.world, [&](std::size_t item) {
    runner.submit({module.get()}, read(item),
                  [&take, item](const std::vector<Outputs>& outputs) { take(item, outputs[0]); });
    runner.wait_for_room();
  });
  runner.finish();
}

std::vector<Modules> plan_waves(const Modules& modules, const Cluster& cluster) {
  const std::size_t budget = weight_budget(cluster);
  std::vector<Modules> waves;
  std::size_t used = 0;
  for (const auto& module : modules) {
    if (waves.empty() || used + module->weight_bytes > budget ||
        (!cluster.placement.gpus.empty() && module->allows_tf32 != waves.back()[0]->allows_tf32)) {
      waves.emplace_back();
      used = 0;
    }
    waves.back().push_back(module);
    used += module->weight_bytes;
  }
  return waves;
}

}  // namespace reelmark::engine
