#include "tasks/classification/gallery.hpp"

#include "dist/devices.hpp"
#include "engine/sharing.hpp"
#include "nn/ops/matrices.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {

Evaluation GalleryTask::open(const Dataset& dataset) {
  require_both_splits(origin_, dataset);
  require_trained_classes(origin_, dataset, dataset.labelled(Split::train));
  return {.videos = {.train = dataset.labelled(Split::train), .test = dataset.labelled(Split::test)},
          .ranks = Evaluation::Ranks::all};
}

std::vector<GalleryTask::Answer> GalleryTask::answer_all(const Graph& graph, const Cluster& cluster,
                                                         const std::function<Answer(const Query&)>& answer) {
  const Videos gallery = graph.train_videos();
  const Videos test = graph.test_videos();
  if (gallery.empty() || test.empty()) fail("too few videos are left to compare");
  std::vector<int> labels;
  for (const std::size_t video : gallery) labels.push_back(graph.dataset().videos[video].label);

  // Blocks of a fixed size on one thread round the same for any number of ranks and threads.
  constexpr std::int64_t block = 64;
  const OneThreadEach one_each;
  const std::shared_ptr<const Matrix> stored = graph.features(joined({gallery, test}));
  const at::Tensor features = nn::as_tensor(*stored, devices_of(cluster.placement)[0]);
  const at::Tensor directions = features / features.norm(2, 1, true).clamp_min(1e-12);
  const at::Tensor known = directions.slice(0, 0, std::ssize(gallery));
  const std::vector<at::Tensor> blocks = directions.slice(0, std::ssize(gallery)).split(block);

  std::vector<double> found(2 * test.size());
  const SharedWork work{.activity = "ranking",
                        .unit = "blocks",
                        .items = blocks.size(),
                        .workers = static_cast<std::size_t>(cluster.placement.threads)};
  share_out(work, cluster.world, [&](std::size_t item) {
    const Matrix cosines = nn::as_matrix(blocks[item].mm(known.t()));
    for (std::size_t row = 0; row < cosines.rows; ++row) {
      const std::size_t query = item * block + row;
      const int label = graph.dataset().videos[test[query]].label;
      std::ranges::copy(answer({.cosines = cosines.row(row), .labels = labels, .label = label}),
                        &found[2 * query]);
    }
  });
  cluster.world.sum(std::span(found));

  std::vector<Answer> answers;
  for (std::size_t query = 0; query < test.size(); ++query)
    answers.push_back({found[2 * query], found[2 * query + 1]});
  return answers;
}

}  // namespace reelmark::tasks
