#include "tasks/perception/perception_task.hpp"
#include <utility>

namespace reelmark {

PerceptionBenchmark::PerceptionBenchmark(Benchmark benchmark, const Setting& settings)
    : benchmark_(std::move(benchmark)), submission_(benchmark_.scorer, settings) {}

void PerceptionBenchmark::open(const Dataset& dataset) {
  annotations_ = &dataset.annotations_as<PerceptionAnnotations>();
  videos_ = submission_.videos(dataset, benchmark_.items,
                               [&](std::size_t video) { return benchmark_.asks(truth().videos[video]); });
  is_scored_ = std::ranges::any_of(
      videos_, [&](std::size_t video) { return benchmark_.has_answers(truth().videos[video]); });
}

Scores PerceptionBenchmark::write_submission(const TaskData& data, const Cluster& cluster, const WriteEntry& write,
                                  const std::set<std::string>& unasked) const {
  ScoreRequest request{.split = name_of(submission_.split(*data.dataset)), .left_out = unasked};
  if (is_scored_) request.truth = annotations_->files;
  return submission_.write_submission(data, cluster, settings(), request, ".json", [&](std::ostream& file) {
    const char* separator = "";
    file << '{';
    for (const std::size_t video : data.without_failed(videos_)) {
      file << std::exchange(separator, ",\n") << to_text(truth().videos[video].id) << ':';
      write(file, video);
    }
    file << "}\n";
  });
}

}  // namespace reelmark
