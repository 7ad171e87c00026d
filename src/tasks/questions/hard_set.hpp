#pragma once

#include "tasks/questions/asking.hpp"

namespace reelmark::tasks {

// An item of the pool, with what the attackers and the judge made of it.
struct RankedItem {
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
  std::vector<RankedItem> rank(const Graph& graph, std::span<const Item* const> items, std::uint64_t seed,
                               Usage& usage) const;
};

// The model that sorts items into categories and checks their marked answers.
class Judge {
 public:
  // Reads `categories`.
  Judge(const Options& options, int short_side);

  void set_model(const Endpoint& model) { model_ = &model; }
  const Json& categories() const { return categories_; }  // Lists of names, by group.
  Request category_request(const Item& item) const;

  // Collective. Gives each item a reason, and a category and a verdict unless it is dropped before those.
  void review(std::vector<RankedItem*> entries, const Graph& graph, const Cluster& cluster,
              Usage& usage) const;

 private:
  Request verdict_request(const Graph& graph, const Item& item, std::size_t frames) const;
  void categorise(RankedItem& entry, const std::string& category) const;

  const Endpoint* model_ = nullptr;
  Json categories_;
  int short_side_;
};

struct HardSet {
  std::vector<const RankedItem*> items;
  std::vector<const RankedItem*> census;
  std::string judge;  // The model's name.
  Json summary;
};

// Collective. Writes the set in BenchCheck's published form, unless the folder has this very set.
void write_hard_set(const HardSet& set, const std::filesystem::path& folder, const Graph& graph,
                    const Cluster& cluster);

}  // namespace reelmark::tasks
