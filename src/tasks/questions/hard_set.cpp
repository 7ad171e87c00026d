#include <spdlog/spdlog.h>
#include <set>
#include "tasks/questions/judge.hpp"
#include "core/error.hpp"
#include "tasks/questions/set_files.hpp"

namespace reelmark {

namespace {

constexpr int summary_format = 1;

using Contenders = std::vector<Contender*>;

// The first so many of each kind, one for each video.
Contenders hardest(const Contenders& ranked, const TaskData& data, std::size_t most,
                   std::string (*kind_of)(const Contender&)) {
  std::map<std::string, std::set<Digest>> videos;
  Contenders taken;
  for (Contender* contender : ranked) {
    std::set<Digest>& own = videos[kind_of(*contender)];
    if (own.size() < most && own.insert(data.identity(contender->item->video)).second)
      taken.push_back(contender);
  }
  return taken;
}

std::string source_of(const Contender& contender) { return contender.item->benchmark; }
std::string group_of(const Contender& contender) { return contender.group; }

Contenders kept_of(Contenders contenders) {
  std::erase_if(contenders, [](const Contender* contender) { return !contender->is_kept; });
  return contenders;
}

Json tally(const Contenders& contenders, std::string (*kind_of)(const Contender&)) {
  std::map<std::string, std::size_t> counts;
  for (const Contender* contender : contenders) ++counts[kind_of(*contender)];
  return counts;
}

class HardSetTask final : public Task {
 public:
  HardSetTask(const Setting& settings, std::uint64_t seed)
      : names_{settings.at("attacker"), settings.at("small_model"), settings.at("judge")},
        attacks_{.rotations = static_cast<std::size_t>(settings.integer_or("rotations", 4, 2, 26)),
                 .short_side = short_side_in(settings, 224)},
        judge_(settings),
        candidates_(settings.integer_or("candidates", 3000, 1)),
        per_group_(settings.integer_or("per_group", 210, 1)),
        census_(settings.integer_or("census", 8, 0)),
        seed_(seed) {}

  void open(const Dataset& dataset) override {
    pool_ = &dataset.annotations_as<QuestionSet>();
    if (const std::size_t count = std::ranges::count(pool_->items, "", &Item::licence); count > 0)
      spdlog::warn("{}: {} without a license will be marked 'unknown'", dataset.source.string(),
                   counted(count, "item"));
  }

  Needs needs() const override {
    return {.pixels = true,
            .surveyed = false,
            .consulted = names_,
            .baseline = "attackers",
            .timing = Timing::average_rate};
  }

  void consult(std::span<const Endpoint* const> models) override {
    attacks_.attacker = models[0];
    attacks_.small_model = models[1];
    judge_.seat(*models[2]);
    for (std::size_t i = 0; i < models.size(); ++i) models_[names_[i].name] = models[i]->identity();
  }

  Json settings() const override {
    Json json = models_;
    json.update({{"rotations", attacks_.rotations},
                 {"short_side", attacks_.short_side},
                 {"candidates", candidates_},
                 {"per_group", per_group_},
                 {"census", census_},
                 {"categories", judge_.categories()},
                 {"seed", seed_}});
    return json;
  }

  std::string primary_metric() const override { return "solved"; }
  std::vector<std::size_t> videos(const Dataset& dataset) const override { return every_video(dataset); }
  Json counts(const TaskData& data) const override { return count_videos(data, every_video(*data.dataset)); }

