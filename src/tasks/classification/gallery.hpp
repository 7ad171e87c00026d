#pragma once

#include "tasks/classification/classification.hpp"

namespace reelmark {

// A task in which each test video is compared, by the cosine, with every training video.
class GalleryTask : public Task {
 public:
  static constexpr const char* memory_advice =
      "the features do not fit, so export them with `reelmark extract` and score that file with --device cpu";

  Videos videos(const Dataset& dataset) const final;
  Json counts(const TaskData& data) const final;

 protected:
  explicit GalleryTask(Setting settings) : origin_(std::move(settings)) {}

  struct Query {
    std::span<const float> cosines;  // With each video of the gallery.
    std::span<const int> labels;     // Theirs.
    int label;
  };
  using Judgement = std::array<double, 2>;

  static Videos queries(const TaskData& data);
  // Collective. One for each of queries(). Threads call `judge` at the same time.
  static std::vector<Judgement> judge_all(const TaskData& data, const Cluster& cluster,
                                          const std::function<Judgement(const Query&)>& judge);

 private:
  Setting origin_;
};

}  // namespace reelmark
