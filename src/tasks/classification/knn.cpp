// Each test video's nearest training videos vote for their classes, by exp(cosine / temperature).

#include "core/indices.hpp"
#include "tasks/classification/gallery.hpp"

namespace reelmark::tasks {
namespace {

class WeightedKnn final : public GalleryTask {
 public:
  explicit WeightedKnn(const Options& options)
      : GalleryTask(options.table()),
        neighbours_(options.integer<std::int64_t>("neighbours", 200, {.min = 1},
                                                  "How many of the nearest training videos vote.")),
        temperature_(options.number("temperature", 0.07, {1e-6, 1e6},
                                    "A vote has the weight exp(cosine / temperature).")) {}

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const std::size_t classes = graph.dataset().classes.size();
    std::vector<Prediction> predictions;
    for (const auto& [predicted, place] :
         answer_all(graph, cluster, [&](const Query& query) { return vote(query, classes); }))
      predictions.push_back({.predicted = static_cast<int>(predicted), .place = static_cast<int>(place)});
    return classification_scores(graph.dataset(), graph.test_videos(), predictions);
  }

 private:
  Answer vote(const Query& query, std::size_t classes) const {
    std::vector<std::size_t> nearest = indices_below(query.cosines.size());
    const std::int64_t voters = std::min<std::int64_t>(neighbours_, std::ssize(nearest));
    std::ranges::partial_sort(nearest, nearest.begin() + voters, {},
                              [&](std::size_t i) { return std::pair(-query.cosines[i], i); });
    std::vector<float> votes(classes);
    for (const std::size_t i : std::span(nearest).first(voters)) {
      const double behind_nearest =
          query.cosines[i] - query.cosines[nearest[0]];  // So that no vote overflows.
      votes[query.labels[i]] += static_cast<float>(std::exp(behind_nearest / temperature_));
    }
    const Prediction prediction = predict(votes, query.label);
    return {static_cast<double>(prediction.predicted), static_cast<double>(prediction.place)};
  }

  std::int64_t neighbours_;
  double temperature_;
};

}  // namespace

TaskKind knn_task() {
  return {.name = "knn",
          .summary = "Classifies each test video by a weighted vote of its nearest training videos.",
          .make = make_task<WeightedKnn>,
          .can_audit = true,
          .memory_advice = GalleryTask::memory_advice};
}

}  // namespace reelmark::tasks
