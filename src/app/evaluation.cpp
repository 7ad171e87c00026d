#include "app/evaluation.hpp"

#include <spdlog/spdlog.h>

#include "app/rows.hpp"
#include "app/shortcuts.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "core/threads.hpp"
#include "dist/messages.hpp"
#include "engine/bad_videos.hpp"
#include "engine/groups.hpp"

namespace reelmark::app {
namespace {

// One for each order of a row's frames, up to the first that fails.
using Outcomes = std::vector<Outcome>;

std::optional<Failure> why_unscorable(const PlannedRow& row) {
  if (row.state().failure) return row.state().failure;
  if (const std::optional<std::string> excess = row.state().excess_of_bad_videos())
    return Failure{.message = *excess};
  return std::nullopt;
}

// The orders of a shortcut audit must have scored the same videos, so they are reused together or not at all.
// A row that asks served models is never stored, so that a rerun asks again what has failed.
std::optional<Outcomes> stored_outcomes(const PlannedRow& row) {
  if (row.asks || why_unscorable(row)) return std::nullopt;
  Outcomes outcomes;
  for (const View::Order order : row.graph->orders()) {
    std::optional<Outcome> outcome = stored_outcome(row, order);
    if (!outcome) return std::nullopt;
    outcomes.push_back(std::move(*outcome));
  }
  return outcomes;
}

bool is_stored(const PlannedRow& row, const Outcome& outcome) {
  return !row.asks && !outcome.failure && !outcome.scores.is_partial;
}

// Collective within `cluster`, whose root gets the scores and stores them.
Outcomes score_row(const PlannedRow& row, const Cluster& cluster) {
  if (const std::optional<Failure> failure = why_unscorable(row)) return {{.failure = failure}};
  const Progress progress(row.graph->name());
  spdlog::debug("scoring {} with {}", row.graph->name(), to_text(row.state().options.settings()));
  Outcomes outcomes;
  for (const View::Order order : row.graph->orders()) {
    row.state().order = order;
    const Stopwatch clock;
    Outcome& outcome = outcomes.emplace_back();
    outcome.failure = attempt(cluster.world, [&] {
      if (row.evaluation.ranks != Evaluation::Ranks::root) {
        outcome.scores = row.task->score(*row.graph, cluster);
      } else if (cluster.world.is_root()) {
        outcome.scores = row.task->score(*row.graph, {.placement = cluster.placement});
      }
    });
    if (outcome.failure) {
      outcome.scores = {};
      break;
    }
    outcome.seconds = clock.seconds() + (order == View::Order::forward ? row.state().seconds : 0);
    if (cluster.world.is_root() && is_stored(row, outcome)) store_outcome(row, order, outcome);
  }
  if (std::ranges::all_of(outcomes, std::bind_front(is_stored, std::cref(row)))) add_saved("rows");
  return outcomes;
}

// Groups of ranks score some rows side by side, and then all ranks take each of the others in turn.
void score_rows(const Plan& plan, const std::vector<std::size_t>& due, const Cluster& cluster,
                std::map<std::size_t, Outcomes>& outcomes) {
  const auto is_for_group = [&](std::size_t i) {
    return plan.rows[i].evaluation.ranks == Evaluation::Ranks::group;
  };
  Progress progress("evaluating", "rows", due.size());
  std::vector<std::size_t> for_groups;
  std::ranges::copy_if(due, std::back_inserter(for_groups), is_for_group);
  if (!for_groups.empty()) {
    // A probe's work follows its videos times its classes.
    std::vector<std::optional<double>> costs;
    for (const std::size_t i : for_groups) {
      const Graph& graph = *plan.rows[i].graph;
      costs.emplace_back(graph.listed().all.size() *
                         std::max<std::size_t>(1, graph.dataset().classes.size()));
    }
    std::map<std::size_t, Outcomes> own;
    deal_to_groups(*plan.rows[0].state().workspace, costs, cluster, [&](std::size_t i, const Cluster& group) {
      progress.update(i);  // The other groups are about as far.
      Outcomes scored = score_row(plan.rows[for_groups[i]], group);
      if (group.world.is_root()) own[for_groups[i]] = std::move(scored);
    });
    for (auto& theirs : gather(cluster.world, own)) outcomes.merge(theirs);
    progress.update(for_groups.size());
  }
  for (const std::size_t i : due) {
    if (is_for_group(i)) continue;
    const PlannedRow& row = plan.rows[i];
    // A row that has trained must keep its videos. Any other can do without those that vanish while it is
    // scored.
    do {
      outcomes[i] = score_row(row, cluster);
    } while (outcomes[i].back().failure && !why_unscorable(row) && row.state().training_nodes.empty() &&
             drop_lost_videos(*row.graph, cluster.world));
    progress.advance();
  }
}

}  // namespace

std::vector<Row> evaluate(const Plan& plan, const Cluster& cluster, bool throws_losses) {
  std::map<std::size_t, Outcomes> outcomes;
  const std::vector<std::size_t> due = from_root(cluster.world, [&] {
    std::vector<std::size_t> missing;
    for (std::size_t i = 0; i < plan.rows.size(); ++i) {
      if (std::optional<Outcomes> stored = stored_outcomes(plan.rows[i])) {
        outcomes[i] = std::move(*stored);
      } else {
        missing.push_back(i);
      }
    }
    return missing;
  });
  spdlog::info("rows: {} cached, {} to evaluate", outcomes.size(), due.size());
  note_saved("rows", outcomes.size(), plan.rows.size());

  // Rows that train nothing are scored and stored first, since training may take days.
  std::vector<std::size_t> ready;
  std::vector<std::size_t> training;
  Graphs graphs;
  for (const std::size_t i : due) {
    const bool trains = !plan.rows[i].state().training_nodes.empty() && !why_unscorable(plan.rows[i]);
    (trains ? training : ready).push_back(i);
    if (trains) graphs.push_back(plan.rows[i].graph);
  }
  score_rows(plan, ready, cluster, outcomes);
  train_and_test(graphs, cluster);
  score_rows(plan, training, cluster, outcomes);
  if (!cluster.world.is_root()) return {};

  for (const auto& [i, own] : outcomes) {
    const std::optional<Failure>& failure = own.back().failure;
    if (throws_losses && failure && failure->kind == Failure::Kind::cache_loss)
      throw CacheLoss(failure->message);
  }
  std::vector<Row> rows;
  for (auto& [i, own] : outcomes) {
    std::vector<Row> orders;
    for (Outcome& outcome : own) orders.push_back(make_row(plan, plan.rows[i], std::move(outcome)));
    if (orders.size() > 1) add_shortcut_audit(plan.rows[i], orders[0], std::span(orders).subspan(1));
    rows.push_back(std::move(orders[0]));
  }
  return rows;
}

}  // namespace reelmark::app
