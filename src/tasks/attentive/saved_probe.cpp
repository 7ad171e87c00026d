#include "tasks/attentive/saved_probe.hpp"

#include <spdlog/spdlog.h>

#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "models/preprocessor.hpp"
#include "models/probe_file.hpp"
#include "tasks/attentive/probe_recipe.hpp"

namespace reelmark::tasks {
namespace {

std::pair<View, std::vector<int>> view_and_layers(const Graph& graph) {
  const Network& network = graph.network();
  const ProbeFile& probe = *network.probe;
  const Model& model = *network.model;
  if (probe.protocol) {
    View view;
    view.apply(as_settings(probe.protocol->view, View::keys(), probe.checkpoint.path.string()));
    return {view, probe.protocol->layers};
  }
  // Meta's files state neither, but each of their datasets has another number of classes.
  const NamedProbeRecipe named = NamedProbeRecipe::variant("vjepa2", graph, "", probe.shape.classes);
  spdlog::info("model {}: its probe has {}, so it is tested as in the recipe {}", network.name,
               counted(probe.shape.classes, "class"), named.name);
  const std::vector<int> layers = named.layers_for(model);
  return {named.view_for(model).value(), layers.empty() ? std::vector{model.depth()} : layers};
}

}  // namespace

SavedProbeTest::SavedProbeTest(Graph& graph, const Setting& origin) : graph_(graph) {
  const Network& network = graph.network();
  const ProbeFile& probe = *network.probe;
  if (probe.protocol && probe.protocol->backbone != graph.state().model->weights.hex()) {
    origin.reject(fmt::format("{} was trained on another network than {}, or on one with other settings",
                              probe.checkpoint.path.string(), network.name));
  }
  const auto [view, layers] = view_and_layers(graph);
  require_layers(network, layers, origin);
  graph.need_videos(view);
  const ProbeWeights weights{
      .key = {{"file", probe.content.hex()}, {"prefix", probe.prefix}, {"heads", probe.shape.heads}},
      .shape = probe.shape,
      .prefixes = {probe.prefix},
      .read = [&probe] { return probe.checkpoint; }};
  graph.extend_recipe("probe", weights.key);
  source_ = fresh_tokens(graph, layers);
  for (const View::Order order : graph.orders())
    tests_[order] = source_->probabilities(weights, network.precision, graph.listed().test, order);
}

Matrix SavedProbeTest::probabilities(const Videos& videos) const {
  const std::vector<Matrix> rows = tests_.at(graph_.order()).read(videos);
  Matrix all(videos.size(), rows.at(0).columns);
  for (std::size_t i = 0; i < rows.size(); ++i) std::ranges::copy(rows[i].values, all.row(i).begin());
  return all;
}

}  // namespace reelmark::tasks