  std::vector<Request> requests(const TaskData& data) const override {
    // So that a wrong key for the judge shows before the attacks are paid for.
    std::vector<Request> all = {judge_.category_request(pool_->items[0])};
    for (const Item* item : sound_items(data))
      std::ranges::move(attacks_.requests(data, *item), std::back_inserter(all));
    return all;
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    Usage usage;
    std::vector<Contender> attacked = attacks_.rank(data, sound_items(data), seed_, usage);
    usage.require_items(data, pool_->items.size() - attacked.size(), pool_->items.size());
    Contenders unsolved;
    for (Contender& contender : attacked) {
      if (std::ranges::count(contender.solved, true) == 0) unsolved.push_back(&contender);
    }
    if (unsolved.empty())
      fail("no item is left: {}",
           attacked.empty() ? "each has a failed request" : "the attackers solve them all");

    const Contenders candidates =
        hardest(unsolved, data, candidates_, [](const Contender&) { return std::string(); });
    // A source may have no candidate, and the census should cover it all the same.
    Contenders reviewed = hardest(unsolved, data, census_, source_of);
    reviewed.insert(reviewed.end(), candidates.begin(), candidates.end());
    std::ranges::sort(reviewed);
    reviewed.erase(std::ranges::unique(reviewed).begin(), reviewed.end());
    judge_.review(reviewed, data, cluster, usage);

    Contenders chosen = hardest(kept_of(candidates), data, per_group_, group_of);
    const Contenders census = hardest(kept_of(reviewed), data, census_, source_of);
    const Json reasons = tally(reviewed, [](const Contender& contender) { return contender.reason; });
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
                      .judge = models_["judge"]["model"],
                      .summary = {{"format", summary_format},
                                  {"settings", settings()},
                                  {"steps", steps},
                                  {"reviews", reasons},
                                  {"groups", tally(chosen, group_of)},
                                  {"sources", tally(chosen, source_of)},
                                  {"failed_requests", usage.failed()},
                                  {"ranking", "Reelmark's own worst-case attacker percentile"},
                                  {"labels", "categories and verdicts are model-labelled, by " +
                                                 to_plain_text(models_["judge"]["model"])}}};
    // Named by its content, so that a later run never replaces an earlier set.
    Digest content = digest_of(to_text(set.summary));
    for (const Contender* contender : set.items) content = content.then(contender->item->id);
    const std::string folder = fmt::format("sets/{}-{:.8}", data.name, content.hex());
    write_hard_set(set, data.out / folder, data, cluster);
    if (!cluster.world.is_root()) return {};

    for (const auto& group : judge_.categories().items()) {
      if (const std::size_t count = set.summary["groups"].value(group.key(), 0U); count < per_group_)
        spdlog::warn("{}: the group {} has only {} of {} items", data.name, group.key(), count, per_group_);
    }
    Scores scores = scores_of(attacked, unsolved.size());
    scores.details = {{"set_folder", folder}, {"steps", steps}};
    usage.report(data, scores);
    return scores;
  }

 private:
  std::vector<const Item*> sound_items(const TaskData& data) const {
    std::vector<const Item*> items;
    for (const Item& item : pool_->items) {
      if (!data.failed(item.video)) items.push_back(&item);
    }
    return items;
  }

  static Scores scores_of(const std::vector<Contender>& attacked, std::size_t unsolved) {
    Scores scores{.metrics = {rate_metric("solved", attacked.size() - unsolved, attacked.size())}};
    for (std::size_t attack = 0; attack < Attacks::names().size(); ++attack) {
      const auto solved =
          std::ranges::count_if(attacked, [&](const Contender& each) -> bool { return each.solved[attack]; });
      scores.metrics.push_back(rate_metric(Attacks::names()[attack], solved, attacked.size()));
    }
    for (Metric& metric : scores.metrics) metric.higher_is_better = false;
    return scores;
  }

  std::vector<Setting> names_;
  Attacks attacks_;
  Judge judge_;
  std::size_t candidates_;
  std::size_t per_group_;
  std::size_t census_;
  std::uint64_t seed_;
  const QuestionSet* pool_ = nullptr;
  Json models_ = Json::object();
};

}  // namespace

TaskKind hard_set_task() {
  return {.name = "hard_set",
          .keys = {"attacker", "small_model", "judge", "rotations", "short_side", "candidates", "per_group",
                   "census", "categories"},
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<HardSetTask>(settings, seed);
          },
          .formats = {"benchcheck"}};
}

}  // namespace reelmark
