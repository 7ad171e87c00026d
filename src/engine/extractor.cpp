#include "engine/extractor.hpp"

#include "models/model.hpp"
#include "models/pooling.hpp"
#include "video/sampling.hpp"

namespace reelmark::engine {
namespace {

using Extracted = Extraction::Kind;

Output output_of(const Extraction& extraction, const FrozenNetwork& network) {
  if (extraction.kind == Extracted::tokens) return Output::tokens;
  if (extraction.kind == Extracted::probabilities) return network.head->input();
  return output_for(extraction.pooling,
                    extraction.kind == Extracted::steps ? Output::frames : Output::pooled);
}

at::Tensor extracted(const Extraction& extraction, const FrozenNetwork& network, const Features& features) {
  if (extraction.kind == Extracted::tokens) return features.tokens.to(at::kHalf);
  if (extraction.kind == Extracted::probabilities)
    return network.head->forward(network.context, features).softmax(1);
  const Features pooled = repooled(features, extraction.pooling);
  return extraction.kind == Extracted::steps ? pooled.frames : pooled.pooled;
}

// The outputs of other views stay undefined.
std::vector<at::Tensor> extract(const FrozenNetwork& network, const std::vector<Extraction>& extractions,
                                const Batch& batch) {
  std::set<int> wanted;
  Output output = Output::pooled;
  for (const Extraction& each : extractions) {
    if (each.view != batch.view) continue;
    wanted.insert(each.layer);
    output = std::max(output, output_of(each, network));
  }
  const std::vector layers(wanted.begin(), wanted.end());
  const std::vector<Features> features =
      network.backbone->features_at(network.context, {batch.values, batch.view}, output, layers);
  std::vector<at::Tensor> outputs;
  for (const Extraction& each : extractions) {
    const auto place = std::ranges::find(layers, each.layer) - layers.begin();
    outputs.push_back(each.view == batch.view ? extracted(each, network, features[place]) : at::Tensor());
  }
  return outputs;
}

Extractor& extractor_of(const Graph& graph) {
  const JobModel& model = *graph.state().model;
  std::shared_ptr<Extractor>& extractor =
      graph.state().workspace->extractors[{model.weights, model.network.precision}];
  if (!extractor) extractor = std::make_shared<Extractor>(model.network);
  return *extractor;
}

View in_order(View view, View::Order order) {
  view.order = order;
  return view;
}

// `stage` has the recipe and the arrays. `bytes` is what one of the view's inputs stores.
std::shared_ptr<StageNode> declare_extraction(Graph& graph, const View& view, Stage stage, std::int64_t bytes,
                                              decltype(Inference::reduce) reduce) {
  const Cost each{.flops = view.inputs() * graph.network().model->cost(view).flops,
                  .bytes = view.inputs() * static_cast<double>(bytes)};
  stage.name = stage.kind = "features";
  stage.phase = "extracting";
  stage.recipe["view"] = view.to_json();
  stage.key = [dataset = graph.state().dataset, timing = timing_of(view)](std::size_t video) {
    return dataset->key(video, timing);
  };
  stage.cost = [each](std::size_t) { return each; };
  if (view != graph.view()) stage.items = graph.listed().test;

  const std::shared_ptr<StageNode> node = make_node(graph, std::move(stage));
  node->modules = {extractor_of(graph).module()};
  node->inference = {.module = node->modules[0], .view = view, .reduce = std::move(reduce)};
  return declare_shared(graph, node);
}

}  // namespace

Extractor::Extractor(const Network& network)
    : module_(
          std::make_shared<Module>(Module::of(network, std::bind_front(&Extractor::load, this, network)))) {}

std::size_t Extractor::add(const Extraction& extraction) {
  const std::size_t place = std::ranges::find(extractions_, extraction) - extractions_.begin();
  if (place == extractions_.size()) extractions_.push_back(extraction);
  return place;
}

Forward Extractor::load(const Network& network, c10::Device device) const {
  const at::TensorOptions options = at::device(device).dtype(network.type());
  const bool classifies = std::ranges::count(extractions_, Extracted::probabilities, &Extraction::kind) > 0;
  return std::bind_front(
      extract, classifies ? network.model->load_with_classifier(options) : network.model->load(options),
      extractions_);
}

std::shared_ptr<StageNode> declare_features(Graph& graph, View::Order order, bool steps, bool classifies) {
  const Network& network = graph.network();
  const View view = in_order(graph.view(), order);
  const auto place_of = [&](Extracted kind) {
    return extractor_of(graph).add(
        {.kind = kind, .view = view, .layer = network.last_layer(), .pooling = network.pooling});
  };
  const std::size_t features = place_of(classifies ? Extracted::probabilities : Extracted::pooled);
  const std::size_t frames = steps ? place_of(Extracted::steps) : 0;
  const Backbone::Cost cost = network.model->cost(view);
  const std::int64_t width = (network.pooling == Pooling::own ? cost.width : cost.token_width) *
                             (network.pooling == Pooling::class_and_mean ? 2 : 1);
  return declare_extraction(
      graph, view,
      {.recipe = graph.recipe(), .arrays = steps ? Names{"features", "steps"} : Names{"features"}},
      4 * width * (1 + (steps ? cost.steps : 0)), [=](std::size_t, const Outputs& outputs) {
        std::vector arrays = {outputs.stacked(features)};
        if (steps) arrays.push_back(outputs.stacked(frames).flatten(0, 1));
        return arrays;
      });
}

Arrays declare_tokens(Graph& graph, View::Order order, int layer) {
  const View view = in_order(graph.view(), order);
  const std::size_t place =
      extractor_of(graph).add({.kind = Extracted::tokens, .view = view, .layer = layer});
  Json recipe = graph.recipe();
  recipe.erase("feature");
  recipe["tokens_of_layer"] = layer;
  const Backbone::Cost cost = graph.network().model->cost(view);
  return Arrays(declare_extraction(
      graph, view, {.recipe = recipe, .arrays = {"tokens", "grid"}, .half_arrays = {"tokens"}},
      2 * cost.token_values(layer), [place](std::size_t, const Outputs& outputs) {
        const at::Tensor tokens = outputs.stacked(place);
        return std::vector{tokens.flatten(0, 3), at::tensor(tokens.sizes().slice(1, 3)).unsqueeze(0)};
      }));
}

}  // namespace reelmark::engine
