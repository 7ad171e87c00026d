#include "app/trial.hpp"

#include <spdlog/spdlog.h>

#include "models/model.hpp"

namespace reelmark {

void try_member(const Plan& plan, const Member& member) {
  const Network& network = *member.network;
  if (network.model->family() != Model::Family::program) return network.model->require_finite();
  if (plan.on_gpu && !network.model->follows_precision()) {
    spdlog::warn("model {}: was not run, since a package for GPUs needs one, and check takes none",
                 network.name);
    return;
  }
  std::vector<View> tried;
  for (const Demand& demand : plan.demands) {
    if (demand.member != &member || std::ranges::count(tried, demand.view) > 0) continue;
    // Tracing may have fixed the size of a batch, which batch_size then states.
    const std::size_t clips = std::min(network.batch_size, demand.videos.size() * demand.view.inputs());
    network.model->try_out(tried.emplace_back(demand.view),
                           std::max<std::int64_t>(1, static_cast<std::int64_t>(clips)));
  }
}

}  // namespace reelmark
