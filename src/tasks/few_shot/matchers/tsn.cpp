// The "TSN" baseline: a query's mean cosine with a class's shots.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

class Tsn final : public Method {
 public:
  using Method::Method;

  Matcher set_up(const EpisodeContext& context) const override {
    return feature_matcher(context.features(), cosine(video_cosine_epsilon), Matcher::Shots::mean);
  }
};

}  // namespace

MatcherKind tsn_kind() {
  return {.name = "tsn",
          .summary = "Averages a query's cosines with each class's examples.",
          .make = make_as<Tsn>};
}

}  // namespace reelmark::tasks
