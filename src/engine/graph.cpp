#include "reelmark/engine/graph.hpp"

#include "core/files.hpp"
#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"
#include "video/decoder.hpp"
#include "video/sampling.hpp"

namespace reelmark::engine {
namespace {

// Raise this whenever a change to decoding, sampling or a network changes features beyond rounding.
constexpr int numerics_version = 1;

Json decoding_recipe(const Workspace& workspace) {
  return {{"device", workspace.on_gpu ? "cuda" : "cpu"},
          {"decoder", "FFmpeg " + decoder_version()},
          {"numerics", numerics_version}};
}

Json model_recipe(const JobModel& model, const View& view, const Workspace& workspace) {
  Json recipe = model.identity;
  recipe.update(
      {{"weights", model.weights.hex()}, {"view", view.to_json()}, {"precision", model.network.precision}});
  // Features from a bf16 residual stream were 2 % off, so a cache must not mix them with these.
  if (model.network.precision == "bf16" && !model.network.model->is_convolutional())
    recipe["residual_stream"] = "fp32";
  if (!model.network.has_own_feature()) recipe["feature"] = feature_of(model.network);
  recipe.update(decoding_recipe(workspace));
  return recipe;
}

Json default_recipe(Graph::State& state, const Stage& stage) {
  if (!state.inputs) {
    for (const Setting& file : state.options.files())
      state.inputs = state.inputs.then(read_bytes(file.path()));
  }
  state.has_used_inputs = true;
  return {{"task", state.options.table().at("task").text()},
          {"stage", stage.name},
          {"version", stage.version},
          {"settings", state.options.settings()},
          {"inputs", state.inputs.hex()},
          {"frames", state.recipe}};
}

void declare(Graph::State& state, Node node, std::vector<Node>& phase) {
  (state.declared_by_step != nullptr ? *state.declared_by_step : phase).push_back(std::move(node));
}

std::shared_ptr<const FeatureIndex> index_of(const StageNode& node) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!node.index)
    node.index = std::make_shared<FeatureIndex>(node.folder, node.stage.arrays[0], FeatureIndex::Mode::read);
  return node.index;
}

}  // namespace

std::vector<std::size_t> StageNode::items() const {
  std::vector<std::size_t> items = stage.items ? *stage.items : graph->listed().all;
  std::erase_if(items, [&](std::size_t item) {
    if (video_of(item) >= graph->dataset().videos.size())
      fail("an item of the stage '{}' is no video, so the stage needs `video_of`", stage.name);
    return is_shared ? graph->state().dataset->failures.contains(video_of(item))
                     : graph->has_failed(video_of(item));
  });
  return items;
}

Matrix Arrays::read(std::size_t item) const { return index_of(*node_)->read(key(item)); }

HalfMatrix Arrays::read_halves(std::size_t item) const { return index_of(*node_)->read_halves(key(item)); }

std::vector<Matrix> Arrays::read(std::span<const std::size_t> items) const {
  std::vector<Digest> keys;
  for (const std::size_t item : items) keys.push_back(key(item));
  std::vector<Matrix> arrays(items.size());
  index_of(*node_)->read(keys, [&](std::size_t i, const Matrix& values) { arrays[i] = values; });
  return arrays;
}

Digest Arrays::key(std::size_t item) const { return node_->key(item); }
const Json& Arrays::recipe() const { return node_->stage.recipe; }
const std::filesystem::path& Arrays::folder() const { return node_->folder; }
std::size_t Arrays::computed() const { return node_->computed; }

std::shared_ptr<StageNode> make_node(Graph& graph, Stage stage) {
  Graph::State& state = graph.state();
  if (stage.arrays.empty()) stage.arrays = {stage.name};
  if (stage.video_of && !stage.key) fail("the stage '{}' has `video_of`, so it needs a `key`", stage.name);
  if (stage.recipe.is_null()) stage.recipe = default_recipe(state, stage);
  const std::filesystem::path folder = recipe_folder(graph.cache(), stage.recipe, stage.kind);
  return std::make_shared<StageNode>(StageNode{.graph = &graph, .stage = std::move(stage), .folder = folder});
}

std::shared_ptr<StageNode> declare_shared(Graph& graph, std::shared_ptr<StageNode> node) {
  Graph::State& state = graph.state();
  node->is_shared = true;
  node = state.workspace->shared_nodes.try_emplace({node->folder, node->stage.arrays, state.videos}, node)
             .first->second;
  declare(state, node, state.input_nodes);
  return node;
}

void Graph::State::choose_view(const std::optional<View>& task_default) {
  uses_videos = true;
  if (model != nullptr && model->has_weights()) {
    view = model->view(named_view, task_default);
    recipe = model_recipe(*model, view, *workspace);
  } else if (!baseline.empty()) {
    recipe = decoding_recipe(*workspace);
  }
  timing = timing_of(view);
}

std::string Graph::State::model_name() const {
  if (model != nullptr) return model->network.name;
  return baseline.empty() ? "features" : baseline;
}

Graph::Graph(State state) : state_(std::make_unique<State>(std::move(state))) {
  state_->name =
      fmt::format("{}/{}/{}", state_->options.table().name, state_->model_name(), state_->dataset->name);
}

