#include <c10/core/InferenceMode.h>

#include "reelmark/cluster/devices.hpp"
#include "reelmark/metrics/ranking.hpp"
#include "reelmark/ops/ops.hpp"
#include "reelmark/training/linear_heads.hpp"
#include "tensors.hpp"

namespace reelmark {

Verdict verdict_on(std::span<const float> scores, int label) {
  return {.predicted = static_cast<int>(std::ranges::max_element(scores) - scores.begin()),
          .place = place_of(scores, label)};
}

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
      verdicts.push_back(verdict_on(logits.row(row), examples.labels[verdicts.size()]));
  }
  return verdicts;
}

}  // namespace reelmark
