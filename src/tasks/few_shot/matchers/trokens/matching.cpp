// With several shots, a prototype needs every token of its videos, which is too much to hold for all of them.
// But its videos are all of one class, so the classes are loaded in turn, and each gives its column of
// the logits in every episode that has it. A class that is still too large is loaded a few frames at a time.
#include "engine/sharing.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matchers/measures.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::tasks {
namespace {

at::Tensor read_descriptors(const StoredTokens& stored) {
  at::Tensor all;
  FeatureIndex(stored.folder, "descriptor", FeatureIndex::Mode::read)
      .read(stored.keys, [&](std::size_t row, const Matrix& values) {
        const at::Tensor one = nn::as_tensor(values, at::kCPU);
        if (!all.defined()) all = at::empty({std::ssize(stored.keys), one.size(0), one.size(1)});
        all[static_cast<std::int64_t>(row)].copy_(one);
      });
  return all;
}

class ClassByClass {
 public:
  ClassByClass(const StoredTokens& stored, const EpisodeContext& context, const at::Tensor& descriptors)
      : stored_(&stored),
        index_(stored.folder, "tokens", FeatureIndex::Mode::read),
        descriptors_(descriptors),
        floats_(context.memory / sizeof(float)),
        points_(static_cast<std::int64_t>(index_.read(stored.keys[0]).rows) / descriptors.size(1)),
        labels_(at::tensor(context.episodes.labels()).to(at::kLong)) {
    const EpisodeSet& episodes = context.episodes;
    const EpisodeShape& shape = episodes.shape();
    const std::size_t each = shape.ways * (2 * shape.shots + 8) + episodes.max_queries() * (shape.ways + 2);
    require_room(static_cast<double>(episodes.size() * each + descriptors.numel()), 1.0 / 8, "the episodes");
    require_room(labels_.bincount().max().item<double>() * frame_floats(), 1.0 / 2,
                 "one frame of the largest class");
    episodes_ = batch_of(episodes, 0, episodes.size());
    way_labels_ = labels_.index({episodes_.support.select(2, 0)});
    logits_ = at::zeros({episodes_.query.size(0), episodes_.query.size(1), episodes_.support.size(1)});
  }

  at::Tensor logits(const Group& group) const {
    const at::Tensor classes = std::get<0>(at::_unique(way_labels_));
    share_out({.activity = "matching tokens",
               .unit = "classes",
               .items = static_cast<std::size_t>(classes.size(0))},
              group, [&](std::size_t item) { match_class(classes[static_cast<std::int64_t>(item)]); });
    group.sum(std::span(logits_.data_ptr<float>(), logits_.numel()));
    return logits_;
  }

 private:
  double frame_floats() const { return static_cast<double>(points_ * descriptors_.size(2)); }
  std::int64_t fitting(double share, double floats_each) const {
    return std::max<std::int64_t>(1, std::llround(std::floor(floats_ * share / floats_each)));
  }

  void require_room(double floats, double share, std::string_view what) const {
    if (floats > floats_ * share)
      fail<InputError>("trokens: to hold {}, memory_gb must be at least {:.2g}", what,
                       1.1 * floats * sizeof(float) / share / 1e9);
  }

  void match_class(const at::Tensor& label) const {
    const at::Tensor rows = (labels_ == label).nonzero().flatten();
    const std::int64_t frames = descriptors_.size(1);
    const std::int64_t frames_at_once = fitting(1.0 / 2, static_cast<double>(rows.size(0)) * frame_floats());
    at::Tensor tokens;
    // [uses, (episode, way)]
    for (const at::Tensor& uses :
         (way_labels_ == label)
             .nonzero()
             .split(fitting(1.0 / 16, static_cast<double>(descriptors_[0].numel())))) {
      const at::Tensor shots =
          at::searchsorted(rows, episodes_.support.index({uses.select(1, 0), uses.select(1, 1)}))
              .to(descriptors_.device());
      const at::Tensor prototypes = descriptors_.new_empty({uses.size(0), frames, descriptors_.size(2)});
      for (std::int64_t first = 0; first < frames; first += frames_at_once) {
        if (frames_at_once < frames) tokens.reset();
        if (!tokens.defined()) tokens = load(rows, first, std::min(frames_at_once, frames - first));
        for (std::int64_t frame = 0; frame < tokens.size(0); ++frame)
          pool(tokens[frame], shots, prototypes.select(1, first + frame));
      }
      compare(uses, prototypes);
    }
  }

