// SimpleShot: prototypes of features that are first centred and normalised.
#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/measures.hpp"
#include "nn/ops/matrices.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

class SimpleShot final : public Method {
 public:
  explicit SimpleShot(const Setting& settings)
      : origin_(settings),
        form_(settings.choice_or("form", "original", {"original", "easyfsl"})),
        centres_(settings.flag_or("centre", form_ == "original")),
        normalises_(settings.flag_or("normalise", form_ == "original")) {}

  void open(const Dataset& dataset, const EpisodeSet& /*tested*/, std::uint64_t /*seed*/) override {
    if (!centres_) return;
    training_ = dataset.labelled(Split::train);
    if (training_.empty())
      origin_.reject(lack_of_videos(dataset, "train") +
                     ", whose mean is SimpleShot's centre; add them, or give the matcher centre = false");
  }

  Json settings() const override {
    return {{"form", form_}, {"centre", centres_}, {"normalise", normalises_}};
  }
  std::vector<std::size_t> other_videos() const override { return training_; }

  Matcher set_up(const EpisodeContext& arena) const override {
    at::Tensor features = arena.features();
    if (centres_) {
      const std::vector<std::size_t> training = arena.data.without_failed(training_);
      if (training.empty()) fail("every training video is bad, so SimpleShot has no centre");
      const auto averaged = arena.data.features(training);
      Matrix centre(1, averaged->columns);
      average_into(averaged->values, centre.values);
      features = features - as_tensor(centre, arena.device());
    }
    if (normalises_) features = features / features.norm(2, 1, true).clamp_min(1e-12);
    Matcher matcher =
        feature_matcher(features, form_ == "original" ? minus_distance : cosine(), Matcher::Shots::otherwise);
    if (centres_) matcher.chosen["centre"] = "training videos";
    return matcher;
  }

 private:
  Setting origin_;
  std::string form_;
  bool centres_;
  bool normalises_;
  std::vector<std::size_t> training_;
};

}  // namespace

MatcherKind simpleshot_kind() {
  return {.name = "simpleshot", .keys = {"form", "centre", "normalise"}, .make = make_as<SimpleShot>};
}

}  // namespace reelmark
