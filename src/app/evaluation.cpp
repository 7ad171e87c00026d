#include "app/evaluation.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "app/bad_videos.hpp"
#include "app/feature_reader.hpp"
#include "app/identities.hpp"
#include "app/lost_videos.hpp"
#include "store/feature_file.hpp"
#include "store/rows.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/faults.hpp"
#include "core/indices.hpp"
#include "tasks/tracks/tracking.hpp"
#include "app/rows.hpp"
#include "app/shortcuts.hpp"

namespace reelmark {
namespace {

// A row of a feature file is known by its values, in whichever file it stands. They are read at first use.
std::function<Digest(std::size_t)> row_identities(const Dataset& dataset) {
  return [&dataset, digests = std::vector<Digest>()](std::size_t video) mutable {
    if (digests.empty()) {
      const std::vector<std::size_t> rows = indices_below(dataset.videos.size());
      const Matrix features = read_mean_features(dataset.source, rows);
      for (const std::size_t row : rows) digests.push_back(digest_of(bytes_of(features.row(row))));
    }
    return digests[video];
  };
}

TaskData data_for(const Plan& plan, const Unit& unit, FeatureReader& reader, LostVideos& lost) {
  TaskData data = without_features(plan, unit);
  data.note_bad = std::bind_front(&LostVideos::note, &lost, unit.demand);
  data.features = [&](const std::vector<std::size_t>& videos) {
    const std::shared_ptr<const Steps> means = reader.read(unit, false, videos);
    return std::shared_ptr<const Matrix>(means, &means->values);
  };
  data.steps = [&](const std::vector<std::size_t>& videos) { return reader.read(unit, true, videos); };
  return data;
}

enum class Part : std::uint8_t { learning, scoring };

// Collective within `cluster`, on whose root it returns the scores or the error.
Json run_unit(const Plan& plan, const Unit& unit, Part part, const TaskData& data, const Cluster& cluster) {
  const Demand& demand = plan.demands[unit.demand];
  if (const std::string fault = plan.fault_of(demand); !fault.empty()) return {{"error", fault}};
  if (const std::optional<std::string> excess = excess_of_bad_videos(demand)) return {{"error", *excess}};
  const Stopwatch clock;
  Scores scores;
  try {
    cluster.world.together([&] {
      stop_if_requested();
      if (part == Part::learning) return unit.task->learn(data, cluster);
      scores = unit.task->run(data, cluster);
    });
  } catch (const InputError& error) {
    return {{"error", error.what()}, {"bad_input", true}};
  } catch (const CacheLoss& error) {
    return {{"error", error.what()}, {"lost", true}};
  } catch (const std::runtime_error& error) {
    return {{"error", error.what()}};
  }
  return {{"metrics", to_json(scores.metrics)},
          {"chosen", std::move(scores.chosen)},
          {"outcomes", std::move(scores.outcomes)},
          {"details", std::move(scores.details)},
          {"seconds", clock.seconds()}};
}

// The outcomes that the cache has, by unit, unless the files that they name are not in the output folder.
std::map<std::size_t, Json> finished_before(const Plan& plan, std::span<const std::size_t> units) {
  std::map<std::size_t, Json> outcomes;
  for (const std::size_t i : units) {
    const Demand& demand = plan.demands[plan.units[i].demand];
    if (plan.units[i].asks || excess_of_bad_videos(demand) || !plan.fault_of(demand).empty()) continue;
    std::optional<Json> outcome = stored_row(plan.cache, row_key(plan, plan.units[i]));
    const auto is_there = [&](const char* file) {
      return exists(plan.out / outcome->at("details").value(file, ""));
    };
    if (!outcome || !is_there("weights_file") || !is_there("episode_file") || !is_there("submission_file"))
      continue;
    (outcomes[i] = std::move(*outcome))["reused"] = true;
  }
  return outcomes;
}

// Groups train side by side, and then all ranks share each of the other units.
class Evaluator {
 public:
  Evaluator(const Plan& plan, std::vector<std::size_t> due, LostVideos& lost, const Cluster& cluster)
      : plan_(plan), due_(std::move(due)), lost_(lost), cluster_(cluster), reader_(plan) {
    std::map<std::pair<std::size_t, std::string>, std::size_t> by_lesson;
    for (const std::size_t i : due_) {
      const Json training_key = plan.units[i].task->training_key();
      if (!training_key.is_null())
        learners_[i] = by_lesson.try_emplace({plan.units[i].demand, to_text(training_key)}, i).first->second;
    }
  }

  // Returns pairs of unit and outcome, for those of which this rank was the root.
  Json run() {
    warn_if_gpus_idle();
    std::map<std::size_t, Json> failed_lessons;
    for (const std::string& part : cluster_.world.all_gather_bytes(to_text(train_in_groups()))) {
      for (const Json& entry : Json::parse(part)) failed_lessons[entry[0]] = entry[1];
    }
    for (const std::size_t i : due_) {
      if (plan_.units[i].kind->trains) continue;
      const auto failure =
          learners_.contains(i) ? failed_lessons.find(learners_.at(i)) : failed_lessons.end();
      keep(i,
           failure != failed_lessons.end() ? failure->second
                                           : outcome_of(plan_.units[i], Part::scoring, cluster_),
           cluster_.world);
    }
    return std::move(outcomes_);
  }

 private:
  Json outcome_of(const Unit& unit, Part part, const Cluster& cluster) {
    return run_unit(plan_, unit, part, data_for(plan_, unit, reader_, lost_), cluster);
  }

