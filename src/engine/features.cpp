#include "core/indices.hpp"
#include "dist/messages.hpp"
#include "engine/extractor.hpp"
#include "engine/shared_features.hpp"
#include "models/model.hpp"

namespace reelmark::engine {

// What the rows of a job share when they read features.
struct FeatureStore {
  // The features that were read last, since the points of a sweep ask for the same ones.
  std::tuple<const JobDataset*, std::filesystem::path, bool, bool, Videos> last_request;
  std::shared_ptr<const Steps> last_read;
};

namespace {

FeatureStore& store_of(const Graph& graph) {
  std::shared_ptr<FeatureStore>& store = graph.state().workspace->features;
  if (!store) store = std::make_shared<FeatureStore>();
  return *store;
}

bool export_features_of(const Graph& graph, const std::filesystem::path& file) {
  const StageNode& node = *graph.state().feature_nodes.at(View::Order::forward);
  FeatureExport what = export_of(graph, node.stage.recipe, node.folder);
  what.dataset.fold = graph.dataset().fold;
  what.dataset.multi_label = graph.dataset().multi_label;
  what.steps = node.stage.arrays.size() > 1;
  what.tokens_folder = graph.state().exported_tokens;
  if (!what.identities.empty()) export_features(file, what);
  return !what.identities.empty();
}

void declare_in_all_orders(Graph& graph, bool steps, bool classifies) {
  Graph::State& state = graph.state();
  for (const View::Order order : state.orders)
    state.feature_nodes[order] = declare_features(graph, order, steps, classifies);
  graph.set_export(std::bind_front(export_features_of, std::cref(graph)));
}

void scale_to_unit_length(std::span<float> row) {
  double squares = 0;
  for (const double value : row) squares += value * value;
  const auto length = static_cast<float>(std::max(std::sqrt(squares), 1e-12));
  for (float& value : row) value /= length;
}

// This rank's share of the videos' means over their views. The other rows are 0, and a rank without a share
// gets no rows. Only the root reads the index, and each shard is opened by one rank.
Steps share_of_cache(const StageNode& node, const FeatureRequest& request, const Group& group) {
  const std::string array = request.steps ? "steps" : "features";
  std::vector<ShardRequest> shards = from_root(group, [&] {
    std::vector<Digest> keys;
    for (const std::size_t video : request.videos) keys.push_back(node.key(video));
    return FeatureIndex(node.folder, array, FeatureIndex::Mode::read).locate(keys);
  });
  std::vector<ShardRequest> own;
  for (std::size_t i = group.rank(); i < shards.size(); i += group.size())
    own.push_back(std::move(shards[i]));
  Steps means;
  read_shards(own, array, [&](std::size_t row, const Matrix& views) {
    const std::size_t count = views.rows / node.inference->view.inputs();
    if (means.values.rows == 0)
      means = {.values = Matrix(request.videos.size(), count * views.columns), .count = count};
    average_into(views.values, means.values.row(row));
    if (request.unit_length) scale_to_unit_length(means.values.row(row));
  });
  return means;
}

// The same for a feature file, of which each rank reads one stretch.
Steps share_of_file(const JobDataset& dataset, const FeatureRequest& request, const Group& group) {
  const std::size_t count = request.videos.size();
  std::vector<std::size_t> order = indices_below(count);
  if (group.size() > 1) std::ranges::sort(order, {}, [&](std::size_t row) { return request.videos[row]; });
  const std::size_t first = count * group.rank() / group.size();
  Videos own;
  for (std::size_t i = first; i < count * (group.rank() + 1) / group.size(); ++i)
    own.push_back(request.videos[order[i]]);
  Steps part = dataset.read_features(own, request.steps);
  for (std::size_t i = 0; i < own.size() && request.unit_length; ++i)
    scale_to_unit_length(part.values.row(i));
  if (group.size() == 1) return part;
  Steps means{.values = Matrix(count, part.values.columns), .count = part.count};
  for (std::size_t i = 0; i < own.size(); ++i)
    std::ranges::copy(part.values.row(i), means.values.row(order[first + i]).begin());
  return means;
}

// Collective. Each value is 0 on all ranks but one, so the sum is exact.
void join_shares(Steps& share, std::size_t rows, const Group& group) {
  const auto [columns, count] =
      std::ranges::max(all_gather(group, std::pair(share.values.columns, share.count)));
  if (share.values.rows == 0) share = {.values = Matrix(rows, columns), .count = count};
  group.sum(std::span(share.values.values));
}

std::shared_ptr<const Steps> read_in_order(const Graph& graph, View::Order order,
                                           const FeatureRequest& request, const Group& group) {
  const JobDataset& dataset = *graph.state().dataset;
  const StageNode* node = dataset.holds_features() ? nullptr : graph.state().feature_nodes.at(order).get();
  FeatureStore& store = store_of(graph);
  decltype(store.last_request) key(&dataset, node != nullptr ? node->folder : "", request.steps,
                                   request.unit_length, request.videos);
  // Some ranks may have read something else since.
  const int has_them = store.last_read && key == store.last_request ? 1 : 0;
  if (std::ranges::min(all_gather(group, has_them)) == 1) return store.last_read;
  store.last_read.reset();
  Steps read =
      node != nullptr ? share_of_cache(*node, request, group) : share_of_file(dataset, request, group);
  join_shares(read, request.videos.size(), group);
  store.last_read = std::make_shared<Steps>(std::move(read));
  store.last_request = std::move(key);
  return store.last_read;
}

}  // namespace

std::shared_ptr<const Steps> read_together(const Graph& graph, const FeatureRequest& request,
                                           const Group& group) {
  if (graph.order() == View::Order::forward) return read_in_order(graph, graph.order(), request, group);
  const Videos& videos = request.videos;
  const auto mixed = std::make_shared<Steps>();
  for (const bool altered : {false, true}) {
    std::vector<std::size_t> rows;
    FeatureRequest wanted{.steps = request.steps, .unit_length = request.unit_length};
    for (std::size_t row = 0; row < videos.size(); ++row) {
      if ((request.first_altered ? row >= *request.first_altered
                                 : graph.dataset().videos[videos[row]].split == Split::test) != altered)
        continue;
      rows.push_back(row);
      wanted.videos.push_back(videos[row]);
    }
    if (rows.empty()) continue;
    const auto part = read_in_order(graph, altered ? graph.order() : View::Order::forward, wanted, group);
    if (mixed->values.rows == 0)
      *mixed = {.values = Matrix(videos.size(), part->values.columns), .count = part->count};
    for (std::size_t i = 0; i < rows.size(); ++i)
      std::ranges::copy(part->values.row(i), mixed->values.row(rows[i]).begin());
  }
  return mixed;
}

std::shared_ptr<const Matrix> features_together(const Graph& graph, const FeatureRequest& request,
                                                const Group& group) {
  const std::shared_ptr<const Steps> means = read_together(graph, request, group);
  return {means, &means->values};
}

FeatureExport export_of(const Graph& graph, const Json& recipe, const std::filesystem::path& folder) {
  const Dataset& dataset = graph.dataset();
  FeatureExport what{.format = graph.state().workspace->export_format,
                     .dataset = {.classes = dataset.classes, .benchmark = dataset.benchmark},
                     .recipe = recipe,
                     .recipe_folder = folder};
  for (const std::size_t video : graph.listed().all) {
    if (graph.has_failed(video)) {
      what.failed.push_back(dataset.videos[video]);
    } else {
      what.dataset.videos.push_back(dataset.videos[video]);
      what.identities.push_back(graph.identity(video));
    }
  }
  return what;
}

void Graph::need_features(bool steps) {
  state_->choose_view({});
  if (state_->dataset->holds_features()) {
    if (steps) state_->dataset->read_features({}, true);  // A file without steps is refused before any work.
    return;
  }
  declare_in_all_orders(*this, steps || state_->model->keeps_steps, false);
}

void Graph::need_probabilities() {
  state_->choose_view({});
  extend_recipe("classifier", network().model->classifier().value().identity);
  declare_in_all_orders(*this, false, true);
}

std::shared_ptr<const Matrix> Graph::features(const Videos& videos,
                                              std::optional<std::size_t> first_altered) const {
  return features_together(*this, {.videos = videos, .first_altered = first_altered}, Group());
}

std::shared_ptr<const Steps> Graph::steps(const Videos& videos,
                                          std::optional<std::size_t> first_altered) const {
  return read_together(*this, {.videos = videos, .first_altered = first_altered, .steps = true}, Group());
}

}  // namespace reelmark::engine
