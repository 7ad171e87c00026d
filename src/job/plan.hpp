#pragma once

#include <list>

#include "members.hpp"
#include "reelmark/job/run.hpp"
#include "reelmark/tasks/task.hpp"
#include "sources.hpp"

namespace reelmark {

// Some videos of a dataset, as one model sees them in one view.
struct Demand {
  Source* source = nullptr;
  const Member* member = nullptr;  // Null if the dataset holds features.
  std::string view_name;
  std::size_t extractor = 0;
  std::vector<std::size_t> videos;
};

// What gives one row of the results.
struct Unit {
  std::string evaluation;
  const TaskKind* kind = nullptr;
  std::shared_ptr<const Task> task;
  std::size_t demand = 0;
};

enum class Goal : std::uint8_t { evaluate, export_features };

// All that a job asks for, checked, and the same on every rank. Lists keep their elements in place.
struct Plan {
  Setting job;
  double max_failed = 0;
  double shard_seconds = 0;
  int ranks_per_training = 0;
  std::list<Source> sources;
  std::list<Member> members;
  std::vector<Extractor> extractors;
  std::vector<Demand> demands;
  std::vector<Unit> units;

  // Whether more of the dataset's videos are bad than the job allows.
  bool too_many_failed(const Source& source) const;
};

// Collective. Throws InputError.
Plan make_plan(const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster);

}  // namespace reelmark
