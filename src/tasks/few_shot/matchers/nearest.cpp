// Nearest neighbour: a query against the closest of a class's shots.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark {
namespace {

class Nearest final : public Method {
 public:
  explicit Nearest(const Setting& settings)
      : distance_(settings.choice_or("distance", "cosine", {"cosine", "euclidean"})) {}

  Json settings() const override { return {{"distance", distance_}}; }

  Matcher set_up(const EpisodeContext& arena) const override {
    return feature_matcher(arena.features(), distance_ == "cosine" ? cosine() : minus_distance,
                           Matcher::Shots::best);
  }

 private:
  std::string distance_;
};

}  // namespace

MatcherKind nearest_kind() { return {.name = "nearest", .keys = {"distance"}, .make = make_as<Nearest>}; }

}  // namespace reelmark
