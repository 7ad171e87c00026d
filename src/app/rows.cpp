#include "app/rows.hpp"

#include "core/bytes.hpp"
#include "data/groups.hpp"
#include "models/model.hpp"
#include "store/rows.hpp"

namespace reelmark::app {
namespace {

// Raise this whenever a change to a task changes its scores or outcomes.
constexpr int scoring_version = 3;

// Which videos, with which content, labels and splits. Paths and ids play no part.
Digest data_digest(const Graph& graph) {
  const Graph::State& state = graph.state();
  Digest digest = graph.dataset().annotations ? graph.dataset().annotations->content : Digest{};
  for (const std::size_t index : graph.without_failed(graph.listed().all)) {
    const Video& video = graph.dataset().videos[index];
    if (state.uses_videos)
      digest =
          digest.then(state.video_key ? state.video_key(index) : state.dataset->identities[index].content);
    digest = digest.then(fmt::format("{} {}", video.label, name_of(video.split)));
    for (const Action& action : video.actions) digest = digest.then(std::to_string(action.label));
  }
  return digest;
}

// Which ids, with which classes and splits, whatever they hold. Rows that agree in it were asked the same.
Digest list_digest(const Graph& graph) {
  const Dataset& dataset = graph.dataset();
  Digest digest = digest_of(to_text(dataset.classes));
  if (dataset.annotations) digest = digest.then(dataset.annotations->content);
  for (const std::size_t index : graph.without_failed(graph.listed().all)) {
    const Video& video = dataset.videos[index];
    digest = digest.then(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
    for (const auto& [label, when] : video.actions)
      digest = digest.then(fmt::format("{} {} {}", label, when.start, when.end));
  }
  return digest;
}

// A baseline is known by its name and its files.
Digest weights_digest(const Graph::State& state) {
  if (state.model != nullptr) return state.model->weights;
  return state.baseline.empty() ? state.dataset->identities[0].content : state.inputs.then(state.baseline);
}

// Stands for all that decides an outcome. It has the names and the keys as written, since a row mentions
// them.
Digest row_key(const PlannedRow& row, View::Order order) {
  const Graph& graph = *row.graph;
  const Graph::State& state = graph.state();
  const Dataset& dataset = graph.dataset();
  Json written = state.options.table().to_json();
  for (const char* key : {"models", "datasets"}) written.erase(key);
  return digest_of(
             to_text(Json::array({scoring_version, reelmark_version(), row.evaluation_name(), written,
                                  state.options.settings(), state.model != nullptr ? state.model_name() : "",
                                  state.recipe, graph.on_gpu(), dataset.benchmark, dataset.fold})))
      .then(data_digest(graph))
      .then(list_digest(graph))
      .then(bytes_of(group_numbers(dataset, graph.listed().all)))
      .then(order != View::Order::forward ? state.inputs.then(std::to_string(static_cast<int>(order)))
                                          : state.inputs);
}

// Says which of the scored videos are clips of one recording, since those change together between models.
Json with_groups(Json outcomes, const Graph& graph) {
  if (!outcomes.contains("ids")) return outcomes;
  std::unordered_map<std::string_view, std::size_t> places;
  for (const std::size_t video : graph.listed().all) places.emplace(graph.dataset().videos[video].id, video);
  Videos scored;
  for (const Json& id : outcomes["ids"]) {
    const auto found = places.find(id.get_ref<const std::string&>());
    if (found == places.end()) return outcomes;  // The ids are those of questions.
    scored.push_back(found->second);
  }
  const std::vector<int> groups = group_numbers(graph.dataset(), scored);
  if (!groups.empty() && std::cmp_less(std::ranges::max(groups) + 1, groups.size()))
    outcomes["groups"] = groups;
  return outcomes;
}

void describe_model(const Graph& graph, Row& row) {
  const JobModel* model = graph.state().model;
  if (model == nullptr) return;
  row.step = model->step;
  if (model->endpoint != nullptr) {
    row.architecture = "served";
    row.served = model->identity;
  }
  if (!model->has_weights()) return;
  row.architecture = model->identity["architecture"];
  row.view = graph.view().to_json();
  row.precision = model->network.precision;
  if (!model->network.has_own_feature()) row.details["feature"] = feature_of(model->network);
  row.assumed = model->network.model->assumptions(graph.view());
}

void describe_dataset(const Plan& plan, const PlannedRow& planned, Row& row) {
  const JobDataset& source = *planned.state().dataset;
  if (const auto& split = source.published; split && planned.evaluation.in_episodes)
    row.published_split = {.name = split->name, .exact = split->exact, .note = split->note};
  if (source.dataset.benchmark.empty()) return;
  const auto is_note = [](const Finding& finding) { return finding.severity == Finding::Severity::note; };
  row.benchmark = {.name = source.dataset.benchmark,
                   .fold = source.dataset.fold,
                   .as_published = std::ranges::all_of(plan.findings.at(&source), is_note)};
}

}  // namespace

void store_outcome(const PlannedRow& row, View::Order order, const Outcome& outcome) {
  const Scores& scores = outcome.scores;
  Json stored = {{"metrics", to_json(scores.metrics)},
                 {"chosen", scores.chosen},
                 {"outcomes", scores.outcomes},
                 {"details", scores.details},
                 {"seconds", outcome.seconds}};
  if (!scores.counts.is_null()) stored["counts"] = scores.counts;
  store_row(row.graph->cache(), row_key(row, order), stored);
}

std::optional<Outcome> stored_outcome(const PlannedRow& row, View::Order order) {
  std::optional<Json> stored = stored_row(row.graph->cache(), row_key(row, order));
  if (!stored) return std::nullopt;
  for (const char* file : {"weights_file", "episode_file", "submission_file"}) {
    if (!exists(row.graph->out() / stored->at("details").value(file, ""))) return std::nullopt;
  }
  return Outcome{.scores = {.metrics = metrics_from_json(stored->at("metrics")),
                            .chosen = stored->at("chosen"),
                            .outcomes = std::move(stored->at("outcomes")),
                            .details = stored->at("details"),
                            .counts = stored->value("counts", Json())},
                 .seconds = stored->at("seconds"),
                 .is_reused = true};
}

Row make_row(const Plan& plan, const PlannedRow& planned, Outcome outcome) {
  const Graph& graph = *planned.graph;
  const Graph::State& state = graph.state();
  Scores& scores = outcome.scores;
  if (scores.counts.is_null())
    scores.counts = planned.evaluation.counts ? planned.evaluation.counts(graph) : count_videos(graph);
  const bool is_partial =
      scores.is_partial ||
      std::ranges::any_of(graph.listed().all, std::bind_front(&Graph::has_failed, &graph));

  Row row{.evaluation = planned.evaluation_name(),
          .task = planned.kind->name,
          .model = state.model_name(),
          .dataset = state.dataset->name,
          .status = is_partial ? Row::Status::partial : Row::Status::ok,
          .settings = state.options.settings(),
          .chosen = std::move(scores.chosen),
          .primary_metric = planned.evaluation.primary_metric,
          .metrics = std::move(scores.metrics),
          .counts = std::move(scores.counts),
          .seconds = outcome.seconds,
          .leak = planned.leak,
          .reused = outcome.is_reused,
          .details = std::move(scores.details),
          .outcomes = with_groups(std::move(scores.outcomes), graph)};
  describe_model(graph, row);
  describe_dataset(plan, planned, row);
  row.hashes = {.weights = weights_digest(state).hex(),
                .data = data_digest(graph).hex(),
                .protocol = digest_of(to_text(Json::array({row.task, row.settings, row.view}))).hex(),
                .list = list_digest(graph).hex()};
  if (state.named_view != nullptr) row.view["name"] = state.named_view->name;
  if (outcome.failure) {
    row.status = Row::Status::failed;
    row.error = with_memory_advice(outcome.failure->message, planned.kind->memory_advice);
    row.bad_input = outcome.failure->kind == Failure::Kind::bad_input;
    row.counts["scored"] = 0;
  }
  return row;
}

}  // namespace reelmark::app
