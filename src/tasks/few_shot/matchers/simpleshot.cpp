// SimpleShot: prototypes of features that are first centred and normalised.
#include "nn/ops/matrices.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

class SimpleShot final : public Method {
 public:
  explicit SimpleShot(const Options& given)
      : Method(given),
        form_(options.choice("form", "original", {"original", "easyfsl"},
                             "`original` uses Euclidean distances, and `easyfsl` uses cosines.")),
        centres_(
            options.with_default("`true` for `original`")
                .flag("centre", form_ == "original", "Subtracts the mean feature of the training videos.")),
        normalises_(options.with_default("`true` for `original`")
                        .flag("normalise", form_ == "original", "Scales each feature to unit length.")) {}

  VideoLists open(const Dataset& dataset, const EpisodeSet& /*tested*/, std::uint64_t /*seed*/) override {
    if (!centres_) return {};
    const Videos train = dataset.labelled(Split::train);
    if (train.empty())
      options.table().reject(
          lack_of_videos(dataset, "train") +
          ", whose mean is SimpleShot's centre; add them, or give the matcher centre = false");
    return {.train = train};
  }

  Matcher set_up(const EpisodeContext& context) const override {
    at::Tensor features = context.features();
    if (centres_) {
      const Videos training = context.graph.train_videos();
      if (training.empty()) fail("every training video is bad, so SimpleShot has no centre");
      const auto averaged = context.graph.features(training);
      Matrix centre(1, averaged->columns);
      average_into(averaged->values, centre.values);
      features = features - nn::as_tensor(centre, context.device());
    }
    if (normalises_) features = features / features.norm(2, 1, true).clamp_min(1e-12);
    Matcher matcher =
        feature_matcher(features, form_ == "original" ? minus_distance : cosine(), Matcher::Shots::otherwise);
    if (centres_) matcher.chosen["centre"] = "training videos";
    return matcher;
  }

 private:
  std::string form_;
  bool centres_;
  bool normalises_;
};

}  // namespace

MatcherKind simpleshot_kind() {
  return {.name = "simpleshot",
          .summary = "Compares a query with each class's mean, after centring and normalising the features.",
          .make = make_as<SimpleShot>};
}

}  // namespace reelmark::tasks
