#include <c10/core/InferenceMode.h>

#include <utility>

#include "reelmark/cluster/devices.hpp"
#include "reelmark/ops/ops.hpp"
#include "reelmark/training/linear_heads.hpp"
#include "tensors.hpp"

namespace reelmark {
namespace {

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

std::vector<Verdict> judge_head(const LinearHead& head, const Examples& examples,
                                const Placement& placement) {
  const c10::InferenceMode no_autograd;
  const c10::Device device = devices_of(placement)[0];
  const at::Tensor centre = as_tensor(head.centre, device);
  const at::Tensor weights = as_tensor(head.weights, device);
  const at::Tensor bias = as_tensor(head.bias, device);
  std::vector<Verdict> verdicts;
  for (const at::Tensor& block : as_tensor(examples.features, device).split(block_rows)) {
    const Matrix logits = as_matrix(ops::matmul(block - centre, weights) + bias);
    for (std::size_t row = 0; row < logits.rows; ++row)
      verdicts.push_back(judge(logits.row(row), examples.labels[verdicts.size()]));
  }
  return verdicts;
}

}  // namespace reelmark
