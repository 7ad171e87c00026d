#pragma once

#include "data/perception_test.hpp"
#include "tasks/submission.hpp"

namespace reelmark::tasks {

// A task that writes a JSON file with an entry for each of the Perception Test's videos.
class PerceptionBenchmark : public Task {
 public:
  Evaluation open(const Dataset& dataset) override;

  // Makes the task, and then reads the submission's options, which come last among the settings.
  template <class Kind>
  static std::unique_ptr<Task> make(const Options& options) {
    std::unique_ptr<PerceptionBenchmark> task = std::make_unique<Kind>(options);
    task->submission_.emplace(task->benchmark_.scorer, options);
    return task;
  }

 protected:
  struct Benchmark {
    std::string scorer;
    std::string metric;
    std::string items;  // For messages: what a video must have to take part.
    bool (*asks)(const PerceptionVideo&);
    bool (*has_answers)(const PerceptionVideo&);  // The test split's videos have none.
  };
  using WriteEntry = std::function<void(std::ostream& file, std::size_t video)>;

  PerceptionBenchmark(Benchmark benchmark, Options options)
      : options_(std::move(options)), benchmark_(std::move(benchmark)) {}

  // annotations(), truth() and is_scored() are valid after open().
  const PerceptionAnnotations& annotations() const { return *annotations_; }
  const PerceptionTruth& truth() const { return annotations_->truth; }
  bool is_scored() const { return is_scored_; }

  // `write` gives the value under the id of each video that has not failed. The questions that are `unasked`,
  // as video/id, are not scored.
  Scores write_and_score(const Graph& graph, const Cluster& cluster, const WriteEntry& write,
                         const std::set<std::string>& unasked = {}) const;

  Options options_;

 private:
  Benchmark benchmark_;
  std::optional<Submission> submission_;
  const PerceptionAnnotations* annotations_ = nullptr;
  bool is_scored_ = false;
};

}  // namespace reelmark::tasks
