#include "data/groups.hpp"
#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "models/probe_file.hpp"
#include "tasks/attentive/probe_choice.hpp"
#include "tasks/attentive/probe_training.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/subsets.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to the training changes the weights beyond rounding.
constexpr int probe_training_version = 1;

// Without a `val` split, a fifth of the training videos are held out, or this many if that is fewer.
constexpr std::size_t max_held_out = 5000;

nn::Checkpoint trained_probes(const fs::path& folder) {
  return {.path = trained_file(folder), .tensors = require_trained(folder).values.tensors};
}

// Trains a grid, chooses one probe, trains that again if videos were held out for the choice, and tests it.
class Attentive final : public Task {
 public:
  explicit Attentive(const Options& options)
      : options_(options),
        recipe_name_(options.choice("recipe", "cached", probe_recipe_names(),
                                    "The recipe that gives the defaults of the other keys and the view. "
                                    "`vjepa2` takes its own variant for a published dataset.")),
        subset_(options, "balanced"),
        seed_(options.seed()),
        precision_(
            options.choice("precision", "auto", {"auto", "fp32", "bf16", "fp16"},
                           "The precision of the probe's blocks. `auto` is bf16 on a GPU and fp32 on a "
                           "CPU. The backbone has the model's own.")),
        recipe_(NamedProbeRecipe::read(recipe_name_).recipe) {
    recipe_.read(options);  // plan() reads the keys again, over the variant that suits the model.
  }

  Needs needs() const override {
    const auto why_unsuited = [](const Network& network) -> std::string {
      const Model& model = *network.model;
      if (!model.traits().is_exported || model.cost(model.default_view()).tokens != 1) return "";
      return fmt::format("needs tokens to attend to, and the model {} gives one vector for a clip",
                         network.name);
    };
    return {.videos = true, .heeds_layer = true, .why_unsuited = why_unsuited};
  }

  Evaluation open(const Dataset& dataset) override {
    require_both_splits(options_.table(), dataset);
    classes_ = std::ssize(dataset.classes);
    const Videos train = subset_.videos(dataset);
    require_trained_classes(options_.table(), dataset, train);
    return {.videos = {.train = train,
                       .val = validates() ? dataset.labelled(Split::val) : Videos(),
                       .test = dataset.labelled(Split::test)}};
  }

  void plan(Graph& graph) override {
    settle_recipe(graph);
    const Videos& train = graph.listed().train;
    if (validates() && graph.listed().val.empty()) {
      const std::size_t folds =
          std::max(std::min<std::size_t>(5, train.size()), (train.size() - 1) / max_held_out + 1);
      held_out_ = stratified_folds(graph.dataset(), train, folds, seed_)[0];
    }
    graph.need_videos(default_view(graph));
    if (recipe_.tokens == "cached") {
      source_ = cached_tokens(graph, recipe_.layers);
    } else {
      graph.need_frame_times();
      source_ = fresh_tokens(graph, recipe_.layers, recipe_.augment);
    }
    graph.train([this, &graph] { return describe_training(graph, recipe_.grid(), held_out_); });
    graph.after_training([this, &graph](const Cluster& cluster) {
      validates() ? validate(graph, cluster) : declare_tests(graph, recipe_.grid().size(), 0, cluster);
    });
  }

  Scores score(const Graph& graph, const Cluster& /*cluster*/) const override {
    require_train_and_test(graph);
    const Videos test = graph.test_videos();
    const std::vector<int> labels = labels_of(graph.dataset(), test);
    const std::vector<Matrix> probabilities = tests_.at(graph.order()).read(test);
    // An audit's altered videos are scored by the probes that the intact ones chose.
    const std::vector<Matrix> intact = tests_.at(View::Order::forward).read(test);
    const auto scores_by = [&](const std::vector<std::size_t>& probes) {
      std::vector<Prediction> predictions;
      for (std::size_t i = 0; i < test.size(); ++i)
        predictions.push_back(predict(probabilities[i].row(probes[i]), labels[i]));
      return classification_scores(graph.dataset(), test, predictions);
    };
    Scores scores =
        scores_by(best_probes_on_other_folds(intact, labels, group_numbers(graph.dataset(), test)));
    if (graph.order() != View::Order::forward) return scores;

    // Unless the test split chooses, only the chosen probe has been tested.
    const std::size_t best = best_probe(intact, labels);
    const std::size_t videos = graph.train_videos().size();
    if (intact[0].rows > 1) {
      const Scores on_test = scores_by(std::vector(test.size(), best));
      Json& reported = scores.details["best_on_test"] = recipe_.grid()[best].to_json();
      for (const Metric& metric : on_test.metrics) reported["metrics"][metric.name] = metric.value;
      scores.metrics.emplace_back(on_test.metrics[0]).name.insert(0, "best_on_test_");
    } else {
      scores.chosen = recipe_.grid()[chosen_].to_json();
    }
    scores.chosen.update({{"epochs", recipe_.epochs_for(videos)},
                          {"batch_size", recipe_.batch_size_for(videos)},
                          {"precision", precision(graph)}});
    scores.details.update({{"recipe", provenance(graph)},
                           {"weights_file", save_probe(graph, tested_.prefixes[best])},
                           {"training", require_trained(folder_).history}});
    return scores;
  }

