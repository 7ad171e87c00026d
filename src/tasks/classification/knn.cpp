// Each test video's nearest training videos vote for their classes, by exp(cosine / temperature).

#include "tasks/classification/gallery.hpp"
#include "core/indices.hpp"

namespace reelmark {
namespace {

class WeightedKnn final : public GalleryTask {
 public:
  explicit WeightedKnn(const Setting& settings)
      : GalleryTask(settings),
        neighbours_(settings.integer_or("neighbours", 200, 1)),
        temperature_(settings.number_or("temperature", 0.07, 1e-6, 1e6)) {}

  Json settings() const override { return {{"neighbours", neighbours_}, {"temperature", temperature_}}; }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const std::size_t classes = data.dataset->classes.size();
    std::vector<Prediction> verdicts;
    for (const auto& [predicted, place] :
         judge_all(data, cluster, [&](const Query& query) { return vote(query, classes); }))
      verdicts.push_back({.predicted = static_cast<int>(predicted), .place = static_cast<int>(place)});
    return classification_scores(*data.dataset, queries(data), verdicts);
  }

 private:
  Judgement vote(const Query& query, std::size_t classes) const {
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
    const Prediction verdict = predict(votes, query.label);
    return {static_cast<double>(verdict.predicted), static_cast<double>(verdict.place)};
  }

  std::int64_t neighbours_;
  double temperature_;
};

}  // namespace

TaskKind knn_task() {
  return {.name = "knn",
          .keys = {"neighbours", "temperature"},
          .make = [](const Setting& settings, std::uint64_t) -> std::unique_ptr<Task> {
            return std::make_unique<WeightedKnn>(settings);
          },
          .audit = TaskKind::Audit::test_split,
          .memory_advice = GalleryTask::memory_advice};
}

}  // namespace reelmark
