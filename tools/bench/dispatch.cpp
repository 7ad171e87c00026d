// Under mpirun: the other ranks ask rank 0 for one item at a time, as fast as it answers. Prints leases a
// second.
#include <fmt/format.h>

#include "core/threads.hpp"
#include "dist/work_queue.hpp"

int main() try {
  constexpr std::size_t leases = 200'000;
  const reelmark::dist::MpiRuntime mpi;
  const reelmark::dist::Group& world = mpi.world();
  reelmark::dist::WorkQueue queue(world, leases, 1);
  const reelmark::Stopwatch clock;
  while (!world.is_root() && queue.next_item()) continue;
  queue.leave();
  while (queue.others_working()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (world.is_root()) fmt::println("{}", static_cast<double>(leases) / clock.seconds());
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
