// TRX on frozen features: each tuple of a query's frames attends to all the tuples of a class's shots.
#include <ATen/ATen.h>

#include "engine/sharing.hpp"
#include "models/trx.hpp"
#include "nn/gpu_modes.hpp"
#include "tasks/few_shot/matchers/episodic_training.hpp"
#include "tasks/few_shot/matchers/provenance.hpp"

namespace reelmark::tasks {
namespace {

class TrxMethod final : public Method {
 public:
  explicit TrxMethod(const Options& given)
      : Method(given),
        network_{
            .tuple_sizes = options.custom({.key = "tuples",
                                           .help = "The numbers of frames in the tuples that are matched.",
                                           .values = "A list of whole numbers from 1 to 4",
                                           .is_list = true},
                                          Trx().tuple_sizes, parse_tuples),
            .width = options.integer<std::int64_t>("width", 1152, {1, 16384},
                                                   "The width of the keys and the values.")},
        episodes_per_step_(options.integer<std::size_t>("episodes_per_step", 16, {1, 4096},
                                                        "The episodes whose gradients one step averages.")),
        episodic_(options, {.queries = 5,
                            .epochs = 10,
                            .episodes_per_epoch = 1024,
                            .learning_rate = 1e-3,
                            .validate_every = 1}) {}

  Needs needs() const override { return {.steps = true}; }

  VideoLists open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) override {
    VideoLists videos = episodic_.open(dataset, tested, seed);
    if (episodic_.checkpoint()) weights_in(*episodic_.checkpoint(), std::nullopt);
    return videos;
  }

  void plan(Graph& graph, double memory) override {
    graph.need_features(true);
    episodic_.plan(graph, std::bind_front(&Graph::identity, &graph),
                   std::bind_front(&TrxMethod::train, this, std::cref(graph), memory));
  }

  Matcher set_up(const EpisodeContext& context) const override {
    const EpisodicTraining::Weights trained = episodic_.weights(context.graph, context.cluster);
    const at::Tensor frames = context.steps();
    Matcher result = matcher(nn::moved_to(weights_in(trained.checkpoint, frames.size(2)), context.device()),
                             frames, context);
    result.chosen = trained.chosen;
    result.details = trained.details;
    return result;
  }

 private:
  static std::vector<std::int64_t> parse_tuples(const Setting& given) {
    std::vector<std::int64_t> sizes;
    for (const Setting& size : given.items()) sizes.push_back(size.integer(1, 4));
    return sizes;
  }

  void train(const Graph& graph, double memory, TrainConfig config, const Cluster& cluster) const {
    config.name = "training trx";
    config.steps_per_epoch =
        (episodic_.recipe().episodes_per_epoch + episodes_per_step_ - 1) / episodes_per_step_;
    config.optimiser.kind = Optimiser::Kind::sgd;
    config.lr = [&](std::size_t) { return episodic_.recipe().learning_rate; };

    const EpisodeSet episodes =
        episodic_.training_episodes(graph, config.epochs * config.steps_per_epoch * episodes_per_step_);
    const std::optional<EpisodeSet> validation = episodic_.validation_episodes(graph, episodes.shape().shots);
    const at::Tensor frames =
        EpisodeContext{.graph = graph, .episodes = episodes, .cluster = cluster}.steps();
    network_.tuple_counts(frames.size(1));  // Throws if there are too few frames.
    const nn::Tf32Scope tensor_cores(frames.device(), graph.allows_tf32());

    const auto backward = [&](const nn::NamedTensors& weights, const Step& step) {
      double loss = 0;
      for (std::size_t i = cluster.world.rank(); i < episodes_per_step_; i += cluster.world.size())
        loss +=
            backward_episode(batch_of(episodes, step.number * episodes_per_step_ + i, 1), frames, weights);
      return loss;
    };
    const auto validate = [&](const nn::NamedTensors& weights) {
      const EpisodeContext context{
          .graph = graph, .episodes = *validation, .cluster = cluster, .memory = memory};
      return validation_accuracy(matcher(weights, context.steps(), context), context);
    };
    run_training(config,
                 {.initial = network_.weights(frames.size(2)).draw(episodic_.seed()),
                  .backward = backward,
                  .validate = validate},
                 *best_sum(cluster.world, cluster.placement), cluster);
  }

