// Nearest neighbour: a query against the closest of a class's shots.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

class Nearest final : public Method {
 public:
  explicit Nearest(const Options& given)
      : Method(given),
        distance_(options.choice("distance", "cosine", {"cosine", "euclidean"},
                                 "How two features are compared.")) {}

  Matcher set_up(const EpisodeContext& context) const override {
    return feature_matcher(context.features(), distance_ == "cosine" ? cosine() : minus_distance,
                           Matcher::Shots::best);
  }

 private:
  std::string distance_;
};

}  // namespace

MatcherKind nearest_kind() {
  return {.name = "nearest",
          .summary = "Compares a query with the closest example of each class.",
          .make = make_as<Nearest>};
}

}  // namespace reelmark::tasks
