// The bidirectional mean Hausdorff metric: each frame against the other video's closest, in any order.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark {
namespace {

class BiMhm final : public Method {
 public:
  explicit BiMhm(const Setting& settings)
      : form_(settings.choice_or("form", "molo", {"molo", "hyrsm", "trokens"})),
        average_(settings.choice_or("average", form_ == "hyrsm" ? "distances" : "features",
                                    {"distances", "features"})) {}

  Needs needs() const override { return {.steps = true}; }
  Json settings() const override { return {{"form", form_}, {"average", average_}}; }

  Matcher set_up(const EpisodeContext& arena) const override {
    const ops::FrameRule rule{.epsilon = form_ == "hyrsm" ? 0 : video_cosine_epsilon,
                              .rectify = form_ == "trokens"};
    return frame_matcher(arena.steps(), rule, average_ == "features", hausdorff_distance);
  }

 private:
  std::string form_;
  std::string average_;
};

}  // namespace

// Sums, in spite of the name.
at::Tensor hausdorff_distance(const at::Tensor& costs) { return costs.amin(1).sum(0) + costs.amin(0).sum(0); }

MatcherKind bimhm_kind() { return {.name = "bimhm", .keys = {"form", "average"}, .make = make_as<BiMhm>}; }

}  // namespace reelmark
