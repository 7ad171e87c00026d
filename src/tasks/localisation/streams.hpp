#pragma once

#include "tasks/stages.hpp"

namespace reelmark {

// Where the rows come from that describe a video, one for each step() seconds.
class FeatureStream {
 public:
  // Only a rank's main thread may call it.
  using Reader = std::function<Matrix(std::size_t video)>;

  FeatureStream() = default;
  FeatureStream(const FeatureStream&) = delete;
  FeatureStream& operator=(const FeatureStream&) = delete;
  virtual ~FeatureStream() = default;

  virtual double step() const = 0;
  // Makes or checks the rows of these videos.
  virtual TaskStage stage(const TaskData& data, const std::vector<std::size_t>& videos,
                          const Placement& placement) const = 0;
  // After the stage.
  virtual Reader reader(const TaskData& data) const = 0;
  // All that decides a video's rows, with the stage's recipe.
  virtual Digest key(const TaskData& data, std::size_t video) const = 0;
  virtual Json recipe(const TaskData& data) const = 0;
  // Of the user's files, if it reads any.
  virtual Digest inputs() const { return {}; }
  // False if they are the user's own.
  virtual bool export_to(const std::filesystem::path& /*file*/, const TaskData& /*data*/,
                         const std::vector<std::size_t>& /*videos*/) const {
    return false;
  }
};

// The task's network on a sliding window.
std::unique_ptr<FeatureStream> window_stream(double step);
std::unique_ptr<FeatureStream> log_mel_stream(double step);

// Folders of .npy files, or feature files. Without a `step` it has the files' own, or else `default_step`.
// Throws InputError if it has none of the videos.
std::unique_ptr<FeatureStream> published_stream(std::span<const std::filesystem::path> paths,
                                                const Dataset& dataset,
                                                const std::vector<std::size_t>& videos,
                                                std::optional<double> step, double default_step);

}  // namespace reelmark
