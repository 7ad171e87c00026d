// TRX on frozen features: each tuple of a query's frames attends to all the tuples of a class's shots.
#include "models/trx.hpp"

#include <ATen/ATen.h>

#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/provenance.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/sharing.hpp"
#include "tasks/few_shot/matchers/episodic_training.hpp"

namespace reelmark {
namespace {

class TrxMethod final : public Method {
 public:
  explicit TrxMethod(const Setting& settings)
      : episodic_(settings, {.queries = 5,
                              .epochs = 10,
                              .episodes_per_epoch = 1024,
                              .learning_rate = 1e-3,
                              .validate_every = 1}),
        network_{.width = settings.integer_or("width", 1152, 1, 16384)},
        batch_(settings.integer_or("episodes_per_step", 16, 1, 4096)) {
    const Setting* sizes = settings.find("tuples");
    if (sizes == nullptr) return;
    network_.tuple_sizes.clear();
    for (const Setting& size : sizes->items()) network_.tuple_sizes.push_back(size.integer(1, 4));
  }

  void open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) override {
    episodic_.open(dataset, tested, seed);
    if (episodic_.checkpoint()) weights_in(*episodic_.checkpoint(), std::nullopt);
  }

  Needs needs() const override { return {.steps = true}; }
  std::vector<std::size_t> other_videos() const override { return episodic_.videos(); }
  Json training_key() const override { return episodic_.training_key(settings()); }

  Json settings() const override {
    Json json = {{"tuples", network_.tuple_sizes}, {"width", network_.width}, {"episodes_per_step", batch_}};
    json.update(episodic_.settings());
    return json;
  }

  void learn(const TaskData& data, const Cluster& cluster, double memory) const override {
    std::optional<TrainConfig> config = episodic_.config(training_key(), data, cluster.world);
    if (!config) return;
    config->name = "training trx";
    config->steps_per_epoch = (episodic_.recipe().episodes_per_epoch + batch_ - 1) / batch_;
    config->optimiser.kind = Optimiser::Kind::sgd;
    config->rate = [&](std::size_t) { return episodic_.recipe().learning_rate; };
    const EpisodeSet episodes =
        episodic_.training_episodes(data, config->epochs * config->steps_per_epoch * batch_);
    const std::optional<EpisodeSet> validation = episodic_.validation_episodes(data, episodes.shape().shots);
    const at::Tensor frames = EpisodeContext{.data = data, .episodes = episodes, .cluster = cluster}.steps();
    network_.tuple_counts(frames.size(1));
    const nn::Tf32Scope tensor_cores(frames.device(), data.allows_tf32());

    const auto backward = [&](const NamedTensors& weights, const Step& step) {
      double loss = 0;
      for (std::size_t i = cluster.world.rank(); i < batch_; i += cluster.world.size())
        loss += learn_from(batch_of(episodes, step.number * batch_ + i, 1), frames, weights);
      return loss;
    };
    const auto validate = [&](const NamedTensors& weights) {
      const EpisodeContext arena{.data = data, .episodes = *validation, .cluster = cluster, .memory = memory};
      return validation_accuracy(matcher(weights, arena.steps(), arena), arena);
    };
    train(*config,
          {.initial = network_.weights(frames.size(2)).draw(episodic_.seed()),
           .backward = backward,
           .validate = validate},
          *best_sum(cluster.world, cluster.placement), cluster);
  }

  Matcher set_up(const EpisodeContext& arena) const override {
    const EpisodicTraining::Weights learnt = episodic_.weights(training_key(), arena);
    const at::Tensor frames = arena.steps();
    Matcher result =
        matcher(nn::moved_to(weights_in(learnt.checkpoint, frames.size(2)), arena.device()), frames, arena);
    result.chosen = learnt.chosen;
    result.details = learnt.details;
    return result;
  }

 private:
  NamedTensors weights_in(const Checkpoint& checkpoint, std::optional<std::int64_t> feature_width) const {
    const std::string anchor = "transformers.0.k_linear.weight";
    const std::string prefix = nn::prefix_before(checkpoint, anchor);
    require_same_settings(checkpoint, settings(), {"tuples", "width"});
    const std::int64_t stored =
        checkpoint.tensors.at(prefix + anchor).numel() / network_.width / network_.tuple_sizes[0];
    return network_.weights(feature_width.value_or(stored))
        .read(checkpoint, prefix, {"resnet.", ".pe.pe", ".norm_v."});
  }

  // As the authors do, it sums the loss over the queries, and averages it over a step's episodes.
  double learn_from(const EpisodeBatch& episode, const at::Tensor& frames,
                    const NamedTensors& weights) const {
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
    const at::Tensor loss =
        at::cross_entropy_loss(logits, ways, {}, at::Reduction::Sum) / static_cast<double>(batch_);
    loss.backward();
    return loss.item<double>();
  }

  // Each video's tuples are worked out once, if they fit.
  Matcher matcher(const NamedTensors& weights, const at::Tensor& frames, const EpisodeContext& arena) const {
    // It lasts as long as the matcher.
    const auto tensor_cores = std::make_shared<nn::Tf32Scope>(frames.device(), arena.data.allows_tf32());
    const std::int64_t tuples = c10::sum_integers(network_.tuple_counts(frames.size(1)));
    const auto tuples_of = [network = network_, weights, tensor_cores](const at::Tensor& videos) {
      return network.tuples({weights}, videos);
    };
    at::Tensor all;
    if (static_cast<double>(frames.size(0) * tuples * network_.width) * 8 <= arena.memory / 2) {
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

  EpisodicTraining episodic_;
  Trx network_;
  std::size_t batch_;
};

}  // namespace

MatcherKind trx_kind() {
  return {.name = "trx",
          .keys = EpisodicTraining::keys_with({"tuples", "width", "episodes_per_step"}),
          .make = make_as<TrxMethod>};
}

}  // namespace reelmark
