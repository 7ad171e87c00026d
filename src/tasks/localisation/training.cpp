#include "tasks/localisation/training.hpp"
#include <ATen/ATen.h>
#include "core/indices.hpp"
#include "dist/devices.hpp"
#include "engine/tensor_pool.hpp"
#include "nn/ops/matrices.hpp"

namespace reelmark::tasks {

namespace {

// The loss is divided by a running mean of the points that have a class, which the loop keeps as a statistic.
constexpr const char* positives_name = "positives";
constexpr double positives_momentum = 0.1;

// One rank's part of a step, stacked.
struct Batch {
  at::Tensor features;
  at::Tensor valid;
  at::Tensor classes;
  at::Tensor distances;
  at::Tensor kept;
};

class DetectorTrainer {
 public:
  DetectorTrainer(const LocalisationTraining& training, const Cluster& cluster)
      : job_(training),
        recipe_(training.recipe),
        group_(cluster.world),
        device_(devices_of(cluster.placement)[0]) {}

  std::size_t steps_per_epoch() const { return job_.videos / recipe_.batch_size; }

  double backward(const nn::NamedTensors& weights, const Step& step) const {
    at::Tensor loss = at::zeros({}, device_);
    double positives = 0;
    if (const std::optional<Batch> batch = own_batch(step.number)) {
      const ActionFormer::Output output = recipe_.head({weights}, batch->features, batch->valid, batch->kept);
      loss = focal_loss(output, batch->classes, recipe_.smoothing) +
             recipe_.distance_weight * distance_iou_loss(output, batch->classes, batch->distances);
      positives = (output.valid & batch->classes.any(2)).sum().item<double>();
    }
    group_.sum(std::span(&positives, 1));
    positives = std::max(1.0, positives);
    const at::Tensor& mean = weights.at(positives_name);
    if (group_.is_root()) mean.grad().fill_(positives);
    loss = loss / std::lerp(mean.item<double>(), positives, positives_momentum);
    if (group_.size() > 1) step.before_last_backward();
    if (loss.requires_grad()) loss.backward();
    return loss.item<double>();
  }

 private:
  std::optional<Batch> own_batch(std::size_t step) const {
    std::vector<std::size_t> order = indices_below(job_.videos);
    RandomStream(job_.seed, "localisation order", step / steps_per_epoch()).shuffle(std::span(order));
    const auto length = static_cast<std::int64_t>(recipe_.length);
    std::vector<Batch> videos;
    for (std::size_t slot = group_.rank(); slot < recipe_.batch_size; slot += group_.size()) {
      const std::size_t draw = step * recipe_.batch_size + slot;
      Timeline part =
          randomly_cropped(job_.video(order[step % steps_per_epoch() * recipe_.batch_size + slot]),
                           RandomStream(job_.seed, "localisation crop", draw));
      PointTargets targets = point_targets(part.events, recipe_.length, job_.classes);
      const auto rows = static_cast<std::int64_t>(part.features.rows);
      const at::Tensor chances =
          at::rand({ActionFormer::branches}, nn::generator_for(job_.seed, "drop path", draw));
      videos.push_back(
          {.features = at::constant_pad_nd(nn::as_tensor(part.features, at::kCPU), {0, 0, 0, length - rows}),
           .valid = at::arange(length) < rows,
           .classes = nn::as_tensor(targets.classes, at::kCPU).clone(),
           .distances = nn::as_tensor(targets.distances, at::kCPU).clone(),
           .kept = (chances >= recipe_.drop_path) / (1 - recipe_.drop_path)});
    }
    if (videos.empty()) return std::nullopt;
    const auto stacked = [&](at::Tensor Batch::* part) {
      std::vector<at::Tensor> parts;
      for (const Batch& video : videos) parts.push_back(video.*part);
      return at::stack(parts).to(device_);
    };
    return Batch{.features = stacked(&Batch::features),
                 .valid = stacked(&Batch::valid),
                 .classes = stacked(&Batch::classes),
                 .distances = stacked(&Batch::distances),
                 .kept = stacked(&Batch::kept).t()};
  }

  const LocalisationTraining& job_;
  const LocalisationRecipe& recipe_;
  const Group& group_;
  c10::Device device_;
};

}  // namespace

void train_localisation(const LocalisationTraining& training, TrainConfig config, const Cluster& cluster) {
  const LocalisationRecipe& recipe = training.recipe;
  const DetectorTrainer trainer(training, cluster);
  nn::NamedTensors initial = recipe.head
                                 .weights(static_cast<std::int64_t>(training.video(0).features.columns),
                                          static_cast<std::int64_t>(training.classes))
                                 .draw(training.seed);
  config.epochs = recipe.epochs;
  config.steps_per_epoch = trainer.steps_per_epoch();
  config.optimiser = {.weight_decay = recipe.weight_decay,
                      .clip_norm = 1,
                      .ema_decay = recipe.ema_decay_for(config.epochs * config.steps_per_epoch),
                      .statistics = {positives_name}};
  for (const auto& [name, weight] : initial) {
    if (weight.dim() == 1) config.optimiser.undecayed.push_back(name);
  }
  initial[positives_name] = at::full({1}, recipe.first_positives);
  config.lr = [&](std::size_t step) { return recipe.lr(step, config.steps_per_epoch); };
  const TensorPool pool;
  run_training(config,
               {.initial = initial, .backward = std::bind_front(&DetectorTrainer::backward, &trainer)},
               *best_sum(cluster.world, cluster.placement), cluster);
}

}  // namespace reelmark::tasks
