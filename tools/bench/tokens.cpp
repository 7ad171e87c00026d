// Times Trokens' 5-shot test on as many random tokens as SSv2 Full's test split has, for tools/benchmark.
// Usage: tokens FOLDER write|cpu|cuda MEMORY_GB
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "core/log.hpp"
#include "engine/nodes.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::bench {

using namespace tasks;
namespace {

// The real classes have from 17 to 272 videos.
Dataset uneven_classes() {
  Dataset dataset{.classes = Names(24)};
  for (int video = 0; video < 2857; ++video)
    dataset.videos.push_back({.label = video < 272 ? 23 : video % 23});
  return dataset;
}

void run(const Names& arguments) {
  const Dataset dataset = uneven_classes();
  StoredTokens stored{.folder = arguments.at(0)};
  for (std::size_t video = 0; video < dataset.videos.size(); ++video)
    stored.keys.push_back(digest_of(std::to_string(video)));
  if (arguments.at(1) == "write") {
    ShardWriter writer(stored.folder, 60);
    const at::Tensor noise = at::randn({2 * 8 * 256 * 768});
    for (const Digest& key : stored.keys) {
      const auto start = static_cast<std::int64_t>(key.low % (noise.numel() / 2));
      const at::Tensor tokens = noise.narrow(0, start, noise.numel() / 2).view({8, 256, 768});
      writer.add({.video = key,
                  .arrays = {{"descriptor", nn::as_matrix(frame_descriptors(tokens))},
                             {"tokens", nn::as_matrix(tokens.flatten(0, 1))}}});
    }
    writer.flush();
    const FeatureIndex indexed(stored.folder, "tokens", FeatureIndex::Mode::update);
    return;
  }

  const Cluster cluster = bind_ranks({}, arguments.at(1), std::nullopt);
  configure_torch(cluster.placement);
  const EpisodeSet episodes(dataset, dataset.labelled(Split::test), {.shots = 5}, 10'000, 0);
  JobDataset source{.dataset = dataset};
  const Graph graph({.dataset = &source});
  const EpisodeContext context{
      .graph = graph, .episodes = episodes, .cluster = cluster, .memory = 1e9 * std::stod(arguments.at(2))};
  fmt::println(
      "{}", score_episodes(episodes, run_episodes(token_matcher(stored, context), context), dataset.classes)
                .metrics[0]
                .value);
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) try {
  reelmark::start_logging(0);
  reelmark::bench::run({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
