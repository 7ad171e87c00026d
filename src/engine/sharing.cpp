#include "engine/sharing.hpp"

#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include "core/activity.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "dist/work_queue.hpp"
#include "engine/tensor_pool.hpp"

namespace reelmark::engine {

OneThreadEach::OneThreadEach() : before_(at::get_num_threads()) {
  if (before_ > 1) at::set_num_threads(1);
}

OneThreadEach::~OneThreadEach() {
  if (before_ > 1) at::set_num_threads(before_);
}

void share_out(const SharedWork& shared, const Group& group,
               const std::function<void(std::size_t item)>& work) {
  constexpr std::size_t largest_lease = 8;
  Progress progress(shared.activity, shared.unit, shared.items);
  WorkQueue queue(group, shared.items, largest_lease,
                  [&](const WorkQueue::Tally& total) { progress.update(total.done); });
  std::optional<OneThreadEach> one_each;
  if (shared.workers > 1) one_each.emplace();

  std::mutex mutex;
  std::size_t done = 0;
  std::atomic<bool> stopped = false;
  const auto serve = [&](std::size_t worker) {
    if (worker > 0) at::init_num_threads();
    const TensorPool pool;
    const c10::NoGradGuard no_gradients;
    while (const std::optional<std::size_t> item = stopped ? std::nullopt : queue.next_item()) {
      stop_if_requested();
      const Activity activity;
      work(*item);
      const std::scoped_lock lock(mutex);
      queue.report({.done = ++done});
    }
  };
  ThreadGroup threads([&] { stopped = true; });
  for (std::size_t worker = 1; worker < std::min(shared.workers, shared.items); ++worker)
    threads.start([&, worker] { serve(worker); });
  threads.run([&] { serve(0); });
  threads.join();
  queue.leave();
}

}  // namespace reelmark::engine
