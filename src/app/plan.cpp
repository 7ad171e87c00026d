#include "app/plan.hpp"

#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>

#include "app/datasets.hpp"
#include "app/evaluation_keys.hpp"
#include "app/job_entries.hpp"
#include "app/models.hpp"
#include "core/indices.hpp"
#include "dist/messages.hpp"
#include "engine/extractor.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark::app {
namespace {

// While one exists, each distinct warning is recorded once. Every model's row opens its task afresh, and
// would repeat the warnings about a dataset.
class DistinctWarnings {
 public:
  DistinctWarnings(Names& warnings, bool shows_them) {
    const auto sink = std::make_shared<spdlog::sinks::callback_sink_mt>(
        [this, &warnings, shows_them](const spdlog::details::log_msg& message) {
          const std::string text(message.payload.begin(), message.payload.end());
          const bool is_warning = message.level == spdlog::level::warn;
          if (is_warning && std::ranges::count(warnings, text) > 0) return;
          if (is_warning) warnings.push_back(text);
          if (!is_warning || shows_them) before_->log(message.level, text);
        });
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("planning", sink));
    spdlog::default_logger()->set_level(before_->level());
  }
  DistinctWarnings(const DistinctWarnings&) = delete;
  DistinctWarnings& operator=(const DistinctWarnings&) = delete;
  ~DistinctWarnings() { spdlog::set_default_logger(before_); }

 private:
  std::shared_ptr<spdlog::logger> before_ = spdlog::default_logger();
};

// A task that has been opened on a dataset, and not yet planned.
struct OpenTask {
  Options options;
  std::unique_ptr<Task> task;
  Evaluation evaluation;
};

class Planner : JobEntries {
 public:
  using JobEntries::JobEntries;

  void plan() {
    // All entries are checked, selected or not, and before anything slow.
    for (const Setting& model : section(job_, "models")) attempt([&] { check_model(model); });
    for (const Setting& dataset : section(job_, "datasets")) attempt([&] { check_dataset(dataset); });
    for (const Setting& view : section(job_, "views")) {
      attempt([&] {
        view.allow_keys(View::keys());
        View().apply(view);
      });
    }
    for (const Setting& evaluation : section(job_, "evaluations"))
      attempt([&] { check_evaluation(evaluation); });

    for (const Setting& evaluation : section(job_, "evaluations")) {
      if (selection_.has("evaluations", evaluation.name)) attempt([&] { plan_evaluation(evaluation); });
    }
    if (plan_.goal != Goal::evaluate && section(job_, "evaluations").empty()) plan_every_view();
    // A job array may have more parts than there are checkpoints.
    if (plan_.graphs.empty() && plan_.problems.empty() && run_.part == 0)
      attempt([&] { job_.reject(why_nothing_to_do()); });
    // A mistake in an evaluation must not hide one in a model.
    if (!plan_.problems.empty() && !section(job_, "models").empty()) models_for(Setting(), false);

    plan_.globs = selection_.globs();
    for (JobDataset& dataset : plan_.datasets) note_needed_videos(dataset);
  }

 private:
  void note_needed_videos(JobDataset& dataset) const {
    std::set<const VideoLists*> lists;
    for (const Graph* graph : plan_.graphs) {
      if (graph->state().dataset == &dataset && graph->state().uses_videos) lists.insert(&graph->listed());
    }
    std::set<std::size_t> needed(dataset.needed.begin(), dataset.needed.end());
    for (const VideoLists* each : lists) needed.insert(each->all.begin(), each->all.end());
    dataset.needed.assign(needed.begin(), needed.end());
  }

  std::string why_nothing_to_do() const {
    if (plan_.goal == Goal::evaluate && section(job_, "evaluations").empty())
      return "the job has no [evaluations]";
    if (section(job_, "datasets").empty()) return "the job has no [datasets]";
    if (plan_.goal == Goal::export_features && std::ranges::all_of(section(job_, "datasets"), holds_features))
      return "every dataset already holds features";
    return plan_.skipped.empty() ? "--only and --skip leave nothing to do" : skip_text(plan_.skipped[0]);
  }

  // Empty unless a dataset's or an evaluation's boxes are optional, and their file is not there.
  std::string lack_of_boxes(const Setting& entry) const {
    if (!optional_boxes_.contains(entry.key)) return "";
    const Setting& boxes = entry.at("boxes");
    if (std::filesystem::exists(boxes.path())) return "";
    return fmt::format("{} does not exist; put a detector's boxes there, or set {}", boxes.path().string(),
                       boxes.key);
  }

  // `view` is a name, or a table of names by dataset.
  const Setting* named_view(const std::optional<Setting>& given, const std::string& dataset) const {
    const Setting* view = given ? &*given : nullptr;
    if (view != nullptr && view->kind == Setting::Kind::table) {
      view->allow_keys(names_of(section(job_, "datasets")));
      view = view->find(dataset);
    }
    return view != nullptr ? &view->pick(section(job_, "views")) : nullptr;
  }

