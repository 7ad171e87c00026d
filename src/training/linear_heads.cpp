// L2-penalised softmax regression by Nesterov's method, in the basis of the features' principal axes.
// There the Hessian is bounded by a diagonal, variance / 2 + weight decay, and dividing the gradient by
// that makes one learning rate suit features of any scale or correlation. The dynamics are smooth and
// blind to the choice of axes, so the rounding of another rank count does not grow.
#include "reelmark/training/linear_heads.hpp"

#include <ATen/ATen.h>
#include <c10/core/InferenceMode.h>

#include <numbers>
#include <numeric>
#include <utility>

#include "reelmark/cluster/devices.hpp"
#include "reelmark/support/progress.hpp"
#include "reelmark/support/random.hpp"

namespace reelmark {
namespace {

constexpr std::int64_t block_rows = 2048;  // Bounds the temporaries of a pass over all rows.

at::Tensor as_tensor(const Matrix& matrix, c10::Device device) {
  const std::array shape = {static_cast<std::int64_t>(matrix.rows),
                            static_cast<std::int64_t>(matrix.columns)};
  return at::from_blob(const_cast<float*>(matrix.values.data()), shape, at::kFloat).to(device);
}

// Centres, scales and rotates features, once for each choice of `standardise`.
class Basis {
 public:
  Basis(const at::Tensor& features, double total, const std::vector<bool>& standardise, const TensorSum& sum,
        const Group& group) {
    const std::int64_t width = features.size(1);
    const at::TensorOptions exact = features.options().dtype(at::kDouble);
    const at::Tensor mean = at::zeros({width}, exact);
    for (const at::Tensor& block : features.split(block_rows)) mean.add_(block.sum(0, false, at::kDouble));
    sum(mean);
    mean_ = mean.div_(total);
    const at::Tensor products = at::zeros({width, width}, exact);
    for (const at::Tensor& block : features.split(block_rows)) {
      const at::Tensor centred = block - mean_;
      products.addmm_(centred.t(), centred);
    }
    sum(products);

    const auto count = std::ssize(standardise);
    axes_ = at::zeros({count, width, width}, exact);
    variances_ = at::zeros({count, width}, exact);
    // Only the root decomposes, as ranks could differ on the signs of the axes. The sums hand them out.
    for (std::int64_t i = 0; group.is_root() && i < count; ++i)
      decompose(products.cpu() / total, standardise[i], i);
    sum(axes_);
    sum(variances_);
    axes_ = axes_.to(at::kFloat);
  }

  // [scalings, rows, D + 1]. The last feature is 1, for the bias.
  at::Tensor operator()(const at::Tensor& features) const {
    const at::Tensor inputs = at::ones({axes_.size(0), features.size(0), axes_.size(2) + 1}, axes_.options());
    for (std::int64_t row = 0; row < features.size(0); row += block_rows) {
      const at::Tensor centred = (features.slice(0, row, row + block_rows) - mean_).to(at::kFloat);
      inputs.slice(1, row, row + block_rows).slice(2, 0, -1).copy_(at::matmul(centred, axes_));
    }
    return inputs;
  }

  // [scalings, D + 1]
  at::Tensor variances() const { return at::constant_pad_nd(variances_, {0, 1}, 1).to(at::kFloat); }

 private:
  void decompose(const at::Tensor& covariance, bool standardise, std::int64_t slot) {
    const at::Tensor each = covariance.diagonal();
    const at::Tensor deviation = (standardise ? each : each.mean().expand_as(each)).sqrt();
    // A feature that varies only by rounding is left out rather than blown up.
    const at::Tensor scale = at::where(each.sqrt() > 1e-7 * mean_.cpu().abs(), 1 / deviation, 0);
    const auto [variances, axes] = at::linalg_eigh(covariance * at::outer(scale, scale));
    axes_[slot].copy_(axes * scale.unsqueeze(1));
    variances_[slot].copy_(variances.clamp_min(1e-9));
  }

  at::Tensor mean_;
  at::Tensor axes_;
  at::Tensor variances_;
};

class Heads {
 public:
  Heads(const Basis& basis, const HeadGrid& grid, std::int64_t classes) : classes_(classes) {
    const at::Tensor variances = basis.variances();
    std::vector<double> rates;
    std::vector<double> decays;
    for (std::size_t head = 0; head < grid.size() / grid.standardise.size(); ++head) {
      rates.push_back(grid.at(head).learning_rate);
      decays.push_back(grid.at(head).weight_decay);
    }
    decay_ = at::tensor(decays).to(variances.options()).unsqueeze(1).repeat({variances.size(1), 1, 1});
    decay_.select(0, -1).zero_();  // The bias is free.
    const at::Tensor rate = at::tensor(rates).to(variances.options()).unsqueeze(1);
    step_size_ = 1 / (variances.unsqueeze(2).unsqueeze(3) / (2 * rate) + decay_ / rate.clamp_max(1));
    weights_ =
        at::zeros({variances.size(0), variances.size(1), std::ssize(rates), classes}, variances.options());
    velocity_ = at::zeros_like(weights_);
  }

