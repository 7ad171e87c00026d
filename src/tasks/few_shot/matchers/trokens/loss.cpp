// The loss is the cross-entropy of the classifier on all videos, plus that of Bi-MHM on the queries.
// Only the supports' graph is kept while queries pass a few at a time, so memory does not grow with them.
#include <ATen/ATen.h>

#include "tasks/few_shot/matchers/measures.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::tasks {

double trokens_lr(double peak, std::size_t epoch, std::size_t epochs) {
  if (10 * epoch < epochs)
    return peak * (0.01 + 0.99 * static_cast<double>(10 * epoch) / static_cast<double>(epochs));
  if (10 * epoch < 4 * epochs) return peak;
  return 10 * epoch < 8 * epochs ? peak / 10 : peak / 100;
}

double trokens_backward(const TrokensHead& head, const nn::Context& context, const TrokensEpisode& episode,
                        const TensorSum& sum) {
  const c10::Device device = context.params["cls_token"].device();
  const auto ways = static_cast<std::int64_t>(episode.shape.ways);
  const auto shots = static_cast<std::int64_t>(episode.shape.shots);
  const auto queries = static_cast<std::int64_t>(episode.shape.queries);
  const at::Tensor way_of =
      at::cat({at::arange(ways).repeat_interleave(shots), at::arange(ways).repeat_interleave(queries)})
          .index({at::tensor(episode.own)})
          .to(device);
  const at::Tensor classes = at::tensor(episode.classes).to(device);
  const auto class_loss = [&](const TrokensHead::Output& output, const at::Tensor& way) {
    constexpr double smoothing = 0.1;
    return at::cross_entropy_loss(TrokensHead::class_logits(context, output.class_token),
                                  classes.index({way}), {}, at::Reduction::Sum, -100, smoothing) /
           (ways * (shots + queries));
  };

  const std::int64_t supports = std::ranges::lower_bound(episode.own, ways * shots) - episode.own.begin();
  at::Tensor own_share = at::zeros({ways, head.frames, head.points, head.width}, device);
  at::Tensor support_loss;
  if (supports > 0) {
    const TrokensHead::Output output = episode.forward(0, supports);
    own_share = own_share.index_add(0, way_of.slice(0, 0, supports), output.tokens / shots);
    support_loss = class_loss(output, way_of.slice(0, 0, supports));
  }
  const at::Tensor means = own_share.detach().clone();
  sum(means);
  at::Tensor prototypes = frame_descriptors(means).requires_grad_();
  prototypes.mutable_grad() = at::zeros_like(prototypes);

  at::Tensor loss = at::zeros({}, device);
  const auto at_once = static_cast<std::int64_t>(episode.videos_at_once);
  for (std::int64_t first = supports; first < way_of.size(0); first += at_once) {
    const at::Tensor way = way_of.slice(0, first, first + at_once);
    const TrokensHead::Output output = episode.forward(first, way.size(0));
    const at::Tensor costs = nn::ops::frame_costs(frame_descriptors(output.tokens).unsqueeze(0),
                                                  prototypes.unsqueeze(0), video_cosine_epsilon);
    const at::Tensor part =
        class_loss(output, way) +
        at::cross_entropy_loss(-hausdorff_distance(costs)[0], way, {}, at::Reduction::Sum) / (ways * queries);
    part.backward();
    loss += part.detach();
  }

  sum(prototypes.grad());
  if (supports == 0) return loss.item<double>();
  const at::Tensor through_own = frame_descriptors(means + (own_share - own_share.detach()));
  (support_loss + (through_own * prototypes.grad()).sum()).backward();
  return (loss + support_loss.detach()).item<double>();
}

}  // namespace reelmark::tasks