 private:
  bool validates() const { return recipe_.select == "validation" && recipe_.grid().size() > 1; }

  std::string precision(const Graph& graph) const {
    if (precision_ != "auto") return precision_;
    return graph.on_gpu() ? "bf16" : "fp32";
  }

  void settle_recipe(const Graph& graph) {
    const Network& network = graph.network();
    named_ = NamedProbeRecipe::variant(recipe_name_, graph, graph.dataset().benchmark);
    named_.recipe.layers = named_.layers_for(*network.model);
    if (named_.recipe.layers.empty()) named_.recipe.layers = {network.model->depth()};
    recipe_ = named_.recipe;
    if (network.layer > 0) {
      if (options_.has("layers"))
        options_.table().at("layers").reject(fmt::format("the model {} sets a layer too", network.name));
      recipe_.layers = {network.layer};
    }
    options_.record("recipe", named_.name);
    recipe_.read(options_);
    require_layers(network, recipe_.layers, options_.table());
    // Models differ in depth, and would otherwise not count as having run one protocol.
    if (!options_.has("layers") && recipe_.layers.size() == 1) options_.record("layers", Json::array());
  }

  // Tokens take a thousand times the disk of features, so the model's own view is cut to its centre.
  std::optional<View> default_view(const Graph& graph) const {
    const Model& model = *graph.network().model;
    if (const std::optional<View> view = named_.view_for(model); view || graph.state().named_view != nullptr)
      return view;
    View view = model.default_view();
    view.clips = view.crops = 1;
    return view;
  }

  Cost training_cost(const Graph& graph, std::size_t probes, std::size_t videos) const {
    const View& view = graph.view();
    const Backbone::Cost clip = graph.network().model->cost(view);
    const ProbeShape shape{.width = clip.token_width,
                           .depth = recipe_.depth,
                           .heads = recipe_.heads.value_or(16),
                           .classes = classes_};
    const double probing =
        static_cast<double>(probes) * shape.flops(clip.tokens * view.clips * std::ssize(recipe_.layers));
    const double encoding = recipe_.tokens == "cached" ? 0 : view.clips * clip.flops;
    const auto trained = static_cast<double>(recipe_.epochs_for(videos) * videos);
    const auto tested = static_cast<double>(view.crops * graph.listed().test.size());
    // A saved state is four copies of the weights, and there are two states while one replaces the other.
    return {.flops = trained * (encoding + 3 * probing) + tested * (encoding + probing),
            .bytes = static_cast<double>(8 * sizeof(float) * probes * shape.parameters())};
  }

  TrainingJob describe_training(const Graph& graph, const std::vector<ProbeRates>& grid,
                                const Videos& left_out) {
    Videos videos;
    std::ranges::set_difference(graph.train_videos(), left_out, std::back_inserter(videos));
    Digest data;
    for (const std::size_t video : videos)
      data = data.then(graph.identity(video)).then(std::to_string(graph.dataset().videos[video].label));
    Json key = {{"attentive", probe_training_version},
                {"recipe", recipe_.to_json()},
                {"classes", classes_},
                {"precision", precision(graph)},
                {"seed", seed_},
                {"network", graph.recipe()},
                {"videos", data.hex()}};
    for (const char* unused : {"learning_rates", "weight_decays", "select"}) key["recipe"].erase(unused);
    for (const ProbeRates& rates : grid) key["grid"].push_back(rates.to_json());
    key["network"].erase("feature");
    folder_ = recipe_folder(graph.cache(), key, "trained");

    const auto run = [=, this, &graph, folder = folder_](const Cluster& cluster) {
      if (videos.empty()) fail("too few videos are left to train and test on");
      train_probes({.recipe = recipe_,
                    .grid = grid,
                    .videos = videos,
                    .labels = labels_of(graph.dataset(), videos),
                    .classes = classes_,
                    .type = scalar_type(precision(graph)),
                    .allows_tf32 = graph.allows_tf32() && precision(graph) != "fp32",
                    .seed = seed_,
                    .feed = source_->feed(devices_of(cluster.placement)[0], seed_)},
                   {.name = fmt::format("{} of {}, {}", options_.table().name, graph.network().name,
                                        counted(grid.size(), "probe")),
                    .folder = folder,
                    .save_seconds = graph.save_seconds()},
                   *best_sum(cluster.world, cluster.placement), cluster);
    };
    return {.folder = folder_,
            .cost = training_cost(graph, grid.size(), std::max<std::size_t>(1, videos.size())),
            .run = run};
  }

