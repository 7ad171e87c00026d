#include "app/evaluation_keys.hpp"

#include "app/job_file.hpp"

namespace reelmark::app {
namespace {

Schema with_common_keys(const TaskKind& kind) {
  Schema schema = evaluation_schema();
  std::ranges::move(kind.schema(), std::back_inserter(schema));
  return schema;
}

}  // namespace

EvaluationOptions::EvaluationOptions(const Options& options, std::uint64_t job_seed) {
  options.declare({.key = "task",
                   .help = "What is measured.",
                   .values = "One of the tasks below",
                   .is_list = true,
                   .fallback_text = "Required"});
  options.declare({.key = "datasets",
                   .help = "The datasets that it runs on.",
                   .values = "A list of names",
                   .is_list = true,
                   .fallback_text = "All that suit the task"});
  options.declare(
      {.key = "models",
       .help = "The models that it runs on. One checkpoint of a glob is written as `model/checkpoint`.",
       .values = "A list of names",
       .is_list = true,
       .fallback_text = "All that suit the task"});
  const Setting* named = options.declare(
      {.key = "view",
       .help = "One of the job's `[views]`, which says how a video becomes the network's input.",
       .values = "A name, or a table of names by dataset",
       .fallback_text = "The task's or the model's own"});
  if (named != nullptr) view = *named;
  seed = read_seed(options.with_default("The job's"), job_seed);
  audits_shortcuts = options.flag("shortcuts", false,
                                  "Also scores the test videos as one frame, shuffled and reversed, which "
                                  "shows how much the score needs time.");
}

Schema evaluation_schema() {
  return Options::describe([](const Options& options) { static_cast<void>(EvaluationOptions(options, 0)); });
}

void check_evaluation(const Setting& evaluation) {
  evaluation.allow_keys(keys_for(evaluation, "task", task_kinds(), with_common_keys));
  const TaskKind& kind = evaluation.at("task").pick(task_kinds());
  for (const Setting& point : points_of(evaluation)) {
    if (EvaluationOptions(Options(point), 0).audits_shortcuts && !kind.can_audit)
      point.at("shortcuts").reject("the audit is for tasks that tell a video's class");
    kind.make(Options(point));
  }
}

std::vector<Setting> points_of(const Setting& evaluation) {
  return expand_sweep(evaluation, list_keys_of(with_common_keys(evaluation.at("task").pick(task_kinds()))));
}

}  // namespace reelmark::app
