#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include "dist/devices.hpp"
#include "engine/tensor_pool.hpp"
#include "tasks/finetune/finetuning.hpp"

namespace reelmark::tasks {
namespace {

using Role = nn::Weight::Role;
using Observer = std::function<void(const std::string&, const at::Tensor&)>;

Optimiser::Kind kind_of(const Recipe& recipe) {
  if (recipe.optimiser == "sgd") return Optimiser::Kind::sgd;
  return recipe.optimiser == "adam" ? Optimiser::Kind::adam : Optimiser::Kind::adamw;
}

bool changes(const Recipe& recipe, Role role) {
  if (role == Role::statistic) return recipe.batch_norm == "batch";
  return recipe.trained == "all" || (recipe.trained == "head_and_norm" && role == Role::last_norm);
}

bool is_decayed(const Recipe& recipe, Role role) {
  return recipe.undecayed == "vectors" ? role == Role::matrix
                                       : recipe.undecayed == "none" || role != Role::batch_norm;
}

class Finetuner {
 public:
  Finetuner(const Finetuning& finetuning, const TensorSum& sum, const Cluster& cluster)
      : job_(finetuning),
        recipe_(finetuning.recipe),
        sum_(sum),
        device_(devices_of(cluster.placement)[0]),
        micro_batches_(recipe_.own_micro_batches(cluster.world)),
        overlaps_(cluster.world.size() > 1),
        optimiser_{.kind = kind_of(recipe_),
                   .weight_decay = recipe_.weight_decay,
                   .momentum = recipe_.momentum,
                   .layer_decay = recipe_.layer_decay} {
    const nn::NamedTensors values = job_.network->initial_values();
    for (const nn::Weight& weight : job_.network->weights) {
      if (changes(recipe_, weight.role)) {
        add(weight, values.at(weight.name));
      } else {
        fixed_[weight.name] = values.at(weight.name).to(device_);
      }
    }
    for (const auto& [name, value] : fresh_head(job_)) {
      add({.name = name,
           .role = value.dim() > 1 ? Role::matrix : Role::vector,
           .layer = job_.network->last_layer},
          value);
    }
  }

  const Optimiser& optimiser() const { return optimiser_; }
  nn::NamedTensors take_initial() { return std::move(initial_); }

  nn::NamedTensors with_fixed(nn::NamedTensors weights) const {
    weights.insert(fixed_.begin(), fixed_.end());
    return weights;
  }

  double backward(const nn::NamedTensors& changing, const Step& step) const {
    const nn::NamedTensors weights = with_fixed(changing);
    const at::Tensor total = at::zeros({}, device_);
    for (const std::size_t micro_batch : micro_batches_) {
      const Observer observe = [&](const std::string& name, const at::Tensor& statistic) {
        weights.at(name).grad().add_(statistic.detach(), share_of(micro_batch));
      };
      const at::Tensor loss = share_of(micro_batch) * loss_of(weights, step.number, micro_batch, observe);
      if (overlaps_ && micro_batch == micro_batches_.back()) step.before_last_backward();
      (loss * step.loss_scale).backward();
      total.add_(loss.detach());
    }
    return total.item<double>();
  }

  // Makes each running statistic its plain mean over the batches from `first_step` on.
  void recompute_statistics(const nn::NamedTensors& changing, std::size_t first_step) const {
    if (recipe_.precise_norm_batches == 0) return;
    const nn::NamedTensors weights = with_fixed(changing);
    nn::NamedTensors means;
    for (const std::string& name : optimiser_.statistics) means[name] = at::zeros_like(weights.at(name));
    for (std::size_t step = first_step; !means.empty() && step < first_step + recipe_.precise_norm_batches;
         ++step) {
      for (const std::size_t micro_batch : micro_batches_) {
        loss_of(weights, step, micro_batch, [&](const std::string& name, const at::Tensor& statistic) {
          means[name].add_(statistic,
                           share_of(micro_batch) / static_cast<double>(recipe_.precise_norm_batches));
        });
      }
    }
    for (const auto& [name, mean] : means) {
      sum_(mean);
      weights.at(name).copy_(mean);
    }
  }

