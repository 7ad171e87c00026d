#include "app/stages.hpp"
#include <set>
#include "app/evaluation.hpp"
#include "engine/memory.hpp"
#include "tasks/stages.hpp"

namespace reelmark {
namespace {

// Damage is kept with the arrays, so whether it is allowed is decided afresh in each run.
void note_failures(const TaskStage& stage, const StageReport& report, Demand& demand) {
  const FeatureIndex index(stage.cached.folder, stage.cached.array, FeatureIndex::Mode::read);
  for (std::size_t i = 0; i < stage.videos.size(); ++i) {
    const std::size_t video = stage.videos[i];
    if (report.failures.contains(i)) {
      demand.failures[video] = report.failures.at(i);
    } else if (const std::uint64_t frames = index.damaged_frames(stage.keys[i]);
               frames > 0 && demand.source->allow_damaged) {
      demand.source->damaged[video] = frames;
    } else if (frames > 0) {
      demand.failures[video] = cause_of_damage(frames);
    }
  }
}

}  // namespace

StageReport provide_stage(const TaskStage& stage, Demand& demand, const Group& world) {
  StageReport report = run_stage(stage.cached, stage.keys, world, stage.load);
  note_failures(stage, report, demand);
  return report;
}

void find_mismatches(Plan& plan) {
  for (const Unit& unit : plan.units) {
    Demand& demand = plan.demands[unit.demand];
    const TaskData data = without_features(plan, unit);
    if (data.lengths == nullptr) continue;
    for (const std::size_t video : data.without_failed(demand.videos)) {
      if (const auto cause = unit.task->mismatch(data, video)) demand.failures[video] = *cause;
    }
  }
}

void provide_stages(Plan& plan, const Cluster& cluster, Json& work) {
  const auto add = [&](const std::string& key, std::size_t count) {
    work[key] = work.value(key, std::size_t{0}) + count;
  };
  std::set<std::pair<std::size_t, std::filesystem::path>> counted_before;
  for (const Unit& unit : plan.units) {
    Demand& demand = plan.demands[unit.demand];
    if (!plan.fault_of(demand).empty()) continue;
    const TaskData data = without_features(plan, unit);
    for (const TaskStage& stage : unit.task->stages(data, cluster)) {
      StageReport report;
      advising_on_memory(unit.kind->memory_advice,
                         [&] { report = provide_stage(stage, demand, cluster.world); });
      add("videos_decoded", stage.decodes ? report.computed : 0);
      add("stages_computed", report.computed);
      add("stages_reused",
          counted_before.emplace(unit.demand, stage.cached.folder).second ? report.reused : 0);
    }
  }
}

}  // namespace reelmark
