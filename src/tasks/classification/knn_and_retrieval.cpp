#include <ATen/ATen.h>

#include <numeric>
#include <set>

#include "dist/devices.hpp"
#include "dist/messages.hpp"
#include "engine/shared_features.hpp"
#include "engine/sharing.hpp"
#include "metrics/ranking.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/classification/cross_validation.hpp"

namespace reelmark::tasks {
namespace {

// A task in which each test video is compared, by the cosine, with every training video.
class GalleryTask : public Task {
 public:
  static constexpr const char* memory_advice =
      "the features do not fit, so export them with `reelmark extract` and score that file with --device cpu";

  Evaluation open(const Dataset& dataset) override {
    require_both_splits(origin_, dataset);
    require_trained_classes(origin_, dataset, dataset.labelled(Split::train));
    return {.videos = {.train = dataset.labelled(Split::train), .test = dataset.labelled(Split::test)},
            .ranks = Evaluation::Ranks::all};
  }

  void plan(Graph& graph) final { graph.need_features(); }

 protected:
  explicit GalleryTask(Setting settings) : origin_(std::move(settings)) {}

  struct Query {
    std::span<const float> cosines;  // With each video of the gallery.
    std::span<const int> labels;     // Of the gallery's videos.
    int label;
  };

  // Collective. Gives an answer for each test video. Threads call `answer` at the same time.
  template <class Answer>
  static std::vector<Answer> answer_all(const Graph& graph, const Videos& gallery, const Videos& test,
                                        const Cluster& cluster,
                                        const std::function<Answer(const Query&)>& answer) {
    if (gallery.empty() || test.empty()) fail("too few videos are left to compare");
    const std::vector<int> labels = labels_of(graph.dataset(), gallery);

    // Blocks of a fixed size on one thread round the same for any number of ranks and threads.
    constexpr std::int64_t block = 64;
    const OneThreadEach one_each;
    const std::shared_ptr<const Matrix> stored =
        features_together(graph, {.videos = joined({gallery, test}), .unit_length = true}, cluster.world);
    const at::Tensor directions = nn::as_tensor(*stored, devices_of(cluster.placement)[0]);
    const at::Tensor known = directions.slice(0, 0, std::ssize(gallery));
    const std::vector<at::Tensor> blocks = directions.slice(0, std::ssize(gallery)).split(block);

    std::vector<std::vector<Answer>> found(blocks.size());
    const SharedWork work{.activity = "ranking",
                          .unit = "blocks",
                          .items = blocks.size(),
                          .workers = static_cast<std::size_t>(cluster.placement.threads)};
    share_out(work, cluster.world, [&](std::size_t item) {
      const Matrix cosines = nn::as_matrix(blocks[item].mm(known.t()));
      for (std::size_t row = 0; row < cosines.rows; ++row) {
        const std::size_t query = item * block + row;
        const int label = graph.dataset().videos[test[query]].label;
        found[item].push_back(answer({.cosines = cosines.row(row), .labels = labels, .label = label}));
      }
    });

    std::vector<Answer> answers(test.size());
    for (auto& theirs : all_gather(cluster.world, found)) {
      for (std::size_t item = 0; item < theirs.size(); ++item)
        std::ranges::move(theirs[item], &answers[item * block]);
    }
    return answers;
  }

 private:
  Setting origin_;
};

// Each test video's nearest training videos vote for their classes, by exp(cosine / temperature).
class WeightedKnn final : public GalleryTask {
 public:
  explicit WeightedKnn(const Options& options)
      : GalleryTask(options.table()),
        neighbours_(options.integer<std::int64_t>("neighbours", 200, {.min = 1},
                                                  "How many of the nearest training videos vote.")),
        temperature_(options.number("temperature", 0.07, {1e-6, 1e6},
                                    "A vote has the weight exp(cosine / temperature).")),
        cross_validation_(options) {}

  Evaluation open(const Dataset& dataset) override {
    if (!cross_validation_.is_on()) return GalleryTask::open(dataset);
    return {.videos = cross_validation_.open(dataset), .ranks = Evaluation::Ranks::all};
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const std::size_t classes = graph.dataset().classes.size();
    const auto classify = [&](const Videos& train, const Videos& test) {
      return answer_all<Prediction>(graph, train, test, cluster,
                                    [&](const Query& query) { return vote(query, classes); });
    };
    if (cross_validation_.is_on()) return cross_validation_.score(graph, classify);
    const Videos test = graph.test_videos();
    return classification_scores(graph.dataset(), test, classify(graph.train_videos(), test));
  }

 private:
  // A class's probability is its share of the votes' weight.
  Prediction vote(const Query& query, std::size_t classes) const {
    const std::vector<std::size_t> nearest = top_k(query.cosines, neighbours_);
    std::vector<float> votes(classes);
    for (const std::size_t i : nearest) {
      // Subtracting the largest cosine keeps exp() from overflowing.
      const double behind_nearest = query.cosines[i] - query.cosines[nearest[0]];
      votes[query.labels[i]] += static_cast<float>(std::exp(behind_nearest / temperature_));
    }
    const double total = std::accumulate(votes.begin(), votes.end(), 0.0);
    std::vector<float> shares;
    for (const float weight : votes) shares.push_back(static_cast<float>(weight / total));
    return predict(votes, shares, query.label);
  }

  std::int64_t neighbours_;
  double temperature_;
  CrossValidation cross_validation_;
};

// Each test video ranks the training videos, and those of its class are the right ones.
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
    for (const auto& [first, precision] :
         answer_all<Ranking>(graph, graph.train_videos(), graph.test_videos(), cluster, answer)) {
      first_matches.push_back(first);
      precisions.push_back(precision);
    }
    Scores scores{.details = {{"chance", chance(graph)}}};
    for (const int depth : depths_) {
      const auto hits =
          std::ranges::count_if(first_matches, [&](int first) { return first >= 0 && first < depth; });
      scores.metrics.push_back(rate_metric(recall_name(depth), hits, first_matches.size()));
    }
    scores.metrics.push_back(mean_metric("map", precisions));
    scores.outcomes = {{"kind", "queries"},
                       {"ids", ids_of(graph.dataset(), graph.test_videos())},
                       {"classes", graph.dataset().classes},
                       {"labels", labels_of(graph.dataset(), graph.test_videos())},
                       {"first_matches", first_matches},
                       {"average_precisions", precisions}};
    return scores;
  }

 private:
  static std::string recall_name(int depth) { return fmt::format("recall_at_{}", depth); }

  static Ranking answer(const Query& query) { return rank_gallery(query.cosines, query.labels, query.label); }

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

TaskKind knn_task() {
  return {.name = "knn",
          .summary = "Classifies each test video by a weighted vote of its nearest training videos.",
          .make = make_task<WeightedKnn>,
          .can_audit = true,
          .memory_advice = GalleryTask::memory_advice};
}

TaskKind retrieval_task() {
  return {.name = "retrieval",
          .summary =
              "Ranks the training videos by their cosine with each test video, and reports recall and mAP.",
          .make = make_task<Retrieval>,
          .can_audit = true,
          .memory_advice = GalleryTask::memory_advice};
}

}  // namespace reelmark::tasks