  // [frames, points, videos, D], so that one point of all the videos lies together.
  at::Tensor load(const at::Tensor& rows, std::int64_t first, std::int64_t frames) const {
    std::vector<Digest> keys;
    for (const std::int64_t row : std::span(rows.const_data_ptr<std::int64_t>(), rows.numel()))
      keys.push_back(stored_->keys[row]);
    at::Tensor tokens = descriptors_.new_empty({frames, points_, rows.size(0), descriptors_.size(2)});
    index_.read(keys, [&](std::size_t video, const Matrix& values) {
      tokens.select(2, static_cast<std::int64_t>(video))
          .copy_(nn::as_tensor(values, at::kCPU).unflatten(0, {-1, points_}).narrow(0, first, frames));
    });
    return tokens;
  }

  // From one frame's [points, videos, D] and `shots` [uses, K] to `out` [uses, D].
  void pool(const at::Tensor& tokens, const at::Tensor& shots, const at::Tensor& out) const {
    const std::int64_t at_once =
        out.is_cpu() ? std::max<std::int64_t>(1, (1 << 17) / out.size(1)) : out.size(0);
    for (std::int64_t first = 0; first < out.size(0); first += at_once) {
      const at::Tensor part = shots.slice(0, first, first + at_once);
      const at::Tensor starts = at::arange(0, part.numel(), part.size(1), part.options());
      const at::Tensor total = out.new_zeros({part.size(0), out.size(1)});
      for (std::int64_t point = 0; point < points_; ++point)
        total.add_(std::get<0>(at::embedding_bag(tokens[point], part.flatten(), starts)).relu_());
      out.slice(0, first, first + at_once).copy_(total / (points_ * part.size(1)));
    }
  }

  void compare(const at::Tensor& uses, const at::Tensor& prototypes) const {
    const OneThreadEach same_rounding;
    const std::int64_t at_once = std::min<std::int64_t>(
        256, fitting(1.0 / 16, static_cast<double>(logits_.size(1) * descriptors_[0].numel())));
    for (std::int64_t first = 0; first < uses.size(0); first += at_once) {
      const std::vector<at::Tensor> places = uses.slice(0, first, first + at_once).unbind(1);
      const at::Tensor queries =
          descriptors_.index({episodes_.query.index({places[0]}).to(descriptors_.device())});
      const at::Tensor costs = nn::ops::frame_costs(
          queries, prototypes.slice(0, first, first + at_once).unsqueeze(1), video_cosine_epsilon);
      logits_.transpose(1, 2).index_put_({places[0], places[1]}, -hausdorff_distance(costs).squeeze(2).cpu());
    }
  }

  const StoredTokens* stored_;
  FeatureIndex index_;
  at::Tensor descriptors_;
  double floats_;  // How many floats the memory limit allows.
  std::int64_t points_;
  at::Tensor labels_;
  EpisodeBatch episodes_;
  at::Tensor way_labels_;
  at::Tensor logits_;
};

}  // namespace

Matcher descriptor_matcher(const at::Tensor& descriptors) {
  return frame_matcher(descriptors, {.epsilon = video_cosine_epsilon}, false, hausdorff_distance);
}

Matcher token_matcher(const StoredTokens& stored, const EpisodeContext& context) {
  const at::Tensor descriptors = read_descriptors(stored).to(context.device());
  if (context.episodes.shape().shots == 1) return descriptor_matcher(descriptors);
  return {.logits = [all = ClassByClass(stored, context, descriptors).logits(context.cluster.world)](
                        const EpisodeBatch& batch) {
    return all.narrow(0, batch.first_episode, batch.query.size(0))
        .narrow(1, batch.first_query, batch.query.size(1));
  }};
}

}  // namespace reelmark::tasks
