// L2-penalised softmax regression by Nesterov's method, in the basis of the features' principal axes.
// There the Hessian is bounded by a diagonal, variance / 2 + weight decay, and dividing the gradient by
// that makes one learning rate suit features of any scale or correlation. The dynamics are smooth and
// blind to the choice of axes, so the rounding of another rank count does not grow.
#include "train/linear_heads.hpp"

#include <c10/core/InferenceMode.h>

#include <map>
#include <numbers>

#include "core/faults.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "dist/devices.hpp"
#include "metrics/ranking.hpp"
#include "nn/gpu_modes.hpp"
#include "nn/ops/matrices.hpp"
#include "nn/ops/ops.hpp"
#include "train/principal_axes.hpp"

namespace reelmark::train {
namespace {

// Heads that share a basis, side by side in one matrix.
class Heads {
 public:
  Heads(const Basis& basis, std::span<const HeadSettings> settings, std::int64_t classes)
      : basis_(&basis), settings_(settings) {
    std::vector<double> lrs;
    std::vector<double> decays;
    for (const HeadSettings& head : settings) {
      lrs.push_back(head.learning_rate);
      decays.push_back(head.weight_decay);
    }
    const at::Tensor variances = basis.variances.view({-1, 1, 1});
    decay_ = at::tensor(decays).to(variances.options()).unsqueeze(1).repeat({variances.size(0), 1, 1});
    decay_.select(0, -1).zero_();  // The bias has no weight decay.
    const at::Tensor lr = at::tensor(lrs).to(variances.options()).unsqueeze(1);
    step_size_ = 1 / (variances / (2 * lr) + decay_ / lr.clamp_max(1));
    weights_ = at::zeros({variances.size(0), std::ssize(settings), classes}, variances.options());
    velocity_ = at::zeros_like(weights_);
  }

  // This rank's part of the gradient of a batch's mean cross-entropy.
  at::Tensor gradient(const at::Tensor& rows, const at::Tensor& labels, double batch_size) const {
    const at::IntArrayRef heads_and_classes = weights_.sizes().slice(1);
    const at::Tensor inputs = basis_->inputs.index_select(0, rows);
    const at::Tensor errors =
        nn::ops::matmul(inputs, weights_.flatten(1)).unflatten(1, heads_and_classes).softmax(-1);
    const at::Tensor truth =
        labels.index_select(0, rows).view({rows.size(0), 1, 1}).expand({rows.size(0), errors.size(1), 1});
    errors.scatter_(-1, truth, errors.gather(-1, truth) - 1);
    return (nn::ops::matmul(inputs.t(), errors.flatten(1)) / batch_size).unflatten(1, heads_and_classes);
  }

  void step(const at::Tensor& gradient, double momentum, double lr_factor) {
    gradient.addcmul_(weights_, decay_).mul_(step_size_);
    at::add_out(velocity_, gradient, velocity_, momentum);
    weights_.sub_(gradient.add_(velocity_, momentum), lr_factor);
  }

  // Converts the weights from the principal axes back to the original features.
  void append_to(std::vector<LinearHead>& heads, const at::Tensor& centre) const {
    for (std::int64_t i = 0; i < std::ssize(settings_); ++i) {
      const at::Tensor weights = weights_.select(1, i);
      heads.push_back({.settings = settings_[i],
                       .centre = nn::as_matrix(centre),
                       .weights = nn::as_matrix(nn::ops::matmul(basis_->axes, weights.slice(0, 0, -1))),
                       .bias = nn::as_matrix(weights.slice(0, -1))});
    }
  }

