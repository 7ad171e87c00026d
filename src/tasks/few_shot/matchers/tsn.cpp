// The "TSN" baseline: a query's mean cosine with a class's shots.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark {
namespace {

class Tsn final : public Method {
 public:
  explicit Tsn(const Setting& /*settings*/) {}

  Json settings() const override { return Json::object(); }

  Matcher set_up(const EpisodeContext& arena) const override {
    return feature_matcher(arena.features(), cosine(video_cosine_epsilon), Matcher::Shots::mean);
  }
};

}  // namespace

MatcherKind tsn_kind() { return {.name = "tsn", .make = make_as<Tsn>}; }

}  // namespace reelmark
