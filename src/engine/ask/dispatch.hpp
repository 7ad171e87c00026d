#pragma once

#include "engine/ask/connection.hpp"
#include "dist/placement.hpp"

namespace reelmark {

struct Dispatched {
  std::vector<std::pair<std::size_t, Reply>> replies;  // With their places among the requests.
  std::size_t videos_decoded = 0;
};

// Collective. Sends this rank's share of the requests, and hands the keeper the replies as they come.
Dispatched dispatch(std::span<const Request* const> requests, const ReplyKeeper& keeper,
                    const Cluster& cluster);

}  // namespace reelmark
