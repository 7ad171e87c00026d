// A query against the mean of a class's shots.
#include <ATen/ATen.h>

#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

// Our kernels give the same bits on every CPU.
Matcher cosine_on_cpu(const std::shared_ptr<const Matrix>& features) {
  return {.logits = [features, shared = PrototypeMatcher(*features)](const EpisodeBatch& batch) {
    PrototypeMatcher matcher = shared;
    const auto fill = [](std::vector<std::size_t>& rows, const at::Tensor& all, std::int64_t episode) {
      const std::int64_t* first = all.const_data_ptr<std::int64_t>() + episode * all.stride(0);
      rows.assign(first, first + all.numel() / all.size(0));
    };
    Episode episode{.shape = {.ways = static_cast<std::size_t>(batch.support.size(1)),
                              .shots = static_cast<std::size_t>(batch.support.size(2))}};
    at::Tensor logits = at::empty({batch.query.size(0), batch.query.size(1), batch.support.size(1)});
    for (std::int64_t i = 0; i < logits.size(0); ++i) {
      fill(episode.support, batch.support, i);
      fill(episode.query, batch.query, i);
      std::ranges::copy(matcher.logits(episode), logits.data_ptr<float>() + i * logits.stride(0));
    }
    return logits;
  }};
}

class Prototype final : public Method {
 public:
  explicit Prototype(const Options& given)
      : Method(given),
        distance_(options.choice("distance", "cosine", {"cosine", "euclidean"},
                                 "How two features are compared.")) {}

  Matcher set_up(const EpisodeContext& context) const override {
    if (distance_ == "cosine" && context.device().is_cpu())
      return cosine_on_cpu(
          context.graph.features(context.episodes.videos(), context.episodes.first_query_row()));
    return feature_matcher(context.features(), distance_ == "cosine" ? cosine() : minus_distance,
                           Matcher::Shots::otherwise);
  }

 private:
  std::string distance_;
};

}  // namespace

MatcherKind prototype_kind() {
  return {.name = "prototype",
          .summary = "Compares a query with the mean of each class's examples.",
          .make = make_as<Prototype>};
}

}  // namespace reelmark::tasks