 private:
  const Basis* basis_;
  std::span<const HeadSettings> settings_;
  at::Tensor weights_;  // [axes + 1, heads, classes]
  at::Tensor velocity_;
  at::Tensor decay_;
  at::Tensor step_size_;
};

struct Hyperparameters {
  double momentum;
  double lr;
};

// A constant gradient moves the weights by lr / (1 - momentum) a step. A large effective lr gets to the
// optimum of a weak penalty, but also amplifies the batches' noise, which grows with the features' width.
Hyperparameters choose_hyperparameters(const Schedule& schedule, std::size_t examples, std::size_t width) {
  const auto batches = static_cast<double>(batches_in_epoch(examples, schedule.batch_size));
  const double noise = (batches - 1) * static_cast<double>(width) / static_cast<double>(examples);
  double effective_lr = std::clamp(static_cast<double>(schedule.steps) / 10, 10.0, 100.0);
  if (effective_lr * noise > 1) effective_lr = 1 / noise;
  return {.momentum = std::max(0.0, 1 - 1 / effective_lr), .lr = std::min(1.0, effective_lr)};
}

void descend(std::span<Heads> stacks, const Examples& train, c10::Device device, const Schedule& schedule,
             const TensorSum& sum) {
  const at::Tensor labels = at::tensor(train.labels).to(device, at::kLong);
  std::vector<std::int64_t> own_row(train.total, -1);
  for (std::size_t row = 0; row < train.positions.size(); ++row)
    own_row[train.positions[row]] = static_cast<std::int64_t>(row);

  const std::size_t batches = batches_in_epoch(train.total, schedule.batch_size);
  const auto steps = static_cast<double>(schedule.steps);
  const auto [momentum, lr] = choose_hyperparameters(schedule, train.total, train.features.columns);
  Progress progress("training heads", "steps", schedule.steps);
  std::vector<std::int64_t> order;
  for (std::size_t step = 0; step < schedule.steps; ++step) {
    stop_if_requested();
    const std::size_t batch = step % batches;
    if (batch == 0) {
      order = own_row;
      RandomStream(schedule.seed, "batches", step / batches).shuffle(std::span(order));
    }
    const std::size_t begin = batch * train.total / batches;
    const std::size_t end = (batch + 1) * train.total / batches;
    std::vector<std::int64_t> rows;
    std::copy_if(order.data() + begin, order.data() + end, std::back_inserter(rows),
                 [](auto row) { return row >= 0; });
    const at::Tensor picked = at::tensor(rows).to(device);
    for (Heads& heads : stacks) {
      const at::Tensor gradient = heads.gradient(picked, labels, static_cast<double>(end - begin));
      sum(gradient);
      heads.step(gradient, momentum,
                 lr * (1 + std::cos(std::numbers::pi * static_cast<double>(step) / steps)) / 2);
    }
    progress.advance();
  }
}

void for_each_block_of_logits(const LinearHead& head, const Examples& examples, const Placement& placement,
                              const std::function<void(const at::Tensor&)>& take) {
  const c10::InferenceMode no_autograd;
  const c10::Device device = devices_of(placement)[0];
  const at::Tensor centre = nn::as_tensor(head.centre, device);
  const at::Tensor weights = nn::as_tensor(head.weights, device);
  const at::Tensor bias = nn::as_tensor(head.bias, device);
  for (const at::Tensor& block : nn::as_tensor(examples.features, device).split(block_rows))
    take(nn::ops::matmul(block - centre, weights) + bias);
}

}  // namespace

std::vector<HeadSettings> HeadGrid::points() const {
  std::vector<HeadSettings> all;
  for (const bool scaling : standardise) {
    for (const double lr : learning_rate) {
      for (const double decay : weight_decay)
        all.push_back({.standardise = scaling, .learning_rate = lr, .weight_decay = decay});
    }
  }
  return all;
}

struct HeadTrainer::State {
  Examples train;
  int classes;
  const TensorSum& sum;
  Group group;
  at::Tensor features;
  Moments moments{features, train.positions, train.total, sum};
  std::map<bool, Basis> bases;  // By `standardise`, once needed.
};

HeadTrainer::HeadTrainer(Examples train, int classes, const TensorSum& sum, const Cluster& cluster) {
  const c10::InferenceMode no_autograd;
  at::Tensor features = nn::as_tensor(train.features, devices_of(cluster.placement)[0]);
  state_ = std::make_unique<State>(std::move(train), classes, sum, cluster.world, std::move(features));
}

HeadTrainer::~HeadTrainer() = default;

std::vector<LinearHead> HeadTrainer::fit(std::span<const HeadSettings> heads, const Schedule& schedule) {
  const c10::InferenceMode no_autograd;
  auto& [train, classes, sum, group, features, moments, bases] = *state_;
  std::vector<Heads> stacks;
  for (auto first = heads.begin(); first != heads.end();) {
    const bool standardise = first->standardise;
    const auto last = std::ranges::find(first, heads.end(), !standardise, &HeadSettings::standardise);
    const Basis& basis =
        bases.try_emplace(standardise, features, moments, standardise, sum, group).first->second;
    stacks.emplace_back(basis, std::span(first, last), classes);
    first = last;
  }
  // The bases needed full fp32. The descent works on whitened features, so TF32 is enough.
  const nn::Tf32Scope tensor_cores(features.device(), schedule.allows_tf32);
  descend(stacks, train, features.device(), schedule, sum);
  std::vector<LinearHead> fitted;
  for (const Heads& stack : stacks) stack.append_to(fitted, moments.mean);
  return fitted;
}

std::vector<Prediction> predict_with(const LinearHead& head, const Examples& examples,
                                     const Placement& placement) {
  std::vector<Prediction> predictions;
  for_each_block_of_logits(head, examples, placement, [&](const at::Tensor& block) {
    const Matrix logits = nn::as_matrix(block);
    const Matrix probabilities = nn::as_matrix(block.softmax(1));
    for (std::size_t row = 0; row < logits.rows; ++row)
      predictions.push_back(
          predict(logits.row(row), probabilities.row(row), examples.labels[predictions.size()]));
  });
  return predictions;
}

std::vector<int> places_with(const LinearHead& head, const Examples& examples, const Placement& placement) {
  std::vector<int> places;
  for_each_block_of_logits(head, examples, placement, [&](const at::Tensor& block) {
    const Matrix logits = nn::as_matrix(block);
    for (std::size_t row = 0; row < logits.rows; ++row)
      places.push_back(place_of(logits.row(row), examples.labels[places.size()]));
  });
  return places;
}

}  // namespace reelmark::train