  Graph& begin_graph(Graph::State state) {
    state.workspace = &plan_.workspace;
    if (state.model != nullptr && !state.model->fault.empty()) {
      state.failure = Failure{.message = state.model->fault};
      state.uses_videos = true;
    }
    return plan_.begun.emplace_back(std::move(state));
  }

  void declare_export(Graph& graph, bool steps) const {
    if (run_.as_npy) npy_names(graph.dataset().videos);  // A clash is refused before any work.
    if (run_.window_step) {
      if (graph.state().opens_videos) return;
      need_windows(graph);
      window_stream(graph, *run_.window_step, [](std::size_t) { return 0.0; });  // Nothing asks for the cost.
      return;
    }
    graph.need_features(steps);
    if (run_.with_tokens)
      graph.state().exported_tokens =
          declare_tokens(graph, View::Order::forward, graph.network().last_layer()).folder();
  }

  void plan_export(const Setting& evaluation, const Setting& settings, const Setting* view, bool steps) {
    if (holds_features(settings)) return;
    on_dataset(settings, [&](JobDataset& dataset) {
      const VideoLists* videos = dataset.share({.all = indices_below(dataset.dataset.videos.size())});
      for (const JobModel* model : models_for(evaluation, false)) {
        Graph& begun =
            begin_graph({.dataset = &dataset, .model = model, .named_view = view, .videos = videos});
        const auto [graph, is_new] = exports_.try_emplace(export_path(begun), &begun);
        if (model->has_weights() && (is_new || steps)) declare_export(*graph->second, steps);
        if (is_new) plan_.graphs.push_back(&begun);
      }
    });
  }

  void plan_every_view() {
    const Setting everything;
    for (const auto& [dataset, name] : listed(everything, "datasets")) {
      for (const Setting& view : section(job_, "views")) plan_export(everything, *dataset, &view, false);
      if (section(job_, "views").empty()) plan_export(everything, *dataset, nullptr, false);
    }
  }

  // A model or a dataset that does not suit is an error if the evaluation names it, and is otherwise skipped.
  bool suits(const Setting& point, const Needs& needs, const JobDataset& dataset, const JobModel* model) {
    std::string cause;
    if (needs.videos && dataset.holds_features())
      cause = fmt::format("needs videos, and the dataset {} holds features", dataset.name);
    if (needs.why_unsuited && model != nullptr && model->has_weights())
      cause = needs.why_unsuited(model->network);
    if (needs.videos && !needs.heeds_layer && model != nullptr && !model->network.has_own_feature())
      cause = fmt::format("runs the whole network, and the model {} sets a layer or a pooling",
                          model->network.name);
    if (cause.empty()) return true;
    cause = (needs.subject.empty() ? point.at("task").text() : needs.subject) + ' ' + cause;
    if (const Setting* named = point.find(model != nullptr ? "models" : "datasets")) named->reject(cause);
    skip(point, dataset.name, model != nullptr ? model->network.name : "", cause);
    return false;
  }

  void plan_rows(const TaskKind& kind, const Setting& point, JobDataset& dataset) {
    const EvaluationOptions common(Options(point), job_options_.seed);
    const Setting* view = named_view(common.view, dataset.name);
    const auto open_task = [&] {
      const Options options(point, common.seed);
      OpenTask opened{.options = options, .task = kind.make(options)};
      opened.evaluation = opened.task->open(dataset.dataset);
      return opened;
    };
    std::optional<OpenTask> next = open_task();
    const Needs needs = next->task->needs();
    const bool takes_models = !dataset.holds_features() && needs.baseline.empty();

    for (const JobModel* model :
         takes_models ? models_for(point, needs.served) : std::vector<const JobModel*>{nullptr}) {
      attempt([&] {
        if (!suits(point, needs, dataset, model)) return;
        auto [options, task, evaluation] = next ? *std::exchange(next, std::nullopt) : open_task();
        Graph::State state{.dataset = &dataset,
                           .model = model,
                           .baseline = needs.baseline,
                           .named_view = dataset.holds_features() ? nullptr : view,
                           .videos = dataset.share(std::exchange(evaluation.videos, {})),
                           .options = options};
        if (common.audits_shortcuts) {
          if (dataset.holds_features())
            point.at("shortcuts")
                .reject(
                    fmt::format("the audit needs videos, and the dataset {} holds features", dataset.name));
          state.orders = {View::Order::forward, View::Order::single, View::Order::shuffled,
                          View::Order::reversed};
        }
        Graph& graph = begin_graph(std::move(state));
        if (!graph.state().failure) task->plan(graph);
        // A sweep may repeat a row, as one over views does on a feature file.
        if (!planned_.emplace(graph.name(), graph.state().named_view, kind.name + to_text(options.settings()))
                 .second)
          return;
        plan_.graphs.push_back(&graph);
        plan_.rows.push_back({.kind = &kind,
                              .task = std::move(task),
                              .evaluation = std::move(evaluation),
                              .graph = &graph,
                              .asks = needs.asks});
      });
    }
  }

