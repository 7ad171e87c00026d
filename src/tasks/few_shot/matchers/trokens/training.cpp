#include <future>

#include "core/files.hpp"
#include "core/shipped.hpp"
#include "core/thread_setup.hpp"
#include "dist/devices.hpp"
#include "engine/runner.hpp"
#include "nn/gpu_modes.hpp"
#include "tasks/few_shot/matchers/measures.hpp"
#include "tasks/few_shot/matchers/trokens/clips.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::tasks {
namespace {

// What the authors' configurations give for a dataset.
struct DatasetRecipe {
  std::size_t episodes_per_epoch = 0;
  std::int64_t classes = 0;  // The classifier's outputs, some of which no training video has.
};

DatasetRecipe recipe_for(std::string_view published) {
  const fs::path file = shipped_path("jobs/recipes/trokens/datasets.toml");
  const Setting all = parse_toml(read_text(file), file.string(), file.parent_path());
  const auto found = std::ranges::find_if(
      all.entries(), [&](const Setting& each) { return published.starts_with(each.name); });
  const Setting& recipe = found != all.entries().end() ? *found : all.at("other");
  return {.episodes_per_epoch = static_cast<std::size_t>(recipe.at("episodes_per_epoch").integer(1)),
          .classes = recipe.integer_or("classes", 0, 0)};
}

// Shares each episode's videos among the ranks, and decodes the next episode while it trains on one.
class TrokensTrainer {
 public:
  TrokensTrainer(const TrokensOptions& options, const EpisodicTraining& episodic,
                 const TrackedVideos& tracked, const Cluster& cluster, std::size_t steps)
      : graph_(&tracked.graph()),
        options_(&options),
        cluster_(&cluster),
        episodes_(episodic.training_episodes(*graph_, steps)),
        reader_(tracked, options, episodic.seed()),
        network_(*graph_, options, devices_of(cluster.placement)[0]),
        sum_(best_sum(cluster.world, cluster.placement)) {
    for (const int label : episodes_.labels()) classes_.emplace(label, std::ssize(classes_));
    const EpisodeShape& shape = episodes_.shape();
    for (std::size_t video = cluster.world.rank(); video < shape.ways * (shape.shots + shape.queries);
         video += cluster.world.size())
      own_.push_back(static_cast<std::int64_t>(video));
  }

  const TensorSum& sum() const { return *sum_; }
  nn::WeightList weights(std::int64_t min_classes) const {
    return network_.head().weights(std::max(min_classes, std::ssize(classes_)));
  }

  double backward(const nn::NamedTensors& weights, std::size_t step) {
    const std::vector<TrackedClips> clips = next_.valid() ? next_.get() : read(step);
    if (step + 1 < episodes_.size()) next_ = run_async([this, step] { return read(step + 1); });

    // bf16 has fp32's range, so the loss needs no scaling.
    const nn::Context context{.params = weights,
                              .type = graph_->network().precision == "fp32" ? at::kFloat : at::kBFloat16};
    const TrokensHead& head = network_.head();
    const std::int64_t floats_at_once = network_.device().is_cpu() ? 2 << 20 : 16 << 20;
    TrokensEpisode episode{
        .shape = episodes_.shape(),
        .own = own_,
        .videos_at_once = std::max<std::size_t>(1, floats_at_once / (head.frames * head.points * head.width)),
        .forward = [&](std::size_t first, std::size_t count) {
          return network_(context, TrackedClips::joined(std::span(clips).subspan(first, count)));
        }};
    episodes_.visit(step, 1, [&](std::size_t, const Episode& drawn) {
      for (std::size_t i = 0; i < drawn.support.size(); i += drawn.shape.shots)
        episode.classes.push_back(classes_.at(episodes_.labels()[drawn.support[i]]));
    });
    return trokens_backward(head, context, episode, *sum_);
  }

  double validate(const nn::NamedTensors& weights, const EpisodeSet& episodes) const {
    const std::vector<std::size_t>& videos = episodes.videos();
    const at::Tensor descriptors =
        at::zeros({std::ssize(videos), network_.head().frames, network_.head().width});
    infer_shared(
        {.activity = "validating", .unit = "videos", .items = videos.size(), .workers = threads()}, *cluster_,
        std::make_shared<Module>(trokens_module(
            *graph_, *options_, [&] { return weights; }, false)),
        [&](std::size_t row) {
          Inputs inputs;
          graph_->read_video(videos[row], [&] { inputs = reader_.for_test(videos[row]).as_inputs(); });
          return inputs;
        },
        [&](std::size_t row, const Outputs& outputs) {
          descriptors[static_cast<std::int64_t>(row)].copy_(outputs.rows[0][0]);
        });
    cluster_->world.sum(std::span(descriptors.data_ptr<float>(), descriptors.numel()));
    return validation_accuracy(descriptor_matcher(descriptors.to(network_.device())),
                               {.graph = *graph_, .episodes = episodes, .cluster = *cluster_});
  }

 private:
  std::size_t threads() const { return cluster_->placement.threads; }

  std::vector<TrackedClips> read(std::size_t step) const {
    std::vector<std::size_t> rows;
    episodes_.visit(step, 1, [&](std::size_t, const Episode& drawn) {
      rows = drawn.support;
      rows.insert(rows.end(), drawn.query.begin(), drawn.query.end());
    });
    std::vector<TrackedClips> clips(own_.size());
    parallel_for(clips.size(), threads(), [&](std::size_t i) {
      const std::size_t video = episodes_.videos()[rows[own_[i]]];
      graph_->read_video(video,
                         [&] { clips[i] = reader_.for_training(video, step * rows.size() + own_[i]); });
    });
    return clips;
  }

