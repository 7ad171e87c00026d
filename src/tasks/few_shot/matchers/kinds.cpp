// The list of matchers, and those of them that need no training.
#include <fmt/ranges.h>

#include "engine/shared_features.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matchers/measures.hpp"

namespace reelmark::tasks {
namespace {

using SetUp = std::function<Matcher(const EpisodeContext&)>;

// A method that learns nothing. `read` reads its options, and `steps` says whether it compares frames.
template <SetUp (*read)(const Options&), bool steps = false>
class TrainingFree final : public Method {
 public:
  explicit TrainingFree(const Options& given) : Method(given), set_up_(read(options)) {}

  Needs needs() const override { return {.steps = steps}; }
  Matcher set_up(const EpisodeContext& context) const override { return set_up_(context); }

 private:
  SetUp set_up_;
};

bool read_is_cosine(const Options& options) {
  return options.choice("distance", "cosine", {"cosine", "euclidean"}, "How two features are compared.") ==
         "cosine";
}

bool read_averages_features(const Options& options, bool fallback) {
  return options.choice("average", fallback ? "features" : "distances", {"distances", "features"},
                        "Whether a class is as far as the mean of its examples' `distances`, or as the mean "
                        "of their `features`.") == "features";
}

SetUp read_prototype(const Options& options) {
  return [is_cosine = read_is_cosine(options)](const EpisodeContext& context) {
    const EpisodeSet& episodes = context.episodes;
    if (is_cosine && context.device().is_cpu())
      return cpu_prototype_matcher(features_together(
          context.graph, {.videos = episodes.videos(), .first_altered = episodes.first_query_row()},
          context.cluster.world));
    return feature_matcher(context.features(), is_cosine ? cosine() : minus_distance,
                           Matcher::Shots::otherwise);
  };
}

SetUp read_tsn(const Options& /*options*/) {
  return [](const EpisodeContext& context) {
    return feature_matcher(context.features(), cosine(video_cosine_epsilon), Matcher::Shots::mean);
  };
}

SetUp read_nearest(const Options& options) {
  return [is_cosine = read_is_cosine(options)](const EpisodeContext& context) {
    return feature_matcher(context.features(), is_cosine ? cosine() : minus_distance, Matcher::Shots::best);
  };
}

// The bidirectional mean Hausdorff metric.
SetUp read_bimhm(const Options& options) {
  const std::string form = options.choice("form", "molo", {"molo", "hyrsm", "trokens"},
                                          "Which published code's arithmetic is followed.");
  const bool averages_features = read_averages_features(
      options.with_default("`distances` for `hyrsm`, else `features`"), form != "hyrsm");
  const nn::ops::FrameRule rule{.epsilon = form == "hyrsm" ? 0 : video_cosine_epsilon,
                                .rectify = form == "trokens"};
  return [=](const EpisodeContext& context) {
    return frame_matcher(context.steps(), rule, averages_features, hausdorff_distance);
  };
}

// OTAM takes the soft minimum over the order-keeping alignments of two videos' frames, in both directions.
SetUp read_otam(const Options& options) {
  const bool is_original = options.choice("form", "original", {"original", "clip_fsar"},
                                          "Which published code's defaults are taken.") == "original";
  const double lambda = options.with_default("0.1, or 0.5 for `clip_fsar`")
                            .number("lambda", is_original ? 0.1 : 0.5, {1e-6, 1e6},
                                    "The temperature of the soft minimum over alignments.");
  const bool averages_features = read_averages_features(
      options.with_default("`distances`, or `features` for `clip_fsar`"), !is_original);
  const auto distance = [lambda](const at::Tensor& costs) {
    return alignment_distance(costs, lambda) + alignment_distance(costs.transpose(0, 1), lambda);
  };
  return [=](const EpisodeContext& context) {
    return frame_matcher(context.steps(), {.epsilon = video_cosine_epsilon}, averages_features, distance);
  };
}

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
      const auto averaged = features_together(context.graph, {.videos = training}, context.cluster.world);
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

template <class Kind>
MatcherKind matcher_kind(const char* name, const char* summary) {
  return {.name = name, .summary = summary, .make = make_as<Kind>};
}

Setting as_table(const Setting* matcher) {
  if (matcher == nullptr) return parse_toml("name = 'prototype'", "the default", {});
  if (matcher->kind == Setting::Kind::table) return *matcher;
  Setting table{.key = matcher->key, .origin = matcher->origin, .children = {*matcher}};
  table.children[0].name = "name";
  return table;
}

}  // namespace

const std::vector<MatcherKind>& matcher_kinds() {
  static const std::vector<MatcherKind> kinds = {
      matcher_kind<TrainingFree<read_prototype>>("prototype",
                                                 "Compares a query with the mean of each class's examples."),
      matcher_kind<TrainingFree<read_tsn>>("tsn", "Averages a query's cosines with each class's examples."),
      matcher_kind<SimpleShot>(
          "simpleshot",
          "Compares a query with each class's mean, after centring and normalising the features."),
      matcher_kind<TrainingFree<read_nearest>>("nearest",
                                               "Compares a query with the closest example of each class."),
      matcher_kind<TrainingFree<read_bimhm, true>>(
          "bimhm", "Matches each frame with the other video's closest, in any order."),
      matcher_kind<TrainingFree<read_otam, true>>("otam",
                                                  "Aligns two videos' frames while keeping their order."),
      trx_kind(),
      trokens_kind()};
  return kinds;
}

std::unique_ptr<Method> make_method(const Setting* matcher) {
  const Setting table = as_table(matcher);
  table.allow_keys(keys_for(table, "name", matcher_kinds(), &MatcherKind::schema));
  return table.at("name").pick(matcher_kinds()).make(Options(table));
}

std::string method_label(const Setting* matcher, const Method& method) {
  const Setting table = as_table(matcher);
  const Json& settings = method.settings();
  Names changes;
  for (const Setting& given : table.entries()) {
    if (given.name == "name") continue;
    Setting without = table;
    std::erase_if(without.children, [&](const Setting& child) { return child.name == given.name; });
    const Json& value = settings.at(given.name);
    if (make_method(&without)->settings().at(given.name) != value)
      changes.push_back(fmt::format("{}={}", given.name, to_plain_text(value)));
  }
  std::ranges::sort(changes);
  const std::string name = table.at("name").text();
  return changes.empty() ? name : fmt::format("{}({})", name, fmt::join(changes, ", "));
}

}  // namespace reelmark::tasks
