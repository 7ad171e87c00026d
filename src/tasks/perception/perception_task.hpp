#pragma once

#include "tasks/submission.hpp"
#include "data/perception_test.hpp"

namespace reelmark {

// A task that hands in a JSON file with an entry for each of the Perception Test's videos.
class PerceptionBenchmark : public Task {
 public:
  void open(const Dataset& dataset) override;
  Json settings() const final { return submission_.settings(own_settings()); }
  std::string primary_metric() const final { return benchmark_.metric; }
  std::vector<std::size_t> videos(const Dataset& /*dataset*/) const override { return videos_; }
  Json counts(const TaskData& data) const override { return count_videos(data, videos_); }

 protected:
  struct Benchmark {
    std::string scorer;
    std::string metric;
    std::string items;  // For messages: what a video must have to take part.
    bool (*asks)(const PerceptionVideo&);
    bool (*has_answers)(const PerceptionVideo&);  // The test split's videos have none.
  };
  using WriteEntry = std::function<void(std::ostream& file, std::size_t video)>;

  PerceptionBenchmark(Benchmark benchmark, const Setting& settings);

  virtual Json own_settings() const = 0;

  // These four, after open().
  const PerceptionAnnotations& annotations() const { return *annotations_; }
  const PerceptionTruth& truth() const { return annotations_->truth; }
  const std::vector<std::size_t>& listed() const { return videos_; }
  bool is_scored() const { return is_scored_; }

  // On the root. `write` gives the value under the id of each video that has not failed. The
  // questions that are `unasked`, as video/id, are not scored.
  Scores write_submission(const TaskData& data, const Cluster& cluster, const WriteEntry& write,
                 const std::set<std::string>& unasked = {}) const;

 private:
  Benchmark benchmark_;
  Submission submission_;
  const PerceptionAnnotations* annotations_ = nullptr;
  std::vector<std::size_t> videos_;
  bool is_scored_ = false;
};

template <class Kind>
TaskKind perception_kind(const std::string& name, Names keys, const std::string& memory_advice = "") {
  return {.name = name,
          .keys = Submission::keys_with(std::move(keys)),
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<Kind>(settings, seed);
          },
          .lists = {"correct"},
          .formats = {"perception_test"},
          .memory_advice = memory_advice};
}

}  // namespace reelmark
