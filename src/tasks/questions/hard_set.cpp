#include "tasks/questions/hard_set.hpp"
#include <spdlog/spdlog.h>
#include <set>

namespace reelmark::tasks {
namespace {

constexpr int summary_format = 1;

using RankedItems = std::vector<RankedItem*>;

// The first `max_count` of each kind, with at most one for each video.
RankedItems hardest(const RankedItems& ranked, const Graph& graph, std::size_t max_count,
                    std::string (*kind_of)(const RankedItem&)) {
  std::map<std::string, std::set<Digest>> videos;
  RankedItems taken;
  for (RankedItem* entry : ranked) {
    std::set<Digest>& own = videos[kind_of(*entry)];
    if (own.size() < max_count && own.insert(graph.identity(entry->item->video)).second)
      taken.push_back(entry);
  }
  return taken;
}

std::string source_of(const RankedItem& entry) { return entry.item->benchmark; }
std::string group_of(const RankedItem& entry) { return entry.group; }

RankedItems kept_of(RankedItems entries) {
  std::erase_if(entries, [](const RankedItem* entry) { return !entry->is_kept; });
  return entries;
}

Json tally(const RankedItems& entries, std::string (*kind_of)(const RankedItem&)) {
  std::map<std::string, std::size_t> counts;
  for (const RankedItem* entry : entries) ++counts[kind_of(*entry)];
  return counts;
}

Setting read_model(const Options& options, const std::string& key, const std::string& help) {
  options.require(key);
  return options.with_default("Required").text(key, help).value_or(Setting());
}

class HardSetTask final : public Task {
 public:
  explicit HardSetTask(const Options& options)
      : options_(options),
        names_{
            read_model(options, "attacker",
                       "The served model that tries to answer from the text, from the options alone, from "
                       "one frame and from "
                       "shuffled frames."),
            read_model(options, "small_model",
                       "A small served model, whose right answers mark an item as easy."),
            read_model(
                options, "judge",
                "The served model that sorts the remaining items into categories and checks their answers.")},
        attacks_{.rotations = options.integer<std::size_t>("rotations", 4, {2, 26},
                                                           "In how many orders of its options an item is "
                                                           "asked. An attack must be right in all of them."),
                 .short_side = read_short_side(options, 224)},
        candidates_(options.integer<std::size_t>(
            "candidates", 3000, {.min = 1},
            "How many of the hardest items go to the judge, besides those of the census.")),
        per_group_(options.integer<std::size_t>(
            "per_group", 210, {.min = 1}, "The most items of each capability group that the set keeps.")),
        census_(options.integer<std::size_t>(
            "census", 8, {}, "How many items of each source benchmark the coverage census takes.")),
        judge_(options, attacks_.short_side),
        seed_(options.seed()) {}

  Needs needs() const override { return {.baseline = "attackers", .asks = true}; }

  Evaluation open(const Dataset& dataset) override {
    pool_ = &dataset.annotations_as<QuestionSet>();
    if (const std::size_t count = std::ranges::count(pool_->items, "", &Item::licence); count > 0)
      spdlog::warn("{}: {} without a license will be marked 'unknown'", dataset.source.string(),
                   counted(count, "item"));
    return {.videos = {.test = indices_below(dataset.videos.size())},
            .primary_metric = "solved",
            .ranks = Evaluation::Ranks::all};
  }

