#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include "core/log.hpp"
#include "dist/devices.hpp"
#include "dist/gpus.hpp"
#include "engine/tensor_pool.hpp"
#include "tasks/finetune/finetuning.hpp"
#include "train/captured_pass.hpp"

namespace reelmark::tasks {
namespace {

using Role = nn::Weight::Role;
using Observer = std::function<void(const std::string&, const at::Tensor&)>;

// Of a GPU's free memory. The rest is for the clips, the gradients in flight and the block being recomputed.
constexpr std::size_t activation_percent = 55;

Optimiser::Kind kind_of(const Recipe& recipe) {
  if (recipe.optimiser == "sgd") return Optimiser::Kind::sgd;
  return recipe.optimiser == "adam" ? Optimiser::Kind::adam : Optimiser::Kind::adamw;
}

bool changes(const Recipe& recipe, Role role) {
  if (role == Role::constant) return false;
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
        can_capture_(!device_.is_cpu() && !job_.loss && !job_.network->waits_for_device &&
                     recipe_.batch_size % recipe_.micro_batches() == 0),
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

  double backward(const nn::NamedTensors& changing, const Step& step) {
    const nn::NamedTensors weights = with_fixed(changing);
    if (!activation_bytes_) prepare_device(weights);
    for (const auto& [name, cast] : casts_) {
      if (changing.contains(name)) cast.copy_(changing.at(name).detach());
    }
    const at::Tensor total = at::zeros({}, device_);
    const at::Tensor loss_scale = at::full({}, step.loss_scale, total.options());
    for (const std::size_t micro_batch : micro_batches_) {
      std::vector inputs = inputs_of(step.number, micro_batch);
      inputs.push_back(loss_scale);
      const auto pass = [&](at::TensorList given, const nn::Drawer& drawer, bool overlaps = false) {
        const Observer observe = [&](const std::string& name, const at::Tensor& statistic) {
          weights.at(name).grad().add_(statistic.detach(), share_of(micro_batch));
        };
        nn::Context context = context_of(weights, observe, drawer);
        context.training.casts = &casts_;
        const at::Tensor loss = share_of(micro_batch) * loss_of(context, given, step.number, micro_batch);
        if (overlaps) step.before_last_backward();
        (loss * given.back()).backward();
        return loss.detach();
      };
      const at::Generator generator = generator_of(step.number, micro_batch);
      if (can_capture_ && !captured_ && micro_batch == micro_batches_[0])
        capture(pass, inputs, generator, changing);
      total.add_(captured_ ? (*captured_)(inputs, generator)
                           : pass(inputs, nn::drawer_for(generator, device_),
                                  overlaps_ && micro_batch == micro_batches_.back()));
    }
    return total.item<double>();
  }

  // Frees the graph's activations for other work. The next step captures it again.
  void release_graph() { captured_.reset(); }

  // Makes each running statistic its plain mean over the batches from `first_step` on.
  void recompute_statistics(const nn::NamedTensors& changing, std::size_t first_step) const {
    if (recipe_.precise_norm_batches == 0) return;
    const nn::NamedTensors weights = with_fixed(changing);
    nn::NamedTensors means;
    for (const auto& [name, momentum] : optimiser_.statistics) means[name] = at::zeros_like(weights.at(name));
    for (std::size_t step = first_step; !means.empty() && step < first_step + recipe_.precise_norm_batches;
         ++step) {
      for (const std::size_t micro_batch : micro_batches_) {
        const Observer observe = [&](const std::string& name, const at::Tensor& statistic) {
          means[name].add_(statistic,
                           share_of(micro_batch) / static_cast<double>(recipe_.precise_norm_batches));
        };
        loss_of(context_of(weights, observe, nn::drawer_for(generator_of(step, micro_batch), device_)),
                inputs_of(step, micro_batch), step, micro_batch);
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
    if (weight.role == Role::statistic) optimiser_.statistics[weight.name] = weight.momentum;
    if (!is_decayed(recipe_, weight.role)) optimiser_.undecayed.push_back(weight.name);
  }

  double share_of(std::size_t micro_batch) const {
    return static_cast<double>(recipe_.micro_batch_begin(micro_batch + 1) -
                               recipe_.micro_batch_begin(micro_batch)) /
           static_cast<double>(recipe_.batch_size);
  }

  // Waits for the first step, by when the optimiser's state has taken its memory.
  void prepare_device(const nn::NamedTensors& weights) {
    for (const nn::Weight& weight : job_.network->weights) {
      if (weight.role != Role::matrix || job_.type == at::kFloat) continue;
      const at::Tensor& value = weights.at(weight.name);
      casts_[weight.name] = value.detach().to(
          job_.type, false, true,
          value.dim() == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::Contiguous);
    }
    activation_bytes_ =
        device_.is_cpu() ? SIZE_MAX : free_gpu_memory(device_.index()) / 100 * activation_percent;
  }

  void capture(const CapturedPass::Pass& pass, at::TensorList inputs, const at::Generator& generator,
               const nn::NamedTensors& changing) {
    std::vector<at::Tensor> gradients;
    for (const auto& [name, weight] : changing) gradients.push_back(weight.grad());
    try {
      captured_ = CapturedPass::of(pass, inputs, generator, gradients);
    } catch (const CapturedPass::Unusable& error) {
      can_capture_ = false;
      warn_from_any_rank(
          fmt::format("{}: the CUDA graph of a training pass {}, so its kernels are launched one by one",
                      device_.str(), error.what()));
    }
  }

  at::Generator generator_of(std::size_t step, std::size_t micro_batch) const {
    return nn::generator_for(job_.seed, "dropout", step * recipe_.micro_batches() + micro_batch);
  }

  // The clips and their targets, unless the task's own loss reads them.
  std::vector<at::Tensor> inputs_of(std::size_t step, std::size_t micro_batch) const {
    if (job_.loss) return {};
    const auto [clips, targets] = job_.clips(step, micro_batch);
    return {clips, targets};
  }

  nn::Context context_of(const nn::NamedTensors& weights, const Observer& observe, nn::Drawer drawer) const {
    return {.params = weights,
            .type = job_.type,
            .training = {.observe = recipe_.batch_norm == "batch" ? observe : nullptr,
                         .drop_path = recipe_.drop_path,
                         .drawer = std::move(drawer),
                         .activation_bytes = activation_bytes_.value_or(SIZE_MAX)}};
  }

  at::Tensor loss_of(const nn::Context& context, at::TensorList inputs, std::size_t step,
                     std::size_t micro_batch) const {
    if (job_.loss) return job_.loss(context, step, micro_batch);
    const at::Tensor& clips = inputs[0];
    const at::Tensor& targets = inputs[1];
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
  bool can_capture_;  // A graph needs every pass to have the same shapes.
  Optimiser optimiser_;
  nn::NamedTensors initial_;
  nn::NamedTensors fixed_;
  nn::NamedTensors casts_;
  std::optional<std::size_t> activation_bytes_;
  std::optional<CapturedPass> captured_;
};

}  // namespace

at::Tensor head_outputs(const Tunable& network, const nn::Context& context, at::Tensor features,
                        double dropout) {
  if (const double kept = 1 - dropout; kept < 1) {
    features = features * context.training.drawer(
                              [kept, shape = features.sizes().vec()](const at::Generator& generator) {
                                return at::empty(shape).bernoulli_(kept, generator).div_(kept);
                              });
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
    trainer.release_graph();
    return finetuning.validate(trainer.with_fixed(weights));
  };
  const auto finish = [&](const nn::NamedTensors& weights) {
    trainer.release_graph();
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
