#include "tasks/localisation/detector.hpp"

#include <ATen/ATen.h>

#include "core/bytes.hpp"
#include "core/indices.hpp"
#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "engine/runner.hpp"
#include "engine/tensor_pool.hpp"
#include "nn/ops/matrices.hpp"

namespace reelmark::tasks {
namespace {

// The loss is divided by a running mean of the points that have a class, which the loop keeps as a statistic.
constexpr const char* positives_name = "positives";
constexpr double positives_momentum = 0.1;

// One rank's part of a step, stacked.
struct TrainingBatch {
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
    if (const std::optional<TrainingBatch> batch = own_batch(step.number)) {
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
  std::optional<TrainingBatch> own_batch(std::size_t step) const {
    std::vector<std::size_t> order = indices_below(job_.videos);
    RandomStream(job_.seed, "localisation order", step / steps_per_epoch()).shuffle(std::span(order));
    const auto length = static_cast<std::int64_t>(recipe_.length);
    std::vector<TrainingBatch> videos;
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
    const auto stacked = [&](at::Tensor TrainingBatch::* part) {
      std::vector<at::Tensor> parts;
      for (const TrainingBatch& video : videos) parts.push_back(video.*part);
      return at::stack(parts).to(device_);
    };
    return TrainingBatch{.features = stacked(&TrainingBatch::features),
                         .valid = stacked(&TrainingBatch::valid),
                         .classes = stacked(&TrainingBatch::classes),
                         .distances = stacked(&TrainingBatch::distances),
                         .kept = stacked(&TrainingBatch::kept).t()};
  }

  const LocalisationTraining& job_;
  const LocalisationRecipe& recipe_;
  const Group& group_;
  c10::Device device_;
};

constexpr double min_seconds = 1e-3;  // The official evaluators can take an empty segment for a match.

// With the head's classes, in seconds.
std::vector<Detection> segments_in(const Detector& detector, const ActionFormer::Output& output,
                                   double seconds, double annotated_seconds) {
  const LocalisationRecipe& recipe = detector.recipe;
  const std::vector<Detection> candidates =
      candidates_in(output, recipe.length, recipe.candidates, recipe.shortest);
  const auto time_at = [&](double position) {
    return std::clamp((position + 0.5) * seconds / static_cast<double>(recipe.length), 0.0,
                      annotated_seconds > 0 ? annotated_seconds : seconds);
  };
  std::vector<Detection> kept = soft_nms(candidates, recipe.nms_sigma, recipe.segments);
  for (Detection& found : kept) {
    const Segment steps =
        detector.class_scores != nullptr ? voted(found.when, candidates, voting_overlap) : found.when;
    found.when = {.start = time_at(steps.start), .end = time_at(steps.end)};
  }
  std::erase_if(kept, [](const Detection& found) { return found.when.end - found.when.start < min_seconds; });
  return kept;
}

std::vector<Detection> labelled(const Detector& detector, std::vector<Detection> segments,
                                const std::string& id) {
  if (detector.class_scores == nullptr) {
    for (Detection& found : segments) found.label = detector.labels[found.label];
    return segments;
  }
  std::vector<Detection> all;
  for (const auto& [label, score] : detector.class_scores->at(id)) {
    for (const Detection& found : segments)
      all.push_back({.label = label, .score = std::sqrt(score * found.score), .when = found.when});
  }
  return all;
}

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
                      .statistics = {{positives_name, 0.1}}};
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

Detections detect(const Detector& detector, const HeadInputs::Reader& read,
                  std::span<const std::size_t> videos, const Cluster& cluster) {
  const auto load = [&](c10::Device device) -> Forward {
    return [&, weights = nn::moved_to(detector.weights, device)](const Batch& batch) {
      const at::Tensor valid =
          at::ones({batch.values.size(0), batch.values.size(1)}, batch.values.options().dtype(at::kBool));
      const ActionFormer::Output output = detector.recipe.head({weights}, batch.values, valid);
      return std::vector{output.logits, output.distances, output.valid};
    };
  };
  const EventBenchmark& benchmark = *detector.benchmark;
  std::vector<double> seconds(videos.size());
  std::vector<std::vector<Detection>> own(videos.size());
  infer_shared(
      {.activity = "localising", .unit = "videos", .items = videos.size()}, cluster,
      std::make_shared<Module>(Module{.name = "ActionFormer",
                                      .load = load,
                                      .allows_tf32 = detector.allows_tf32,
                                      .memory_advice = "lower the evaluation's length or width"}),
      [&](std::size_t i) {
        const HeadInputs::Grid grid = read(videos[i]);
        seconds[i] = grid.seconds;
        return Inputs(nn::as_tensor(grid.features, at::kCPU).unsqueeze(0).clone());
      },
      [&](std::size_t i, const Outputs& outputs) {
        const ActionFormer::Output output{
            .logits = outputs.stacked(0), .distances = outputs.stacked(1), .valid = outputs.stacked(2)};
        own[i] =
            labelled(detector, segments_in(detector, output, seconds[i], benchmark.videos[videos[i]].seconds),
                     benchmark.dataset->videos[videos[i]].id);
      });

  Detections detections;
  for (const auto& theirs : gather(cluster.world, own)) {
    for (std::size_t i = 0; i < videos.size(); ++i)
      std::ranges::copy(theirs[i], std::back_inserter(detections[videos[i]]));
  }
  return detections;
}

}  // namespace reelmark::tasks