  void plan(Graph& graph) override {
    for (const Setting& name : names_) options_.record(name.name, graph.endpoint(name).identity());
    attacks_.attacker = &graph.endpoint(names_[0]);
    attacks_.small_model = &graph.endpoint(names_[1]);
    judge_.set_model(graph.endpoint(names_[2]));
    graph.need_videos({}, Timing::average_rate);
    graph.ask([this, &graph] {
      // One request goes to the judge, so that a wrong key shows before the attacks are paid for.
      std::vector<Request> all = {judge_.category_request(pool_->items[0])};
      for (const Item* item : usable_items(graph))
        std::ranges::move(attacks_.requests(graph, *item), std::back_inserter(all));
      return all;
    });
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    Usage usage;
    std::vector<RankedItem> attacked = attacks_.rank(graph, usable_items(graph), seed_, usage);
    usage.require_items(graph, pool_->items.size() - attacked.size(), pool_->items.size());
    RankedItems unsolved;
    for (RankedItem& entry : attacked) {
      if (std::ranges::count(entry.solved, true) == 0) unsolved.push_back(&entry);
    }
    if (unsolved.empty())
      fail("no item is left: {}",
           attacked.empty() ? "each has a failed request" : "the attackers solve them all");

    const RankedItems candidates =
        hardest(unsolved, graph, candidates_, [](const RankedItem&) { return std::string(); });
    // A source may have no candidate, and the census should cover it all the same.
    RankedItems reviewed = hardest(unsolved, graph, census_, source_of);
    reviewed.insert(reviewed.end(), candidates.begin(), candidates.end());
    std::ranges::sort(reviewed);
    reviewed.erase(std::ranges::unique(reviewed).begin(), reviewed.end());
    judge_.review(reviewed, graph, cluster, usage);

    RankedItems chosen = hardest(kept_of(candidates), graph, per_group_, group_of);
    const RankedItems census = hardest(kept_of(reviewed), graph, census_, source_of);
    const Json reasons = tally(reviewed, [](const RankedItem& entry) { return entry.reason; });
    if (chosen.empty()) fail("the judge keeps no candidate: {}", to_text(reasons));
    const Json steps = {{"pool", pool_->items.size()},
                        {"attacked", attacked.size()},
                        {"unsolved", unsolved.size()},
                        {"candidates", candidates.size()},
                        {"kept", kept_of(candidates).size()},
                        {"items", chosen.size()},
                        {"census", census.size()}};
    const HardSet set{.items = {chosen.begin(), chosen.end()},
                      .census = {census.begin(), census.end()},
                      .judge = options_.settings()["judge"]["model"],
                      .summary = {{"format", summary_format},
                                  {"settings", options_.settings()},
                                  {"steps", steps},
                                  {"reviews", reasons},
                                  {"groups", tally(chosen, group_of)},
                                  {"sources", tally(chosen, source_of)},
                                  {"failed_requests", usage.failed()},
                                  {"ranking", "Reelmark's own worst-case attacker percentile"},
                                  {"labels", "categories and verdicts are model-labelled, by " +
                                                 to_plain_text(options_.settings()["judge"]["model"])}}};
    // Named by its content, so that a later run never replaces an earlier set.
    Digest content = digest_of(to_text(set.summary));
    for (const RankedItem* entry : set.items) content = content.then(entry->item->id);
    const std::string folder = fmt::format("sets/{}-{:.8}", graph.name(), content.hex());
    write_hard_set(set, graph.out() / folder, graph, cluster);
    if (!cluster.world.is_root()) return {};

    for (const auto& group : judge_.categories().items()) {
      if (const std::size_t count = set.summary["groups"].value(group.key(), 0U); count < per_group_)
        spdlog::warn("{}: the group {} has only {} of {} items", graph.name(), group.key(), count,
                     per_group_);
    }
    Scores scores = scores_of(attacked, unsolved.size());
    scores.details = {{"set_folder", folder}, {"steps", steps}};
    usage.report(graph, scores);
    return scores;
  }

 private:
  std::vector<const Item*> usable_items(const Graph& graph) const {
    std::vector<const Item*> items;
    for (const Item& item : pool_->items) {
      if (!graph.has_failed(item.video)) items.push_back(&item);
    }
    return items;
  }

  static Scores scores_of(const std::vector<RankedItem>& attacked, std::size_t unsolved) {
    Scores scores{.metrics = {rate_metric("solved", attacked.size() - unsolved, attacked.size())}};
    for (std::size_t attack = 0; attack < Attacks::names().size(); ++attack) {
      const auto solved = std::ranges::count_if(
          attacked, [&](const RankedItem& each) -> bool { return each.solved[attack]; });
      scores.metrics.push_back(rate_metric(Attacks::names()[attack], solved, attacked.size()));
    }
    for (Metric& metric : scores.metrics) metric.higher_is_better = false;
    return scores;
  }

  Options options_;
  std::vector<Setting> names_;
  Attacks attacks_;
  std::size_t candidates_;
  std::size_t per_group_;
  std::size_t census_;
  Judge judge_;
  std::uint64_t seed_;
  const QuestionSet* pool_ = nullptr;
};

}  // namespace

TaskKind hard_set_task() {
  return {.name = "hard_set",
          .summary = "Builds a benchmark from the questions of a pool that no shortcut answers.",
          .make = make_task<HardSetTask>,
          .formats = {"benchcheck"}};
}

}  // namespace reelmark::tasks