  // Collective. Some of the probes of the latest training.
  ProbeWeights trained(std::size_t count, std::size_t first, const Group& world) const {
    const auto [checksum, width] = from_root(world, [&] {
      const TrainedWeights weights = require_trained(folder_);
      return std::pair(weights.values.texts.at("checksum"),
                       weights.values.tensors.at(probe_prefix(0) + AttentiveKeys().query).numel());
    });
    ProbeWeights probes{.shape = recipe_.shape(width, classes_),
                        .read = std::bind_front(trained_probes, folder_)};
    for (std::size_t i = first; i < first + count; ++i) probes.prefixes.push_back(probe_prefix(i));
    probes.key = {{"checksum", checksum}, {"prefixes", probes.prefixes}};
    return probes;
  }

  void validate(Graph& graph, const Cluster& cluster) {
    const Videos& listed = held_out_.empty() ? graph.listed().val : held_out_;
    const Arrays outputs = source_->probabilities(trained(recipe_.grid().size(), 0, cluster.world),
                                                  precision(graph), listed, View::Order::forward);
    graph.after_training([this, &graph, &listed, outputs](const Cluster& all) {
      const Videos videos = graph.without_failed(listed);
      if (videos.empty()) fail("no video is left to choose a probe on");
      chosen_ = from_root(
          all.world, [&] { return best_probe(outputs.read(videos), labels_of(graph.dataset(), videos)); });
      if (held_out_.empty()) return declare_tests(graph, 1, chosen_, all);
      graph.train([this, &graph] { return describe_training(graph, {recipe_.grid()[chosen_]}, {}); });
      graph.after_training([this, &graph](const Cluster& again) { declare_tests(graph, 1, 0, again); });
    });
  }

  void declare_tests(const Graph& graph, std::size_t count, std::size_t first, const Cluster& cluster) {
    tested_ = trained(count, first, cluster.world);
    for (const View::Order order : graph.orders())
      tests_[order] = source_->probabilities(tested_, precision(graph), graph.listed().test, order);
  }

  // Returns its path within the output folder.
  std::string save_probe(const Graph& graph, const std::string& prefix) const {
    nn::NamedTensors weights;
    for (const auto& [name, weight] : tested_.read().tensors) {
      if (name.starts_with(prefix)) weights[name.substr(prefix.size())] = weight;
    }
    const ProbeProtocol protocol{.heads = tested_.shape.heads,
                                 .classes = graph.dataset().classes,
                                 .view = graph.view().to_json(),
                                 .layers = recipe_.layers,
                                 .backbone = graph.recipe().at("weights")};
    std::string file =
        fmt::format("weights/{}/{}-{:.12}.safetensors", graph.network().name, options_.table().name,
                    digest_of(to_text(Json::array({tested_.key, prefix, protocol.classes}))).hex());
    write_probe_file(graph.out() / file, std::move(weights), protocol);
    return file;
  }

  // Whose recipe it is, and where this run departs from it.
  Json provenance(const Graph& graph) const {
    const Model& model = *graph.network().model;
    const Json published = named_.recipe.to_json();
    const Json used = recipe_.to_json();
    Names changed;
    for (const auto& [key, value] : used.items()) {
      if (value != published.value(key, Json())) changed.push_back(key);
    }
    if (named_.view_for(model).value_or(graph.view()) != graph.view()) changed.emplace_back("view");
    // The authors give the layers only for their own networks.
    const bool is_known = named_.file.find("layers") == nullptr || !named_.layers_for(model).empty();
    const Setting* source = named_.file.find("source");
    return {{"name", named_.name},
            {"source", source != nullptr && is_known ? source->text() : "ours"},
            {"changed", changed}};
  }

  Options options_;
  std::string recipe_name_;
  TrainingSubset subset_;
  std::uint64_t seed_;
  std::string precision_;
  ProbeRecipe recipe_;
  NamedProbeRecipe named_;
  std::int64_t classes_ = 0;
  Videos held_out_;
  std::unique_ptr<TokenSource> source_;

  fs::path folder_;         // Of the latest training.
  std::size_t chosen_ = 0;  // By validation, within the grid.
  ProbeWeights tested_;
  std::map<View::Order, Arrays> tests_;
};

}  // namespace

TaskKind attentive_task() {
  return {
      .name = "attentive",
      .summary = "Trains an attentive probe on a frozen network's tokens, and scores it on the test split.",
      .make = make_task<Attentive>,
      .can_audit = true,
      .memory_advice =
          "list fewer learning_rates or weight_decays, or lower the view's clips, frames or crop"};
}

}  // namespace reelmark::tasks
