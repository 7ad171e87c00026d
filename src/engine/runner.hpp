#pragma once

#include "core/threads.hpp"
#include "engine/device_worker.hpp"
#include "engine/sharing.hpp"
#include "nn/gpu_modes.hpp"

namespace reelmark::engine {

// The one way to run networks without gradients. It loads modules on a rank's devices, batches the inputs
// that any threads give it, overlaps uploads with computing, and halves a batch that does not fit in memory.
//
// Once a worker has failed, every method throws that failure.
class Runner {
 public:
  Runner(const Modules& modules, const Placement& placement);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // The cause for each module with `fails_alone` that could not be loaded.
  const std::map<const Module*, std::string>& unloaded() const { return unloaded_; }

  // Returns at once. `done` gets each module's outputs, on a worker's thread.
  void submit(std::vector<const Module*> modules, Inputs inputs,
              std::function<void(std::vector<Outputs>)> done);

  // Call this before reading more inputs, so that they do not pile up in memory.
  void wait_for_room() { queue_.wait_for_room(); }

  // Waits for the outputs. For work whose next inputs depend on them.
  Outputs run(const Module& module, Inputs inputs);

  // Waits for all that was submitted.
  void finish();
  void cancel();
  void throw_if_failed() { queue_.throw_if_cancelled(); }

  // How long a worker has computed, on average.
  double busy_seconds() const { return busy_seconds_; }

 private:
  void push(const std::shared_ptr<Call>& call);
  void work(const LoadedModules& loaded);

  std::size_t worker_count_;
  std::deque<LoadedModules> devices_;
  std::map<const Module*, std::string> unloaded_;
  std::optional<nn::Tf32Scope> tensor_cores_;
  std::optional<OneThreadEach> one_thread_each_;
  BatchQueue queue_;
  std::atomic<double> busy_seconds_ = 0;
  ThreadGroup workers_{[] {}};  // Last, so that its threads end before the rest is destroyed.
};

// Collective. Runs a module on items whose outputs are not worth caching, such as those of a validation.
// `take` is called on the rank that read the item, on any thread.
void infer_shared(const SharedWork& shared, const Cluster& cluster,
                  const std::shared_ptr<const Module>& module,
                  const std::function<Inputs(std::size_t item)>& read,
                  const std::function<void(std::size_t item, const Outputs&)>& take);

// Collective. Divides modules into waves whose weights fit on every rank's devices together, and which agree
// on TF32, since that is a setting of the whole process.
std::vector<Modules> plan_waves(const Modules& modules, const Cluster& cluster);

}  // namespace reelmark::engine