Graph::~Graph() = default;

void Graph::need_videos(const std::optional<View>& default_view, std::optional<Timing> timing) {
  if (state_->dataset->holds_features() || dataset().videos[listed().all.at(0)].path.empty())
    dataset_settings().reject(state_->options.table().key +
                              " needs the videos; name their folder in `videos`");
  state_->choose_view(default_view);
  state_->opens_videos = true;
  state_->timing = timing.value_or(state_->timing);
}

Arrays Graph::map(Stage stage, std::function<VideoArrays(std::size_t)> compute) {
  return map(std::move(stage), {},
             [compute = std::move(compute)](std::size_t item, Runner&) { return compute(item); });
}

Arrays Graph::map(Stage stage, Modules modules, std::function<VideoArrays(std::size_t, Runner&)> compute) {
  if (!state_->uses_videos && stage.decodes) need_videos();
  const std::shared_ptr<StageNode> node = make_node(*this, std::move(stage));
  node->modules = std::move(modules);
  node->compute = std::move(compute);
  declare(*state_, node, state_->input_nodes);
  return Arrays(node);
}

Arrays Graph::infer(Stage stage, Inference inference) {
  if (!state_->uses_videos) need_videos();
  const std::shared_ptr<StageNode> node = make_node(*this, std::move(stage));
  node->modules = {inference.module};
  node->inference = std::move(inference);
  declare(*state_, node, state_->input_nodes);
  return Arrays(node);
}

void Graph::ask(AskNode requests) { declare(*state_, std::move(requests), state_->input_nodes); }
void Graph::then(StepNode step) { declare(*state_, std::move(step), state_->input_nodes); }
void Graph::train(TrainNode describe) { declare(*state_, std::move(describe), state_->training_nodes); }
void Graph::after_training(StepNode step) { declare(*state_, std::move(step), state_->training_nodes); }

void Graph::extend_recipe(const std::string& key, Json value) { state_->recipe[key] = std::move(value); }

void Graph::set_inputs(const Digest& digest) {
  if (state_->has_used_inputs) fail("{} must call set_inputs() before it declares a stage", name());
  state_->inputs = digest;
}

void Graph::set_video_key(std::function<Digest(std::size_t)> key) { state_->video_key = std::move(key); }
void Graph::set_export(std::function<bool(const std::filesystem::path&)> write) {
  state_->write_export = std::move(write);
}

const std::string& Graph::name() const { return state_->name; }
const Dataset& Graph::dataset() const { return state_->dataset->dataset; }
const Setting& Graph::dataset_settings() const { return state_->dataset->settings; }
const View& Graph::view() const { return state_->view; }
bool Graph::on_gpu() const { return state_->workspace->on_gpu; }
const std::vector<View::Order>& Graph::orders() const { return state_->orders; }
View::Order Graph::order() const { return state_->order; }
const std::filesystem::path& Graph::cache() const { return state_->workspace->cache; }
const std::filesystem::path& Graph::out() const { return state_->workspace->out; }
double Graph::save_seconds() const { return state_->workspace->shard_seconds; }
const VideoLists& Graph::listed() const { return *state_->videos; }
double Graph::max_failed() const { return state_->dataset->max_failed; }
bool Graph::allows_damage() const { return state_->dataset->allow_damaged; }
VideoSource Graph::source(std::size_t video) const { return state_->dataset->source(video); }
const FrameTimes& Graph::frame_times(std::size_t video) const {
  return state_->dataset->frame_times.at(video);
}

const Network& Graph::network() const {
  if (state_->model == nullptr || !state_->model->has_weights()) fail("{} has no model with weights", name());
  return state_->model->network;
}

const Endpoint& Graph::endpoint() const {
  if (state_->model == nullptr || state_->model->endpoint == nullptr) fail("{} has no served model", name());
  return *state_->model->endpoint;
}

const Endpoint& Graph::endpoint(const Setting& name) const { return state_->workspace->open_endpoint(name); }

Json Graph::recipe() const {
  if (state_->dataset->holds_features()) return {{"file", state_->dataset->identities[0].key.hex()}};
  return state_->recipe;
}

Json Graph::recipe_in(const View& view) const {
  return model_recipe(*state_->model, view, *state_->workspace);
}

bool Graph::allows_tf32() const {
  return state_->model == nullptr || state_->model->network.precision != "fp32";
}

Digest Graph::identity(std::size_t video) const {
  const JobDataset& dataset = *state_->dataset;
  if (dataset.holds_features()) return dataset.row_digest(video);
  // Videos that were never identified would all have one key, and so get one another's arrays.
  if (!dataset.identities.at(video).key && !dataset.failures.contains(video))
    fail("{} uses {} without having listed it and called need_videos()", name(), dataset.name_of(video));
  return dataset.key(video, state_->timing);
}

std::vector<Reply> Graph::replies_to(std::span<const Request> requests) const {
  return state_->workspace->requests->replies_to(requests);
}

std::vector<Reply> Graph::ask_now(std::span<const Request> requests, const Cluster& cluster) const {
  state_->workspace->requests->ask(requests, cluster);
  return replies_to(requests);
}

}  // namespace reelmark::engine