  void warn_if_gpus_idle() const {
    const std::size_t gpus = cluster_.placement.gpus.size();
    const auto trains = [&](std::size_t i) { return plan_.units[i].kind->trains || learners_.contains(i); };
    if (gpus < 2 || std::ranges::none_of(due_, trains)) return;
    spdlog::warn(
        "training uses only one of this rank's {} GPUs; to use them all, start one rank for each GPU, as "
        "with mpirun -n {} --bind-to none",
        gpus, gpus * cluster_.world.size());
  }

  // Returns the lessons that failed.
  Json train_in_groups() {
    const Group& world = cluster_.world;
    const int groups = (world.size() - 1) / plan_.ranks_per_training + 1;
    const int own_group = world.rank() * groups / world.size();
    const Cluster team{.world = world.split(own_group), .placement = cluster_.placement};
    Json failures = Json::array();
    // Units that ask the same take turns, so that the second finds it cached.
    std::map<std::size_t, int> trainings;
    for (const std::size_t i : due_) {
      const Unit& unit = plan_.units[i];
      const bool learns = learners_.contains(i) && learners_.at(i) == i;
      if (!learns && !unit.kind->trains) continue;
      if (trainings.try_emplace(unit.original, trainings.size()).first->second % groups != own_group)
        continue;
      team.world.together([&] {
        Json outcome = outcome_of(unit, learns ? Part::learning : Part::scoring, team);
        if (!learns) return keep(i, std::move(outcome), team.world);
        if (team.world.is_root() && outcome.contains("error")) failures.push_back({i, std::move(outcome)});
      });
    }
    return failures;
  }

  void keep(std::size_t unit, Json outcome, const Group& group) {
    if (!group.is_root()) return;
    // The replies are cached instead, so that a rerun asks again what has failed.
    if (!outcome.contains("error") && !plan_.units[unit].asks)
      store_row(plan_.cache, row_key(plan_, plan_.units[unit]), outcome);
    outcomes_.push_back({unit, std::move(outcome)});
  }

  const Plan& plan_;
  std::vector<std::size_t> due_;
  LostVideos& lost_;
  const Cluster& cluster_;
  FeatureReader reader_;
  std::map<std::size_t, std::size_t>
      learners_;  // For a unit that must learn, the first that learns the same.
  Json outcomes_ = Json::array();
};

// Collective. The outcomes of some units, on the root.
std::map<std::size_t, Json> outcomes_of_units(const Plan& plan, std::vector<std::size_t> units,
                                              LostVideos& lost, const Cluster& cluster) {
  const Group& world = cluster.world;
  std::map<std::size_t, Json> outcomes =
      world.is_root() ? finished_before(plan, units) : std::map<std::size_t, Json>();
  std::erase_if(units, [&](std::size_t unit) { return outcomes.contains(unit); });
  const auto due = values_from<std::size_t>(world.broadcast_bytes(std::string(bytes_of(units))));
  spdlog::info("rows: {} cached, {} to evaluate", outcomes.size(), due.size());
  for (const std::string& part : world.gather_bytes(to_text(Evaluator(plan, due, lost, cluster).run()))) {
    for (Json& entry : Json::parse(part)) outcomes[entry[0]] = std::move(entry[1]);
  }
  return outcomes;
}

}  // namespace

TaskData without_features(const Plan& plan, const Unit& unit) {
  const Demand& demand = plan.demands[unit.demand];
  const Source& source = *demand.source;
  TaskData data{.dataset = &source.dataset,
                .failed = std::bind_front(&Demand::failed, &demand),
                .max_failed = source.max_failed,
                .tracked = demand.tracked.get(),
                .endpoint = demand.member != nullptr ? demand.member->endpoint : nullptr,
                .questioner = plan.questioner.get(),
                .allows_damage = source.allow_damaged,
                .order = unit.order,
                .identity = [&source, timing = timing_of(plan, unit)](
                                std::size_t video) { return source.key(video, timing); },
                .name = fmt::format("{}/{}/{}", unit.evaluation, demand.model_name(), source.name),
                .recipe = demand.recipe,
                .cache = plan.cache,
                .out = plan.out,
                .save_seconds = plan.shard_seconds};
  if (source.holds_features) {
    data.identity = row_identities(source.dataset);
    data.recipe = {{"file", source.identities[0].hex()}};
  }
  if (demand.pixels) {
    if (demand.member != nullptr) data.network = demand.member->network.get();
    data.view = demand.view;
    data.source = std::bind_front(&Source::video_source, &source);
    if (demand.surveyed && plan.lengths.contains(&source)) data.lengths = &plan.lengths.at(&source);
  }
  return data;
}

std::vector<Result> evaluate(Plan& plan, const Cluster& cluster, bool throws_losses) {
  std::vector<Result> results(cluster.world.is_root() ? plan.units.size() : 0);
  LostVideos lost(plan);
  for (std::vector<std::size_t> units = indices_below(plan.units.size()); !units.empty();) {
    std::vector<std::size_t> failed;
    // A row is made before more videos are found bad, so that it counts those that it was scored on.
    for (auto& [unit, outcome] : outcomes_of_units(plan, units, lost, cluster)) {
      if (throws_losses && outcome.contains("lost")) throw CacheLoss(to_plain_text(outcome["error"]));
      if (outcome.contains("error")) failed.push_back(unit);
      results[unit] = make_result(plan, plan.units[unit], std::exchange(outcome, {}));
    }
    units = lost.settle(failed, cluster.world);
  }
  fold_shortcuts(plan, results);
  return results;
}

}  // namespace reelmark
