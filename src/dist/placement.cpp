#include "reelmark/dist/placement.hpp"

#include <fmt/ranges.h>
#include <sched.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "core/host.hpp"
#include "dist/gpu_access.hpp"
#include "dist/gpus.hpp"
#include "dist/messages.hpp"
#include "dist/rank_gpus.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::dist {
namespace {

RankResources own_resources(bool with_gpus) {
  RankResources own{.host = host_name(),
                    .gpus = with_gpus ? visible_gpus() : Names{},
                    .host_cores = static_cast<int>(std::thread::hardware_concurrency())};
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof(allowed), &allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) own.cores.push_back(core);
  }
  return own;
}

std::string describe(const Placement& placement) {
  if (placement.gpus.empty()) return "cpu";
  return fmt::format("cuda:{}{}", fmt::join(placement.gpus, "+"), placement.shares_gpu ? " (shared)" : "");
}

// Collective. Refuses to run on CPUs when the job was meant for GPUs.
void require_intended_gpus(const Group& world, const std::vector<RankResources>& ranks,
                           const std::string& device) {
  const auto has_gpu = [](const RankResources& rank) { return !rank.gpus.empty(); };
  if (device == "cpu" || std::ranges::all_of(ranks, has_gpu)) return;
  world.together([&] {
    if (has_gpu(ranks[world.rank()])) return;
    const CudaStatus cuda = cuda_status();
    const auto refuse = [&](const std::string& intent) {
      fail<InputError>("{}, but rank {} on {} cannot use a GPU: {}. --device cpu runs without GPUs", intent,
                       world.rank(), host_name(), why_no_gpu(cuda));
    };
    if (device == "cuda") refuse("the job says --device cuda");
    if (const std::optional<std::string> given = gpu_allocation())
      refuse("the job was given GPUs (" + *given + ")");
    // Features from a CPU and a GPU differ, so a job does not mix them.
    if (std::ranges::any_of(ranks, has_gpu)) refuse("other ranks have GPUs");
    if (driver_is_too_old(cuda)) spdlog::warn("{} runs on the CPU: {}", host_name(), why_no_gpu(cuda));
  });
}

void warn_if_starved(const std::vector<RankResources>& ranks) {
  const RankResources& root = ranks[0];
  const auto neighbours = std::ranges::count(ranks, root.host, &RankResources::host);
  const auto bound = std::ssize(root.cores);
  // A rank that is bound to one core may see two hardware threads.
  if (environment("OMPI_COMM_WORLD_SIZE") && bound <= 2 && 2 * bound * neighbours <= root.host_cores) {
    spdlog::warn("rank 0 is bound to {} of {} cores, which starves its decoders; use mpirun --bind-to none",
                 bound, root.host_cores);
  }
}

}  // namespace

std::vector<Placement> place_ranks(const std::vector<RankResources>& ranks) {
  std::vector<Placement> placements(ranks.size());
  std::map<std::pair<std::string, std::string>, int> gpu_users;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankResources& own = ranks[rank];
    int gpu_peers = 0;
    int local_rank = 0;
    int core_peers = 0;
    for (std::size_t other = 0; other < ranks.size(); ++other) {
      if (ranks[other].host != own.host) continue;
      if (other == rank) local_rank = gpu_peers;
      gpu_peers += ranks[other].gpus == own.gpus ? 1 : 0;
      core_peers += ranks[other].cores == own.cores ? 1 : 0;
    }
    Placement& placement = placements[rank];
    placement.threads = std::max(1, static_cast<int>(own.cores.size()) / core_peers);
    const int gpus = static_cast<int>(own.gpus.size());
    for (int gpu = gpus > 0 ? local_rank % gpus : 0; gpu < gpus; gpu += gpu_peers) {
      placement.gpus.push_back(gpu);
      ++gpu_users[{own.host, own.gpus[gpu]}];
    }
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    placements[rank].shares_gpu = std::ranges::any_of(placements[rank].gpus, [&](int gpu) {
      return gpu_users[{ranks[rank].host, ranks[rank].gpus[gpu]}] > 1;
    });
  }
  return placements;
}

Cluster bind_ranks(const Group& world, const std::string& device, std::optional<int> threads) {
  const std::vector<RankResources> ranks = all_gather(world, own_resources(device != "cpu"));
  require_intended_gpus(world, ranks, device);

  std::vector<Placement> placements = place_ranks(ranks);
  Json devices = Json::array();
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    Placement& placement = placements[rank];
    placement.threads = threads.value_or(placement.threads);
    devices.push_back({{"rank", rank},
                       {"host", ranks[rank].host},
                       {"device", describe(placement)},
                       {"threads", placement.threads}});
    spdlog::info("rank {} on {}: {}, {}", rank, ranks[rank].host, describe(placement),
                 counted(placement.threads, "thread"));
  }
  warn_if_starved(ranks);
  use_gpus(placements[world.rank()].gpus);
  return {.world = world, .placement = placements[world.rank()], .devices = devices};
}

}  // namespace reelmark::dist