  const Graph* graph_;
  const TrokensOptions* options_;
  const Cluster* cluster_;
  EpisodeSet episodes_;
  ClipReader reader_;
  TrokensNetwork network_;
  std::unique_ptr<TensorSum> sum_;
  std::map<int, std::int64_t> classes_;  // From the dataset's labels to the classifier's.
  std::vector<std::int64_t> own_;
  std::future<std::vector<TrackedClips>> next_;  // Declared last, because it uses the other members.
};

}  // namespace

double trokens_lr(double peak, std::size_t epoch, std::size_t epochs) {
  if (10 * epoch < epochs)
    return peak * (0.01 + 0.99 * static_cast<double>(10 * epoch) / static_cast<double>(epochs));
  if (10 * epoch < 4 * epochs) return peak;
  return 10 * epoch < 8 * epochs ? peak / 10 : peak / 100;
}

// The loss is the cross-entropy of the classifier on all videos, plus that of Bi-MHM on the queries.
// Only the supports' graph is kept while queries pass a few at a time, so memory does not grow with them.
double trokens_backward(const TrokensHead& head, const nn::Context& context, const TrokensEpisode& episode,
                        const TensorSum& sum) {
  const c10::Device device = context.params["cls_token"].device();
  const auto ways = static_cast<std::int64_t>(episode.shape.ways);
  const auto shots = static_cast<std::int64_t>(episode.shape.shots);
  const auto queries = static_cast<std::int64_t>(episode.shape.queries);
  const at::Tensor way_of =
      at::cat({at::arange(ways).repeat_interleave(shots), at::arange(ways).repeat_interleave(queries)})
          .index({at::tensor(episode.own)})
          .to(device);
  const at::Tensor classes = at::tensor(episode.classes).to(device);
  const auto class_loss = [&](const TrokensHead::Output& output, const at::Tensor& way) {
    constexpr double smoothing = 0.1;
    return at::cross_entropy_loss(TrokensHead::class_logits(context, output.class_token),
                                  classes.index({way}), {}, at::Reduction::Sum, -100, smoothing) /
           (ways * (shots + queries));
  };

  const std::int64_t supports = std::ranges::lower_bound(episode.own, ways * shots) - episode.own.begin();
  at::Tensor own_share = at::zeros({ways, head.frames, head.points, head.width}, device);
  at::Tensor support_loss;
  if (supports > 0) {
    const TrokensHead::Output output = episode.forward(0, supports);
    own_share = own_share.index_add(0, way_of.slice(0, 0, supports), output.tokens / shots);
    support_loss = class_loss(output, way_of.slice(0, 0, supports));
  }
  const at::Tensor means = own_share.detach().clone();
  sum(means);
  at::Tensor prototypes = frame_descriptors(means).requires_grad_();
  prototypes.mutable_grad() = at::zeros_like(prototypes);

  at::Tensor loss = at::zeros({}, device);
  const auto at_once = static_cast<std::int64_t>(episode.videos_at_once);
  for (std::int64_t first = supports; first < way_of.size(0); first += at_once) {
    const at::Tensor way = way_of.slice(0, first, first + at_once);
    const TrokensHead::Output output = episode.forward(first, way.size(0));
    const at::Tensor costs = nn::ops::frame_costs(frame_descriptors(output.tokens).unsqueeze(0),
                                                  prototypes.unsqueeze(0), video_cosine_epsilon);
    const at::Tensor part =
        class_loss(output, way) +
        at::cross_entropy_loss(-hausdorff_distance(costs)[0], way, {}, at::Reduction::Sum) / (ways * queries);
    part.backward();
    loss += part.detach();
  }

  sum(prototypes.grad());
  if (supports == 0) return loss.item<double>();
  const at::Tensor through_own = frame_descriptors(means + (own_share - own_share.detach()));
  (support_loss + (through_own * prototypes.grad()).sum()).backward();
  return (loss + support_loss.detach()).item<double>();
}

void train_trokens(TrainConfig config, const TrokensOptions& options, const EpisodicTraining& episodic,
                   const TrackedVideos& tracked, const Cluster& cluster) {
  const Graph& graph = tracked.graph();
  const EpisodicTraining::Recipe& recipe = episodic.recipe();
  const DatasetRecipe defaults = recipe_for(episodic.published());
  config.name = "training trokens";
  config.steps_per_epoch =
      recipe.episodes_per_epoch > 0 ? recipe.episodes_per_epoch : defaults.episodes_per_epoch;
  config.optimiser = {.weight_decay = options.weight_decay, .undecayed = {"cls_token"}};
  config.lr = [&](std::size_t step) {
    return trokens_lr(recipe.learning_rate, step / config.steps_per_epoch, recipe.epochs);
  };

  // More shots would need every point's tokens of the whole split, each time.
  const std::optional<EpisodeSet> validation = episodic.validation_episodes(graph, 1);
  const nn::Tf32Scope tensor_cores(devices_of(cluster.placement)[0], graph.allows_tf32());
  TrokensTrainer trainer(options, episodic, tracked, cluster, config.epochs * config.steps_per_epoch);
  run_training(
      config,
      {.initial = trainer.weights(defaults.classes).draw(episodic.seed()),
       .backward = [&](const nn::NamedTensors& weights,
                       const Step& step) { return trainer.backward(weights, step.number); },
       .validate = [&](const nn::NamedTensors& weights) { return trainer.validate(weights, *validation); }},
      trainer.sum(), cluster);
}

}  // namespace reelmark::tasks
