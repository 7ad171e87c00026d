#pragma once

#include "tasks/classification/classification.hpp"

namespace reelmark::tasks {

// A task in which each test video is compared, by the cosine, with every training video.
class GalleryTask : public Task {
 public:
  static constexpr const char* memory_advice =
      "the features do not fit, so export them with `reelmark extract` and score that file with --device cpu";

  Evaluation open(const Dataset& dataset) override;
  void plan(Graph& graph) final { graph.need_features(); }

 protected:
  explicit GalleryTask(Setting settings) : origin_(std::move(settings)) {}

  struct Query {
    std::span<const float> cosines;  // With each video of the gallery.
    std::span<const int> labels;     // Theirs.
    int label;
  };
  using Answer = std::array<double, 2>;

  // Collective. Gives an answer for each test video. Threads call `answer` at the same time.
  static std::vector<Answer> answer_all(const Graph& graph, const Cluster& cluster,
                                        const std::function<Answer(const Query&)>& answer);

 private:
  Setting origin_;
};

}  // namespace reelmark::tasks
