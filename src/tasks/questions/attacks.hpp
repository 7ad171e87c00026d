#pragma once

#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {

// An item on its way into a hard set.
struct Contender {
  const Item* item = nullptr;
  std::vector<bool> solved;  // By each attacker.
  double percentile = 0;     // Under the attacker that does best on it.
  double mean_percentile = 0;
  std::string category;
  std::string group;
  std::string verdict;
  std::size_t verdict_frames = 0;
  std::string reason;  // For keeping or dropping it.
  bool is_kept = false;
};

// Five ways to answer without understanding the video. docs/served-models.md gives the rules.
struct Attacks {
  static const Names& names();

  const Endpoint* attacker = nullptr;
  const Endpoint* small_model = nullptr;
  std::size_t rotations = 4;
  int short_side = 224;

  std::vector<Request> requests(const Graph& graph, const Item& item) const;
  // The hardest first, without those for which a request failed.
  std::vector<Contender> rank(const Graph& graph, std::span<const Item* const> items, std::uint64_t seed,
                              Usage& usage) const;
};

}  // namespace reelmark::tasks