 private:
  void add(const nn::Weight& weight, const at::Tensor& value) {
    initial_[weight.name] = value;
    optimiser_.layers[weight.name] = weight.layer;
    if (weight.role == Role::statistic) optimiser_.statistics.push_back(weight.name);
    if (!is_decayed(recipe_, weight.role)) optimiser_.undecayed.push_back(weight.name);
  }

  double share_of(std::size_t micro_batch) const {
    return static_cast<double>(recipe_.micro_batch_begin(micro_batch + 1) -
                               recipe_.micro_batch_begin(micro_batch)) /
           static_cast<double>(recipe_.batch_size);
  }

  at::Tensor loss_of(const nn::NamedTensors& weights, std::size_t step, std::size_t micro_batch,
                     const Observer& observe) const {
    const nn::Context context{
        .params = weights,
        .type = job_.type,
        .training = {.observe = recipe_.batch_norm == "batch" ? observe : nullptr,
                     .drop_path = recipe_.drop_path,
                     .generator = nn::generator_for(job_.seed, "dropout",
                                                    step * recipe_.micro_batches() + micro_batch)}};
    if (job_.loss) return job_.loss(context, step, micro_batch);
    const auto [clips, targets] = job_.clips(step, micro_batch);
    const at::Tensor logits =
        head_outputs(*job_.network, context, job_.network->features(context, clips), recipe_.dropout);
    const double even = recipe_.smoothing / static_cast<double>(job_.multi_label ? 2 : job_.classes);
    const at::Tensor smooth = targets * (1 - recipe_.smoothing) + even;
    if (job_.multi_label) return at::binary_cross_entropy_with_logits(logits, smooth);
    return -(smooth * logits.log_softmax(1)).sum(1).mean();
  }

  const Finetuning& job_;
  const Recipe& recipe_;
  const TensorSum& sum_;
  c10::Device device_;
  std::vector<std::size_t> micro_batches_;
  bool overlaps_;
  Optimiser optimiser_;
  nn::NamedTensors initial_;
  nn::NamedTensors fixed_;
};

}  // namespace

at::Tensor head_outputs(const Tunable& network, const nn::Context& context, at::Tensor features,
                        double dropout) {
  if (const double kept = 1 - dropout; kept < 1) {
    const at::Tensor mask =
        at::empty(features.sizes()).bernoulli_(kept, context.training.generator).div_(kept);
    features = features * mask.to(features.device(), /*non_blocking=*/true);
  }
  return nn::linear({context.params}, network.head_name, features);
}

nn::NamedTensors fresh_head(const Finetuning& finetuning) {
  const std::string name = finetuning.network->head_name;
  nn::WeightList head;
  if (const double head_std = finetuning.recipe.head_std; head_std > 0) {
    head.add(name + ".weight", {finetuning.classes, finetuning.network->width}, nn::Init::normal(head_std));
    head.add(name + ".bias", {finetuning.classes}, nn::Init::constant(0));
  } else {
    head.add_linear(name, finetuning.classes, finetuning.network->width);
  }
  return head.draw(finetuning.seed);
}

void finetune(const Finetuning& finetuning, TrainConfig config, const TensorSum& sum,
              const Cluster& cluster) {
  const Recipe& recipe = finetuning.recipe;
  if (recipe.micro_batches() % cluster.world.size() != 0) {
    spdlog::warn("{}: a step has {}, so some of the {} ranks wait; ranks_per_training should divide that",
                 config.name, counted(recipe.micro_batches(), "pass"), cluster.world.size());
  }
  Finetuner trainer(finetuning, sum, cluster);
  config.epochs = recipe.epochs;
  config.validate_every = finetuning.validate ? 1 : 0;
  config.optimiser = trainer.optimiser();
  config.lr = [&](std::size_t step) { return recipe.lr(step, config.steps_per_epoch); };
  config.scales_loss = finetuning.type == at::kHalf;
  const TensorPool pool;
  const auto validate = [&](const nn::NamedTensors& weights) {
    return finetuning.validate(trainer.with_fixed(weights));
  };
  const auto finish = [&](const nn::NamedTensors& weights) {
    trainer.recompute_statistics(weights, config.epochs * config.steps_per_epoch);
  };
  run_training(config,
               {.initial = trainer.take_initial(),
                .backward = std::bind_front(&Finetuner::backward, &trainer),
                .validate = validate,
                .finish = finish},
               sum, cluster);
}

}  // namespace reelmark::tasks
