#pragma once

#include <list>

#include "app/job_file.hpp"
#include "data/audit.hpp"
#include "engine/engine.hpp"
#include "reelmark/app/run.hpp"
#include "reelmark/tasks/task.hpp"
#include "report/published.hpp"
#include "report/results/skipped.hpp"
#include "store/identity.hpp"

namespace reelmark::app {

// What gives one row of the results.
struct PlannedRow {
  const TaskKind* kind = nullptr;
  std::unique_ptr<Task> task;
  Evaluation evaluation;  // Without its videos, which the graph has.
  Graph* graph = nullptr;
  bool asks = false;
  std::optional<Row::Leak> leak;  // On the root.

  Graph::State& state() const { return graph->state(); }
  const std::string& evaluation_name() const { return state().options.table().name; }
};

enum class Goal : std::uint8_t { evaluate, export_features, check };

// All that a job asks for, checked, and the same on every rank. Its parts point to each other.
struct Plan {
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  Setting job;
  Goal goal = Goal::evaluate;
  std::optional<Published> published;
  Workspace workspace;
  std::list<JobDataset> datasets;
  std::list<JobModel> models;
  std::map<std::string, Endpoint> endpoints;
  // Every graph that was begun, since a row may share a node with one that was dropped.
  std::list<Graph> begun;
  Graphs graphs;  // Those of the rows, and those that only export features.
  std::vector<PlannedRow> rows;

  std::vector<Skipped> skipped;
  Json globs = Json::object();  // As in results.json.
  std::map<const JobDataset*, std::vector<Finding>> findings;
  // For Goal::check: the errors that a run would have thrown, and its warnings. The plan lacks what failed.
  Names problems;
  Names warnings;
};

// Collective. Throws InputError, but for Goal::check only if the job itself cannot be read.
void make_plan(Plan& plan, const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster);

// Where `reelmark extract` writes a graph's features.
std::filesystem::path export_path(const Graph& graph);

}  // namespace reelmark::app
