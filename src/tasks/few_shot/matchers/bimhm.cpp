// The bidirectional mean Hausdorff metric: each frame against the other video's closest, in any order.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

class BiMhm final : public Method {
 public:
  explicit BiMhm(const Options& given)
      : Method(given),
        form_(options.choice("form", "molo", {"molo", "hyrsm", "trokens"},
                             "Which published code's arithmetic is followed.")),
        average_(options.with_default("`distances` for `hyrsm`, else `features`")
                     .choice("average", form_ == "hyrsm" ? "distances" : "features",
                             {"distances", "features"},
                             "Whether a class is as far as the mean of its examples' `distances`, or as the "
                             "mean of their `features`.")) {}

  Needs needs() const override { return {.steps = true}; }

  Matcher set_up(const EpisodeContext& context) const override {
    const nn::ops::FrameRule rule{.epsilon = form_ == "hyrsm" ? 0 : video_cosine_epsilon,
                                  .rectify = form_ == "trokens"};
    return frame_matcher(context.steps(), rule, average_ == "features", hausdorff_distance);
  }

 private:
  std::string form_;
  std::string average_;
};

}  // namespace

// Sums, in spite of the name.
at::Tensor hausdorff_distance(const at::Tensor& costs) { return costs.amin(1).sum(0) + costs.amin(0).sum(0); }

MatcherKind bimhm_kind() {
  return {.name = "bimhm",
          .summary = "Matches each frame with the other video's closest, in any order.",
          .make = make_as<BiMhm>};
}

}  // namespace reelmark::tasks