  nn::NamedTensors weights_in(const nn::Checkpoint& checkpoint,
                              std::optional<std::int64_t> feature_width) const {
    const std::string anchor = "transformers.0.k_linear.weight";
    const std::string prefix = nn::prefix_before(checkpoint, anchor);
    require_same_settings(checkpoint, settings(), {"tuples", "width"});
    const std::int64_t stored =
        checkpoint.tensors.at(prefix + anchor).numel() / network_.width / network_.tuple_sizes[0];
    return network_.weights(feature_width.value_or(stored))
        .read(checkpoint, prefix, {"resnet.", ".pe.pe", ".norm_v."});
  }

  // As the authors do, it sums the loss over the queries, and averages it over a step's episodes.
  double backward_episode(const EpisodeBatch& episode, const at::Tensor& frames,
                          const nn::NamedTensors& weights) const {
    const at::Tensor rows = at::cat({episode.support.flatten(), episode.query.flatten()}).to(frames.device());
    const at::Tensor tuples =
        network_.tuples({weights}, frames.index_select(0, rows),
                        nn::generator_for(episodic_.seed(), "dropout", episode.first_episode));
    const std::vector<at::Tensor> parts =
        tuples.split_with_sizes({episode.support.numel(), episode.query.numel()});
    const at::Tensor logits = network_.logits(
        parts[1].unsqueeze(0), parts[0].unflatten(0, episode.support.sizes()), frames.size(1))[0];
    const at::Tensor ways =
        at::arange(logits.size(1), logits.device()).repeat_interleave(logits.size(0) / logits.size(1));
    const at::Tensor loss = at::cross_entropy_loss(logits, ways, {}, at::Reduction::Sum) /
                            static_cast<double>(episodes_per_step_);
    loss.backward();
    return loss.item<double>();
  }

  // Each video's tuples are worked out once, if they fit.
  Matcher matcher(const nn::NamedTensors& weights, const at::Tensor& frames,
                  const EpisodeContext& context) const {
    // The matcher captures this scope, which keeps TF32 set for as long as the matcher exists.
    const auto tensor_cores = std::make_shared<nn::Tf32Scope>(frames.device(), context.graph.allows_tf32());
    const std::int64_t tuples = c10::sum_integers(network_.tuple_counts(frames.size(1)));
    const auto tuples_of = [network = network_, weights, tensor_cores](const at::Tensor& videos) {
      return network.tuples({weights}, videos);
    };
    at::Tensor all;
    if (static_cast<double>(frames.size(0) * tuples * network_.width) * 8 <= context.memory / 2) {
      const OneThreadEach same_rounding;
      all = frames.new_empty({frames.size(0), tuples, 2 * network_.width});
      for (std::int64_t first = 0; first < all.size(0); first += 32)
        all.slice(0, first, first + 32).copy_(tuples_of(frames.slice(0, first, first + 32)));
    }
    const auto logits = [=, network = network_](const EpisodeBatch& batch) {
      const auto of = [&](const at::Tensor& rows) {
        const at::Tensor flat = rows.flatten().to(frames.device());
        return (all.defined() ? all.index_select(0, flat) : tuples_of(frames.index_select(0, flat)))
            .unflatten(0, rows.sizes());
      };
      return network.logits(of(batch.query), of(batch.support), frames.size(1));
    };
    return {.logits = logits, .floats_per_pair = tuples * (4 * network_.width + 2 * tuples)};
  }

  Trx network_;
  std::size_t episodes_per_step_;
  EpisodicTraining episodic_;
};

}  // namespace

MatcherKind trx_kind() {
  return {.name = "trx",
          .summary = "Trains TRX's cross-attention between tuples of frames, on frozen features.",
          .make = make_as<TrxMethod>};
}

}  // namespace reelmark::tasks
