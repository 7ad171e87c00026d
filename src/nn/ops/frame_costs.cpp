#include "nn/ops/frame_costs.hpp"

#include <ATen/ATen.h>

#include "core/kernels/kernels.hpp"
#include "nn/ops/ops.hpp"

namespace reelmark::nn::ops {
namespace {

using kernels::strip_frames;

// From [videos, T, D] to [videos, strips, even D + 1, 8].
at::Tensor as_strips(const at::Tensor& frames, bool rectify) {
  const std::int64_t width = (frames.size(2) + 1) / 2 * 2;
  at::Tensor strips = at::zeros(
      {frames.size(0), (frames.size(1) + strip_frames - 1) / strip_frames, width + 1, strip_frames});
  for (std::int64_t strip = 0; strip < strips.size(1); ++strip) {
    const at::Tensor part = frames.slice(1, strip * strip_frames, (strip + 1) * strip_frames);
    strips.select(1, strip).slice(1, 0, part.size(2)).slice(2, 0, part.size(1)).copy_(part.transpose(1, 2));
  }
  for (std::int64_t i = 0; i < strips.numel(); i += strips.stride(1)) {
    float* strip = strips.data_ptr<float>() + i;
    kernels::best().average_strips(&strip, 1, width, rectify, strip);
  }
  return strips;
}

}  // namespace

at::Tensor frame_costs(const at::Tensor& queries, const at::Tensor& supports, double epsilon) {
  const at::Tensor rows = queries.flatten(1, 2);
  const at::Tensor columns = supports.flatten(1, 2);
  const auto lengths = [](const at::Tensor& frames) { return frames.norm(2, -1, true).clamp_min(1e-12); };
  const at::Tensor cosines = rows.bmm(columns.mT()) / (lengths(rows) * lengths(columns).mT() + epsilon);
  return (1 - cosines)
      .view({queries.size(0), queries.size(1), queries.size(2), supports.size(1), supports.size(2)})
      .permute({2, 4, 0, 1, 3})
      .contiguous();
}

FrameBank::FrameBank(const at::Tensor& frames, FrameRule rule)
    : rule_(rule),
      frames_(frames.size(1)),
      in_strips_(uses_kernels(frames.options())),
      supports_(in_strips_ ? as_strips(frames, false) : frames),
      queries_(supports_) {
  if (rule.rectify) queries_ = in_strips_ ? as_strips(frames, true) : frames.relu();
}

std::int64_t FrameBank::floats_per_pair() const {
  return in_strips_ ? supports_.size(1) * supports_.size(1) * strip_frames * strip_frames
                    : frames_ * (4 * frames_ + supports_.size(2));
}

at::Tensor FrameBank::costs(const at::Tensor& queries, const at::Tensor& groups) const {
  if (in_strips_) return by_kernels(queries, groups);
  const at::Tensor means = supports_.index({groups.to(supports_.device())}).mean(2);
  return frame_costs(queries_.index({queries.to(queries_.device())}), rule_.rectify ? means.relu() : means,
                     rule_.epsilon);
}

at::Tensor FrameBank::by_kernels(const at::Tensor& queries, const at::Tensor& groups) const {
  const kernels::Table& kernel = kernels::best();
  const auto query = queries.accessor<std::int64_t, 2>();
  const auto group = groups.accessor<std::int64_t, 3>();
  const std::int64_t strips = supports_.size(1);
  const std::int64_t strip_floats = supports_.stride(1);
  const auto strip_of = [&](const at::Tensor& bank, std::int64_t video, std::int64_t strip) {
    return bank.const_data_ptr<float>() + (video * strips + strip) * strip_floats;
  };
  const bool averages = group.size(2) > 1 || rule_.rectify;
  const at::Tensor means = at::empty({averages ? group.size(1) * strips : 0, strip_floats});

  // An extra cache line in the stride keeps the pairs of frames out of each other's cache sets.
  const std::int64_t pairs = query.size(0) * query.size(1) * group.size(1);
  const at::Tensor out = at::empty({strips * strip_frames, strips * strip_frames, pairs / 32 * 32 + 48});
  std::vector<const float*> query_strips(query.size(1) * strips);
  std::vector<const float*> support_strips(group.size(1) * strips + 1, supports_.const_data_ptr<float>());
  std::vector<const float*> shots(group.size(2));
  std::vector<kernels::Index> query_offsets;
  std::vector<kernels::Index> support_offsets;
  for (std::int64_t i = 0; i < query.size(1) * strips; ++i)
    query_offsets.push_back(i % strips * strip_frames * out.stride(0) + i / strips * group.size(1));
  for (std::int64_t i = 0; i < group.size(1) * strips; ++i)
    support_offsets.push_back(i % strips * strip_frames * out.stride(1) + i / strips);
  const at::Tensor scratch = at::empty({kernel.strip_costs_scratch(supports_.size(2) - 1)});
  kernels::StripCosts task{.queries = query_strips.data(),
                           .query_offsets = query_offsets.data(),
                           .query_count = std::ssize(query_offsets),
                           .query_frame_stride = out.stride(0),
                           .supports = support_strips.data(),
                           .support_offsets = support_offsets.data(),
                           .support_count = std::ssize(support_offsets),
                           .support_frame_stride = out.stride(1),
                           .width = supports_.size(2) - 1,
                           .epsilon = static_cast<float>(rule_.epsilon),
                           .out = out.data_ptr<float>(),
                           .scratch = scratch.data_ptr<float>()};

  for (std::int64_t episode = 0; episode < query.size(0); ++episode) {
    for (std::int64_t i = 0; i < task.query_count; ++i)
      query_strips[i] = strip_of(queries_, query[episode][i / strips], i % strips);
    for (std::int64_t i = 0; i < task.support_count; ++i) {
      for (std::int64_t shot = 0; shot < group.size(2); ++shot)
        shots[shot] = strip_of(supports_, group[episode][i / strips][shot], i % strips);
      support_strips[i] = shots[0];
      if (!averages) continue;
      float* mean = means.data_ptr<float>() + i * strip_floats;
      kernel.average_strips(shots.data(), group.size(2), task.width, rule_.rectify, mean);
      support_strips[i] = mean;
    }
    kernel.strip_costs(task);
    task.out += query.size(1) * group.size(1);
  }
  return out.slice(0, 0, frames_)
      .slice(1, 0, frames_)
      .slice(2, 0, pairs)
      .unflatten(2, {query.size(0), query.size(1), group.size(1)});
}

}  // namespace reelmark::nn::ops
