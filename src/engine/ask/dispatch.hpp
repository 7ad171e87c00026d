#pragma once

#include "engine/ask/connection.hpp"
#include "reelmark/dist/placement.hpp"

namespace reelmark::engine {

struct DispatchResult {
  std::vector<std::pair<std::size_t, Reply>> replies;  // Each with its request's index.
  std::size_t videos_decoded = 0;
};

// Collective. Sends this rank's share of the requests, and saves each reply as it comes.
DispatchResult dispatch(std::span<const Request* const> requests, const ReplyHooks& hooks,
                        const Cluster& cluster);

}  // namespace reelmark::engine
