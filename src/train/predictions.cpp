#include <c10/core/InferenceMode.h>

#include "dist/devices.hpp"
#include "metrics/ranking.hpp"
#include "nn/ops/ops.hpp"
#include "train/linear_heads.hpp"
#include "train/tensors.hpp"

namespace reelmark {

Prediction predict(std::span<const float> scores, int label) {
  return {.predicted = static_cast<int>(std::ranges::max_element(scores) - scores.begin()),
          .place = place_of(scores, label)};
}

std::vector<Prediction> predict_with(const LinearHead& head, const Examples& examples,
                                const Placement& placement) {
  const c10::InferenceMode no_autograd;
  const c10::Device device = devices_of(placement)[0];
  const at::Tensor centre = as_tensor(head.centre, device);
  const at::Tensor weights = as_tensor(head.weights, device);
  const at::Tensor bias = as_tensor(head.bias, device);
  std::vector<Prediction> verdicts;
  for (const at::Tensor& block : as_tensor(examples.features, device).split(block_rows)) {
    const Matrix logits = as_matrix(ops::matmul(block - centre, weights) + bias);
    for (std::size_t row = 0; row < logits.rows; ++row)
      verdicts.push_back(predict(logits.row(row), examples.labels[verdicts.size()]));
  }
  return verdicts;
}

}  // namespace reelmark
