#include <ATen/ATen.h>

#include <cmath>

#include "core/kernels/kernels.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

float length_of(float squared) { return std::max(std::sqrt(squared), 1e-12F); }

// The feature rows that one episode of a batch's `support` or `query` names.
std::span<const std::int64_t> rows_in(const at::Tensor& batch, std::int64_t episode) {
  return {batch.const_data_ptr<std::int64_t>() + episode * batch.stride(0),
          static_cast<std::size_t>(batch.numel() / batch.size(0))};
}

at::Tensor prototype_logits(const Matrix& features, const std::vector<float>& lengths,
                            const EpisodeBatch& batch) {
  const kernels::Table& kernel = kernels::best();
  const std::int64_t ways = batch.support.size(1);
  const std::int64_t shots = batch.support.size(2);
  const std::int64_t queries = batch.query.size(1);
  at::Tensor logits = at::empty({batch.query.size(0), queries, ways});
  std::vector<float> prototype(features.columns);
  std::vector<float> dots(queries + 1);
  std::vector<const float*> support;
  std::vector<const float*> compared;
  for (std::int64_t episode = 0; episode < logits.size(0); ++episode) {
    const std::span support_rows = rows_in(batch.support, episode);
    const std::span query_rows = rows_in(batch.query, episode);
    support.clear();
    for (const std::int64_t row : support_rows) support.push_back(features.row(row).data());
    compared.clear();
    for (const std::int64_t row : query_rows) compared.push_back(features.row(row).data());
    // The prototype's product with itself gives its length in the same call.
    if (shots > 1) compared.push_back(prototype.data());

    float* out = logits.data_ptr<float>() + episode * queries * ways;
    for (std::int64_t way = 0; way < ways; ++way) {
      // The sum stands for the mean, since a cosine ignores scale.
      if (shots > 1) kernel.sum_rows(&support[way * shots], shots, std::ssize(prototype), prototype.data());
      kernel.dot_rows(shots > 1 ? prototype.data() : support[way], compared.data(), std::ssize(compared),
                      std::ssize(prototype), dots.data());
      const float length = shots > 1 ? length_of(dots[queries]) : lengths[support_rows[way]];
      for (std::int64_t query = 0; query < queries; ++query)
        out[query * ways + way] = dots[query] / (lengths[query_rows[query]] * length);
    }
  }
  return logits;
}

}  // namespace

Matcher cpu_prototype_matcher(const std::shared_ptr<const Matrix>& features) {
  std::vector<float> lengths(features->rows);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const float* row = features->row(i).data();
    kernels::best().dot_rows(row, &row, 1, std::ssize(features->row(i)), &lengths[i]);
    lengths[i] = length_of(lengths[i]);
  }
  return {.logits = [=](const EpisodeBatch& batch) { return prototype_logits(*features, lengths, batch); }};
}

}  // namespace reelmark::tasks
