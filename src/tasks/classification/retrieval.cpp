// Each test video ranks the training videos, and those of its class are the right ones.
#include <fmt/format.h>

#include <set>

#include "metrics/ranking.hpp"
#include "tasks/classification/gallery.hpp"

namespace reelmark::tasks {
namespace {

class Retrieval final : public GalleryTask {
 public:
  explicit Retrieval(const Options& options) : GalleryTask(options.table()) {
    depths_ = options.custom(
        {.key = "recall_at",
         .help = "The depths at which recall is reported. The smallest gives the primary metric.",
         .values = "A list of whole numbers from 1",
         .is_list = true},
        depths_, [](const Setting& given) {
          std::set<int> depths;
          for (const Setting& depth : given.items()) depths.insert(static_cast<int>(depth.integer(1)));
          return depths;
        });
  }

  Evaluation open(const Dataset& dataset) override {
    Evaluation evaluation = GalleryTask::open(dataset);
    evaluation.primary_metric = recall_name(*depths_.begin());
    return evaluation;
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    std::vector<int> first_matches;
    std::vector<double> precisions;
    for (const auto& [first, precision] : answer_all(graph, cluster, answer)) {
      first_matches.push_back(static_cast<int>(first));
      precisions.push_back(precision);
    }
    Scores scores{.details = {{"chance", chance(graph)}}};
    for (const int depth : depths_) {
      const auto hits =
          std::ranges::count_if(first_matches, [&](int first) { return first >= 0 && first < depth; });
      scores.metrics.push_back(rate_metric(recall_name(depth), hits, first_matches.size()));
    }
    scores.metrics.push_back(mean_metric("map", precisions));
    Names ids;
    std::vector<int> labels;
    for (const std::size_t video : graph.test_videos()) {
      ids.push_back(graph.dataset().videos[video].id);
      labels.push_back(graph.dataset().videos[video].label);
    }
    scores.outcomes = {{"kind", "queries"},
                       {"ids", ids},
                       {"classes", graph.dataset().classes},
                       {"labels", labels},
                       {"first_matches", first_matches},
                       {"average_precisions", precisions}};
    return scores;
  }

 private:
  static std::string recall_name(int depth) { return fmt::format("recall_at_{}", depth); }

  static Answer answer(const Query& query) {
    const Ranking ranking = rank_gallery(query.cosines, query.labels, query.label);
    return {static_cast<double>(ranking.first_match), ranking.average_precision};
  }

  // What the primary metric would be for a random ranking.
  double chance(const Graph& graph) const {
    const Videos gallery = graph.train_videos();
    const auto classes = by_class(graph.dataset(), gallery);
    const Videos test = graph.test_videos();
    double misses = 0;
    for (const std::size_t video : test) {
      const auto matches = static_cast<double>(classes[graph.dataset().videos[video].label].size());
      misses += std::pow(1 - matches / static_cast<double>(gallery.size()), *depths_.begin());
    }
    return 1 - misses / static_cast<double>(test.size());
  }

  std::set<int> depths_ = {1, 5, 10, 20, 50};
};

}  // namespace

TaskKind retrieval_task() {
  return {.name = "retrieval",
          .summary =
              "Ranks the training videos by their cosine with each test video, and reports recall and mAP.",
          .make = make_task<Retrieval>,
          .can_audit = true,
          .memory_advice = GalleryTask::memory_advice};
}

}  // namespace reelmark::tasks
