#include "tasks/perception/perception_task.hpp"

namespace reelmark::tasks {

Evaluation PerceptionBenchmark::open(const Dataset& dataset) {
  annotations_ = &dataset.annotations_as<PerceptionAnnotations>();
  const Videos videos = submission_->videos(
      dataset, benchmark_.items, [&](std::size_t video) { return benchmark_.asks(truth().videos[video]); });
  is_scored_ = std::ranges::any_of(
      videos, [&](std::size_t video) { return benchmark_.has_answers(truth().videos[video]); });
  return {.videos = {.test = videos}, .primary_metric = benchmark_.metric};
}

Scores PerceptionBenchmark::write_and_score(const Graph& graph, const Cluster& cluster,
                                            const WriteEntry& write,
                                            const std::set<std::string>& unasked) const {
  ScoreRequest request{.split = name_of(submission_->split(graph.dataset())), .left_out = unasked};
  if (is_scored_) request.truth = annotations_->files;
  return submission_->write_and_score(graph, cluster, request, ".json", [&](std::ostream& file) {
    const char* separator = "";
    file << '{';
    for (const std::size_t video : graph.test_videos()) {
      file << std::exchange(separator, ",\n") << to_text(truth().videos[video].id) << ':';
      write(file, video);
    }
    file << "}\n";
  });
}

}  // namespace reelmark::tasks
