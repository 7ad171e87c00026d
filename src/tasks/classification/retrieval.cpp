// Each test video ranks the training videos, and those of its class are the right ones.
#include <fmt/format.h>

#include <set>

#include "tasks/classification/gallery.hpp"
#include "metrics/ranking.hpp"

namespace reelmark {
namespace {

class Retrieval final : public GalleryTask {
 public:
  explicit Retrieval(const Setting& settings) : GalleryTask(settings) {
    const Setting* given = settings.find("recall_at");
    if (given == nullptr) return;
    depths_.clear();
    for (const Setting& depth : given->items()) depths_.insert(static_cast<int>(depth.integer(1)));
  }

  Json settings() const override { return {{"recall_at", depths_}}; }
  std::string primary_metric() const override { return recall_name(*depths_.begin()); }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    std::vector<int> first_matches;
    std::vector<double> precisions;
    for (const auto& [first, precision] : judge_all(data, cluster, judge)) {
      first_matches.push_back(static_cast<int>(first));
      precisions.push_back(precision);
    }
    Scores scores{.details = {{"chance", chance(data)}}};
    for (const int depth : depths_) {
      const auto hits =
          std::ranges::count_if(first_matches, [&](int first) { return first >= 0 && first < depth; });
      scores.metrics.push_back(rate_metric(recall_name(depth), hits, first_matches.size()));
    }
    scores.metrics.push_back(mean_metric("map", precisions));
    Names ids;
    std::vector<int> labels;
    for (const std::size_t video : queries(data)) {
      ids.push_back(data.dataset->videos[video].id);
      labels.push_back(data.dataset->videos[video].label);
    }
    scores.outcomes = {{"kind", "queries"},
                       {"ids", ids},
                       {"classes", data.dataset->classes},
                       {"labels", labels},
                       {"first_matches", first_matches},
                       {"average_precisions", precisions}};
    return scores;
  }

 private:
  static std::string recall_name(int depth) { return fmt::format("recall_at_{}", depth); }

  static Judgement judge(const Query& query) {
    const Ranking ranking = rank_gallery(query.cosines, query.labels, query.label);
    return {static_cast<double>(ranking.first_match), ranking.average_precision};
  }

  // Of the primary metric, with videos drawn at random.
  double chance(const TaskData& data) const {
    const Videos gallery = data.without_failed(data.dataset->labelled(Split::train));
    const auto classes = by_class(*data.dataset, gallery);
    const Videos test = queries(data);
    double misses = 0;
    for (const std::size_t video : test) {
      const auto matches = static_cast<double>(classes[data.dataset->videos[video].label].size());
      misses += std::pow(1 - matches / static_cast<double>(gallery.size()), *depths_.begin());
    }
    return 1 - misses / static_cast<double>(test.size());
  }

  std::set<int> depths_ = {1, 5, 10, 20, 50};
};

}  // namespace

TaskKind retrieval_task() {
  return {.name = "retrieval",
          .keys = {"recall_at"},
          .make = [](const Setting& settings, std::uint64_t) -> std::unique_ptr<Task> {
            return std::make_unique<Retrieval>(settings);
          },
          .lists = {"recall_at"},
          .audit = TaskKind::Audit::test_split,
          .memory_advice = GalleryTask::memory_advice};
}

}  // namespace reelmark