  static std::string why_other_format(const TaskKind& kind, const Setting& dataset) {
    const DatasetFormat& format = dataset.at("format").pick(all_dataset_formats());
    if (kind.formats.empty() ? format.gives_labels : std::ranges::count(kind.formats, format.name) > 0)
      return "";
    return fmt::format("{} takes {}, and the dataset {} has the format {}", kind.name,
                       kind.formats.empty() ? "videos with labels"
                                            : fmt::format("the format {}", fmt::join(kind.formats, " or ")),
                       dataset.name, format.name);
  }

  // An evaluation that names no dataset takes those of its task's formats.
  std::vector<const Setting*> datasets_for(const Setting& evaluation, const TaskKind& kind) {
    std::vector<const Setting*> taken;
    std::string first_cause;
    for (const auto& [dataset, name] : listed(evaluation, "datasets")) {
      const std::string cause = why_other_format(kind, *dataset);
      if (cause.empty()) {
        taken.push_back(dataset);
        continue;
      }
      if (const Setting* named = evaluation.find("datasets")) named->reject(cause);
      if (first_cause.empty()) first_cause = cause;
    }
    if (taken.empty() && !first_cause.empty()) skip(evaluation, "", "", first_cause);
    return taken;
  }

  void plan_evaluation(const Setting& evaluation) {
    const TaskKind& kind = evaluation.at("task").pick(task_kinds());
    const bool exports = plan_.goal == Goal::export_features;
    for (const Setting* settings : datasets_for(evaluation, kind)) {
      std::string lack = lack_of_boxes(evaluation);
      if (lack.empty()) lack = lack_of_boxes(*settings);
      if (!lack.empty()) {
        skip(evaluation, settings->name, "", lack);
        continue;
      }
      for (const Setting& point : points_of(evaluation)) {
        const Needs needs = exports ? kind.make(Options(point))->needs() : Needs();
        if (exports && kind.formats.empty()) {
          plan_export(point, *settings, named_view(EvaluationOptions(Options(point), 0).view, settings->name),
                      needs.steps);
        } else if (!needs.asks) {
          on_dataset(*settings, [&](JobDataset& dataset) { plan_rows(kind, point, dataset); });
        }
      }
    }
  }

  std::set<std::string> optional_boxes_ = unwrap_optional_boxes(plan_.job);
  std::set<std::tuple<std::string, const Setting*, std::string>> planned_;
  std::map<std::filesystem::path, Graph*> exports_;
};

// Ranks read the job and the lists for themselves, and a shared file system may show them different versions.
void require_same_plan(const Plan& plan, const Group& world) {
  Digest digest = digest_of(to_text(plan.job.to_json())).then(to_text(plan.skipped));
  for (const JobDataset& each : plan.datasets) {
    for (const Video& video : each.dataset.videos)
      digest = digest.then(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
  }
  const auto [roots_digest, roots_decoder] = broadcast(world, std::pair(digest, decoder_version()));
  if (roots_digest != digest) fail<InputError>("rank {} read another job or list than rank 0", world.rank());
  // Its version is in the cache's keys, and ranks store each other's results.
  if (roots_decoder != decoder_version())
    fail<InputError>("rank {} has FFmpeg {}, and rank 0 has {}", world.rank(), decoder_version(),
                     roots_decoder);
}

}  // namespace

std::filesystem::path export_path(const Graph& graph) {
  const Graph::State& state = graph.state();
  const std::string view = state.named_view != nullptr ? "." + state.named_view->name : "";
  const char* extension = state.workspace->export_format == ExportFormat::hdf5 ? ".h5" : "";
  return graph.out() / "features" / state.model_name() / (state.dataset->name + view + extension);
}

void make_plan(Plan& plan, const RunOptions& options, Goal goal, IdentityMemo& memo, const Cluster& cluster) {
  plan.job = load_job(options.job, options.models, options.overrides);
  plan.goal = goal;
  const JobOptions job{Options(plan.job)};
  if (job.compare_with) plan.published = read_published(*job.compare_with, names_of(task_kinds()));
  plan.workspace = {.cache = options.cache,
                    .out = options.out,
                    .shard_seconds = job.shard_seconds,
                    .ranks_per_training = job.ranks_per_training,
                    .on_gpu = !cluster.placement.gpus.empty(),
                    .export_format = options.as_npy ? ExportFormat::npy : ExportFormat::hdf5,
                    .requests = std::make_shared<RequestRunner>(options.cache)};
  plan.workspace.open_endpoint = [&plan](const Setting& name) -> const Endpoint& {
    const Setting& model = name.pick(section(plan.job, "models"));
    if (!is_served(model)) name.reject(fmt::format("the model {} has no endpoint", model.name));
    return open_endpoint(plan, model);
  };

  const DistinctWarnings distinct(plan.warnings, goal != Goal::check);
  Planner(plan, options, memo, cluster).plan();
  require_same_plan(plan, cluster.world);
}

}  // namespace reelmark::app
