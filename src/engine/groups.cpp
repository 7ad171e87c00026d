#include "engine/groups.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/faults.hpp"
#include "core/progress.hpp"
#include "core/threads.hpp"
#include "dist/messages.hpp"
#include "engine/bad_videos.hpp"
#include "engine/schedule.hpp"
#include "reelmark/core/error.hpp"
#include "train/loop.hpp"

namespace reelmark::engine {
namespace {

struct SharedTraining {
  TrainingJob training;
  std::vector<Graph*> graphs;  // The first has described it.
};

struct TrainingOutcome {
  std::optional<Failure> failure;
  double seconds = 0;
};

std::vector<SharedTraining> distinct_trainings(const std::vector<std::pair<Graph*, TrainNode>>& due,
                                               const Group& world) {
  std::vector<SharedTraining> distinct;
  for (const auto& [graph, describe] : due) {
    Graph::State& state = graph->state();
    TrainingJob training;
    state.failure = attempt(world, [&] {
      if (const std::optional<std::string> excess = state.excess_of_bad_videos())
        throw std::runtime_error(*excess);
      training = describe();
    });
    if (state.failure) continue;
    auto same = std::ranges::find(distinct, training.folder,
                                  [](const SharedTraining& each) { return each.training.folder; });
    if (same == distinct.end()) same = distinct.insert(same, {.training = std::move(training)});
    same->graphs.push_back(graph);
  }
  return distinct;
}

// Collective. A finished training costs nothing, and one whose task counts no operations has no known cost.
std::vector<std::optional<double>> costs_of(const std::vector<SharedTraining>& trainings,
                                            const Group& world) {
  return from_root(world, [&] {
    std::vector<std::optional<double>> costs;
    for (const auto& [training, graphs] : trainings) {
      std::optional<double>& cost = costs.emplace_back();
      if (training.cost && training.cost->flops > 0) cost = training.cost->flops;
      if (std::error_code ignored; exists(trained_file(training.folder), ignored)) cost = 0;
    }
    return costs;
  });
}

}  // namespace

std::optional<Failure> attempt(const Group& group, const std::function<void()>& work) {
  try {
    group.together([&] {
      stop_if_requested();
      work();
    });
    return std::nullopt;
  } catch (const InputError& error) {
    return Failure{.message = error.what(), .kind = Failure::Kind::bad_input};
  } catch (const CacheLoss& error) {
    return Failure{.message = error.what(), .kind = Failure::Kind::cache_loss};
  } catch (const std::runtime_error& error) {
    return Failure{.message = error.what()};
  }
}

void deal_to_groups(Workspace& workspace, std::span<const std::optional<double>> costs,
                    const Cluster& cluster, const std::function<void(std::size_t, const Cluster&)>& work) {
  if (costs.empty()) return;
  const Group& world = cluster.world;
  if (const std::size_t gpus = cluster.placement.gpus.size();
      gpus > 1 && !std::exchange(workspace.has_warned_of_idle_gpus, true))
    spdlog::warn(
        "training uses only one of this rank's {} GPUs; to use them all, start one rank for each GPU, as "
        "with mpirun -n {} --bind-to none",
        gpus, gpus * world.size());

  const GroupSchedule schedule = schedule_by_cost(costs, world.size(), workspace.ranks_per_training);
  if (world.size() > workspace.ranks_per_training)
    spdlog::info("{} on groups of {} ranks", counted(costs.size(), "training"),
                 fmt::join(std::set(schedule.sizes.rbegin(), schedule.sizes.rend()), " and "));
  const std::size_t own = schedule.group_of_rank(world.rank());
  // The group is kept, because making its NCCL communicator takes seconds.
  if (!workspace.training_groups.contains(schedule.sizes))
    workspace.training_groups.emplace(schedule.sizes, world.split(static_cast<int>(own)));
  const Cluster group{.world = workspace.training_groups.at(schedule.sizes), .placement = cluster.placement};
  std::optional<GroupLog> own_log;
  if (group.world.is_root()) own_log.emplace();
  for (std::size_t i = 0; i < costs.size(); ++i) {
    if (schedule.groups[i] == own) group.world.together([&] { work(i, group); });
  }
}

void run_trainings(std::vector<std::pair<Graph*, TrainNode>> due, const Cluster& cluster) {
  while (!due.empty()) {
    const std::vector<SharedTraining> trainings = distinct_trainings(due, cluster.world);
    std::map<std::size_t, TrainingOutcome> own;
    std::optional<Progress> progress;
    if (trainings.size() > 1) progress.emplace("training", "networks", trainings.size());
    deal_to_groups(*due[0].first->state().workspace, costs_of(trainings, cluster.world), cluster,
                   [&](std::size_t i, const Cluster& group) {
                     if (progress) progress->update(i);
                     const Stopwatch clock;
                     const TrainingJob& training = trainings[i].training;
                     const std::optional<Failure> failure = attempt(group.world, [&] {
                       if (!is_trained(training.folder, group.world)) training.run(group);
                     });
                     if (group.world.is_root()) own[i] = {.failure = failure, .seconds = clock.seconds()};
                   });

    std::set<const Graph*> again;
    for (const auto& theirs : all_gather(cluster.world, own)) {
      for (const auto& [i, outcome] : theirs) {
        const std::vector<Graph*>& graphs = trainings[i].graphs;
        graphs[0]->state().seconds += outcome.seconds;
        for (Graph* graph : graphs) graph->state().failure = outcome.failure;
        if (outcome.failure && drop_lost_videos(*graphs[0], cluster.world))
          again.insert(graphs.begin(), graphs.end());
      }
    }
    std::erase_if(due, [&](const auto& each) { return !again.contains(each.first); });
  }
}

}  // namespace reelmark::engine
