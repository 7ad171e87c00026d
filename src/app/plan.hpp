#pragma once

#include <list>

#include "app/members.hpp"
#include "data/audit.hpp"
#include "app/run.hpp"
#include "engine/survey.hpp"
#include "tasks/task.hpp"
#include "app/sources.hpp"

namespace reelmark {

// Some videos of a dataset, as one model sees them in one view.
struct Demand {
  Source* source = nullptr;
  const Member* member = nullptr;  // Null if the dataset holds features, or for a baseline.
  std::string baseline;
  std::string view_name;
  View view;
  Json recipe;  // All that decides what the model gives.
  std::vector<std::size_t> videos;

  bool pixels = false;  // A model's demand has this, or the next, or else the two after that.
  bool surveyed = false;
  std::optional<std::size_t> extractor;
  std::shared_ptr<const Tracking> tracking;
  std::shared_ptr<TrackedVideos> tracked;
  bool steps = false;
  std::map<std::size_t, std::string> failures;  // Of videos that a task could not use.

  bool failed(std::size_t video) const {
    return (opens_videos() && source->failures.contains(video)) || failures.contains(video);
  }
  bool opens_videos() const {
    return pixels || (baseline.empty() && (member == nullptr || member->endpoint == nullptr));
  }
  std::string model_name() const {
    if (member != nullptr) return member->network->name;
    return baseline.empty() ? "features" : baseline;
  }
};

// What gives one row of the results.
struct Unit {
  std::string evaluation;
  const TaskKind* kind = nullptr;
  std::shared_ptr<Task> task;
  std::size_t demand = 0;
  Json written;              // Its keys, as the job has them.
  std::size_t original = 0;  // The first unit that asks the same, under whatever evaluation.
  bool asks = false;
  Json leak;  // On the root: what its row says of scored videos that it also learns from, or null.
  // In a shortcut audit, the unit in order is followed by one for each alteration.
  std::optional<View::Order> order;
  std::optional<std::size_t> altered_demand;

  bool is_altered() const { return order.value_or(View::Order::forward) != View::Order::forward; }
};

enum class Goal : std::uint8_t { evaluate, export_features, check };

// All that a job asks for, checked, and the same on every rank. Lists keep their elements in place.
struct Plan {
  Setting job;
  Goal goal = Goal::evaluate;
  std::filesystem::path cache;
  std::filesystem::path out;
  double shard_seconds = 0;
  int ranks_per_training = 0;
  bool on_gpu = false;
  std::list<Source> sources;
  std::list<Member> members;
  std::map<std::string, std::shared_ptr<const Endpoint>> endpoints;  // By name.
  std::shared_ptr<RequestRunner> questioner;
  std::vector<Extractor> extractors;
  std::vector<Demand> demands;
  std::vector<Unit> units;
  Json skipped = Json::array();  // These two are as in results.json.
  Json globs = Json::object();
  std::map<const Source*, std::vector<VideoLength>> lengths;  // By video, for those that were surveyed.
  std::map<const Source*, std::vector<Finding>> findings;
  Names
      problems;  // For Goal::check: what would have been thrown. The rest of the plan is without its causes.

  std::map<std::size_t, std::string> faults;  // By extractor, for those that have failed alone.

  // Why a demand's model is of no use, if it is not.
  std::string fault_of(const Demand& demand) const;
};

// Collective. Throws InputError, but for Goal::check only if the job itself cannot be read.
Plan make_plan(const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster);

}  // namespace reelmark
