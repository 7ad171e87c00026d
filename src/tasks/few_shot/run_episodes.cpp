#include <ATen/ATen.h>

#include "core/bytes.hpp"
#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "engine/shared_features.hpp"
#include "engine/sharing.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::tasks {
namespace {

// How many pairs of videos to match at a time: few enough for a CPU core's cache, or enough to fill a GPU. It
// does not depend on the ranks or threads, so neither does rounding.
std::int64_t pairs_in_batch(const Matcher& matcher, const EpisodeContext& context) {
  const std::int64_t floats =
      context.device().is_cpu() ? 1 << 18 : std::min(1LL << 27, std::llround(context.memory / 16));
  return std::max<std::int64_t>(1, floats / matcher.floats_per_pair);
}

std::size_t workers_for(const EpisodeContext& context) {
  return context.device().is_cpu() ? context.cluster.placement.threads : 1;
}

at::Tensor shared_storage(const std::shared_ptr<const void>& owner, const Matrix& matrix,
                          c10::Device device) {
  const at::Tensor view = nn::as_tensor(matrix, at::kCPU);
  return at::from_blob(view.data_ptr(), view.sizes(), [owner](void*) {}).to(device);
}

}  // namespace

c10::Device EpisodeContext::device() const { return devices_of(cluster.placement)[0]; }

at::Tensor EpisodeContext::features() const {
  const std::shared_ptr<const Matrix> features = features_together(
      graph, {.videos = episodes.videos(), .first_altered = episodes.first_query_row()}, cluster.world);
  return shared_storage(features, *features, device());
}

at::Tensor EpisodeContext::steps() const {
  const std::shared_ptr<const Steps> steps = read_together(
      graph, {.videos = episodes.videos(), .first_altered = episodes.first_query_row(), .steps = true},
      cluster.world);
  return shared_storage(steps, steps->values, device())
      .unflatten(1, {static_cast<std::int64_t>(steps->count), -1});
}

EpisodeBatch batch_of(const EpisodeSet& episodes, std::size_t first, std::size_t count) {
  const auto shaped = [&](auto... sizes) {
    return at::empty({static_cast<std::int64_t>(count), static_cast<std::int64_t>(sizes)...}, at::kLong);
  };
  EpisodeBatch batch{.support = shaped(episodes.shape().ways, episodes.shape().shots),
                     .query = shaped(episodes.max_queries()),
                     .first_episode = static_cast<std::int64_t>(first)};
  auto* support = batch.support.data_ptr<std::int64_t>();
  auto* query = batch.query.data_ptr<std::int64_t>();
  episodes.visit(first, count, [&](std::size_t, const Episode& episode) {
    support = std::ranges::copy(episode.support, support).out;
    query = std::fill_n(std::ranges::copy(episode.query, query).out,
                        episodes.max_queries() - episode.query.size(), episode.query.back());
  });
  return batch;
}

Answers run_episodes(const Matcher& matcher, const EpisodeContext& context) {
  const EpisodeSet& episodes = context.episodes;
  const auto queries = static_cast<std::int64_t>(episodes.max_queries());
  const auto supports = static_cast<std::int64_t>(episodes.shape().ways * episodes.shape().shots);
  const std::int64_t queries_at_once = std::max<std::int64_t>(6, pairs_in_batch(matcher, context) / supports);
  const std::size_t size = std::clamp<std::int64_t>(queries_at_once / queries, 1, 256);

  std::mutex mutex;
  std::map<std::size_t, Answers> own;  // By batch.
  const SharedWork work{.activity = "matching",
                        .unit = "batches",
                        .items = (episodes.size() + size - 1) / size,
                        .workers = workers_for(context)};
  const OneThreadEach one_each;
  share_out(work, context.cluster.world, [&](std::size_t item) {
    const EpisodeBatch whole = batch_of(episodes, item * size, std::min(size, episodes.size() - item * size));
    const at::Tensor ways = at::empty(whole.query.sizes(), at::kShort);
    for (EpisodeBatch part = whole; part.first_query < queries; part.first_query += queries_at_once) {
      part.query = whole.query.slice(1, part.first_query, part.first_query + queries_at_once);
      const at::Tensor logits = matcher.logits(part).cpu();
      if (!std::isfinite(logits.sum().item<double>())) fail("the matcher gives NaN or infinity");
      ways.narrow(1, part.first_query, part.query.size(1)).copy_(logits.argmax(2));
    }
    const std::scoped_lock lock(mutex);
    own[item].assign(ways.data_ptr<std::int16_t>(), ways.data_ptr<std::int16_t>() + ways.numel());
  });

  Answers answers(context.cluster.world.is_root() ? episodes.size() * queries : 0);
  for (const auto& theirs : gather(context.cluster.world, own)) {
    for (const auto& [item, ways] : theirs) std::ranges::copy(ways, &answers[item * size * queries]);
  }
  return answers;
}

Matcher tabled_if_cheaper(Matcher matcher, const EpisodeContext& context) {
  const EpisodeShape& shape = context.episodes.shape();
  const std::int64_t videos = std::ssize(context.episodes.videos());
  const double cells = std::pow(videos, 2);
  const double pairs = static_cast<double>(context.episodes.size() * context.episodes.max_queries()) *
                       static_cast<double>(shape.ways * shape.shots);
  const bool possible =
      matcher.shots != Matcher::Shots::otherwise && 4 * cells <= std::min(context.memory / 4, 4e9);
  if (!possible || cells >= pairs) return matcher;

  // Each block of the table is a one-shot episode with as many ways as it has columns.
  const std::int64_t rows = std::min<std::int64_t>(48, pairs_in_batch(matcher, context));
  const std::int64_t columns = pairs_in_batch(matcher, context) / rows;
  const std::vector<at::Tensor> queries = at::arange(videos).unsqueeze(0).split(rows, 1);
  at::Tensor table = at::zeros({videos, videos});
  const SharedWork work{.activity = "matching pairs",
                        .unit = "blocks",
                        .items = queries.size(),
                        .workers = workers_for(context)};
  {
    const OneThreadEach one_each;
    share_out(work, context.cluster.world, [&](std::size_t item) {
      const at::Tensor block = table.narrow(0, static_cast<std::int64_t>(item) * rows, queries[item].size(1));
      for (std::int64_t first = 0; first < videos; first += columns) {
        const at::Tensor support = at::arange(first, std::min(videos, first + columns)).view({1, -1, 1});
        block.slice(1, first, first + columns)
            .copy_(matcher.logits({.support = support, .query = queries[item]})[0]);
      }
    });
  }
  context.cluster.world.sum(std::span(table.data_ptr<float>(), table.numel()));

  matcher.floats_per_pair = 4;
  matcher.logits = [table = table.to(context.device()),
                    best = matcher.shots == Matcher::Shots::best](const EpisodeBatch& batch) {
    const at::Tensor starts = batch.query.to(table.device()).unsqueeze(2).unsqueeze(3) * table.size(1);
    const at::Tensor scores = table.take(starts + batch.support.to(table.device()).unsqueeze(1));
    return best ? scores.amax(3) : scores.mean(3);
  };
  return matcher;
}

}  // namespace reelmark::tasks
