#pragma once

#include "app/plan.hpp"
#include "engine/stage.hpp"

namespace reelmark {

// Collective. The videos that fail in it fail for the demand.
StageReport provide_stage(const TaskStage& stage, Demand& demand, const Group& world);

// Once the videos' lengths are known. Those that do not fit a task's annotations fail for its demand.
void find_mismatches(Plan& plan);

// Collective. Runs the stages of the units' tasks and adds to `work`.
void provide_stages(Plan& plan, const Cluster& cluster, Json& work);

}  // namespace reelmark
