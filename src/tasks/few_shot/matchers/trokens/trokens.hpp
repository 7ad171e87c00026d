#pragma once

#include "dist/tensor_sum.hpp"
#include "models/trokens.hpp"
#include "store/feature_cache.hpp"
#include "tasks/few_shot/matcher.hpp"

// The parts of the Trokens matcher that need no video.
namespace reelmark::tasks {

// The learning rate warms up over the first 10 % of the epochs, and is divided by 10 at 40 % and at 80 %.
double trokens_lr(double peak, std::size_t epoch, std::size_t epochs);

// One rank's share of a training episode. Its videos are numbered class by class, supports first.
struct TrokensEpisode {
  EpisodeShape shape;
  std::vector<std::int64_t> classes;  // For each way, the classifier's label.
  std::vector<std::int64_t> own;      // The numbers of this rank's videos, sorted.
  std::size_t videos_at_once = 1;
  // The head's output for own[first] and the next ones.
  std::function<TrokensHead::Output(std::size_t first, std::size_t count)> forward;
};

// Collective. Adds this rank's share of the gradient to the weights', and returns its share of the loss.
double trokens_backward(const TrokensHead& head, const nn::Context& context, const TrokensEpisode& episode,
                        const TensorSum& sum);

// Where the cache has each row's `descriptor` [T, D] and, for several shots, its `tokens` [T x points, D].
struct StoredTokens {
  std::filesystem::path folder;
  std::vector<Digest> keys;
};

// Collective. Trokens' form of Bi-MHM, within the context's memory.
Matcher token_matcher(const StoredTokens& stored, const EpisodeContext& context);
// For one shot, from [videos, T, D].
Matcher descriptor_matcher(const at::Tensor& descriptors);

}  // namespace reelmark::tasks