  // [scalings, rows, heads, classes]
  at::Tensor logits(const at::Tensor& inputs) const {
    return at::bmm(inputs, weights_.flatten(2)).unflatten(2, {weights_.size(2), classes_});
  }

  // Of the cross-entropy summed over these rows.
  at::Tensor gradient(const at::Tensor& inputs, const at::Tensor& labels) const {
    const at::Tensor errors = logits(inputs).softmax(-1);
    const at::Tensor truth =
        labels.view({1, -1, 1, 1}).expand({errors.size(0), labels.size(0), errors.size(2), 1});
    errors.scatter_(-1, truth, errors.gather(-1, truth) - 1);
    return at::bmm(inputs.transpose(1, 2), errors.flatten(2)).view_as(weights_);
  }

  void step(const at::Tensor& gradient, double batch_size, double momentum, double annealing) {
    gradient.div_(batch_size).addcmul_(weights_, decay_).mul_(step_size_);
    at::add_out(velocity_, gradient, velocity_, momentum);
    weights_.sub_(gradient.add_(velocity_, momentum), annealing);
  }

 private:
  std::int64_t classes_;
  at::Tensor weights_;  // [scalings, D + 1, heads, classes]
  at::Tensor velocity_;
  at::Tensor decay_;
  at::Tensor step_size_;
};

void fit(Heads& heads, const at::Tensor& inputs, const Examples& train, const Schedule& schedule,
         const TensorSum& sum) {
  const at::Tensor labels = at::tensor(train.labels).to(inputs.device(), at::kLong);
  std::vector<std::int64_t> own_row(train.total, -1);
  for (std::size_t row = 0; row < train.positions.size(); ++row)
    own_row[train.positions[row]] = static_cast<std::int64_t>(row);

  // An epoch is cut into equal batches, so that there is no short, noisy last one.
  const std::size_t batches = (train.total + schedule.batch_size - 1) / schedule.batch_size;
  const std::size_t steps = schedule.epochs * batches;
  // A longer run can afford more momentum, which is what reaches the optimum of a weak penalty.
  const double momentum = std::clamp(1 - 10 / static_cast<double>(steps), 0.9, 0.99);
  Progress progress("training heads", "steps", steps);
  std::vector<std::int64_t> order;
  for (std::size_t step = 0; step < steps; ++step) {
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
    const at::Tensor picked = at::tensor(rows).to(inputs.device());
    const at::Tensor gradient =
        heads.gradient(inputs.index_select(1, picked), labels.index_select(0, picked));
    sum(gradient);
    const double phase = std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps);
    heads.step(gradient, static_cast<double>(end - begin), momentum, (1 + std::cos(phase)) / 2);
    progress.update(step + 1, "summed by " + sum.name());
  }
}

Verdict judge(std::span<const float> logits, int label) {
  const auto ahead = [&](std::size_t other) {
    // Written so that a head that diverged to NaN is wrong.
    return std::cmp_less(other, label) ? !(logits[other] < logits[label]) : !(logits[other] <= logits[label]);
  };
  Verdict verdict{.predicted = static_cast<int>(std::ranges::max_element(logits) - logits.begin())};
  for (std::size_t other = 0; other < logits.size(); ++other)
    verdict.place += std::cmp_not_equal(other, label) && ahead(other) ? 1 : 0;
  return verdict;
}

}  // namespace

HeadSettings HeadGrid::at(std::size_t head) const {
  return {.standardise = standardise[head / weight_decay.size() / learning_rate.size()],
          .learning_rate = learning_rate[head / weight_decay.size() % learning_rate.size()],
          .weight_decay = weight_decay[head % weight_decay.size()]};
}

std::vector<std::vector<Verdict>> train_linear_heads(const Examples& train, const Examples& held_out,
                                                     int classes, const HeadGrid& grid,
                                                     const Schedule& schedule, const TensorSum& sum,
                                                     const Cluster& cluster) {
  const c10::InferenceMode no_autograd;
  const c10::Device device = devices_of(cluster.placement)[0];
  const at::Tensor features = as_tensor(train.features, device);
  const Basis basis(features, static_cast<double>(train.total), grid.standardise, sum, cluster.world);
  Heads heads(basis, grid, classes);
  fit(heads, basis(features), train, schedule, sum);

  std::vector<std::vector<Verdict>> verdicts(grid.size());
  const std::int64_t logits_in_a_row = static_cast<std::int64_t>(grid.size()) * classes;
  const std::int64_t rows = std::clamp<std::int64_t>((1 << 24) / logits_in_a_row, 1, block_rows);
  for (const at::Tensor& block : as_tensor(held_out.features, device).split(rows)) {
    const at::Tensor logits = heads.logits(basis(block)).transpose(1, 2).cpu().contiguous();
    const float* next = logits.const_data_ptr<float>();
    for (std::vector<Verdict>& of_head : verdicts) {
      for (std::int64_t row = 0; row < block.size(0); ++row, next += classes) {
        of_head.push_back(judge(std::span(next, classes), held_out.labels[of_head.size()]));
      }
    }
  }
  return verdicts;
}

}  // namespace reelmark
