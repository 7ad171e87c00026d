#include "report/results/pairing.hpp"

#include <map>
#include <unordered_map>

#include "metrics/ranking.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::report {
namespace {

using Videos = std::vector<std::size_t>;

[[noreturn]] void reject_kind(const Json& kind) {
  fail<Unpaired>("this release cannot pair outcomes of the kind {}", to_text(kind));
}

std::vector<double> subtract(std::vector<double> newer, const std::vector<double>& base) {
  if (newer.size() != base.size()) throw Unpaired("the episodes differ");
  std::ranges::transform(newer, base, newer.begin(), std::minus{});
  return newer;
}

std::vector<double> episode_accuracies(const Json& outcomes) {
  std::vector<double> accuracies = outcomes.at("correct");
  const Json& queries = outcomes.at("queries");
  for (std::size_t i = 0; i < accuracies.size(); ++i)
    accuracies[i] /= (queries.is_array() ? queries.at(i) : queries).get<double>();
  return accuracies;
}

std::vector<double> video_effects(const Json& outcomes, std::size_t half) {
  std::vector<double> effects = outcomes.at("pool").at("effects").at(half);
  for (double& effect : effects) effect /= 1e9;
  return effects;
}

// The standard error from the choice of videos, recovered from the row's 95 % interval.
double pool_std(const Row& row) {
  const Metric& metric = row.primary();
  const Interval* pool = pool_interval(metric);
  if (pool == nullptr) throw Unpaired("the outcomes are damaged");
  return std::max(pool->high - metric.value, metric.value - pool->low) / 1.96;
}

// A video's class or classes as text. Empty if the outcomes have no labels.
std::string label_of(const Json& outcomes, std::size_t video) {
  if (!outcomes.contains("labels")) return "";
  const Json& label = outcomes["labels"].at(video);
  return to_text(label.is_array() ? label : outcomes.at("classes").at(label.get<std::size_t>()));
}

// The indices, in each of the outcomes, of the videos that both have.
std::pair<Videos, Videos> common_videos(const Json& base, const Json& newer, bool same_data) {
  std::unordered_map<std::string, std::size_t> indices;
  for (const Json& id : base.at("ids")) indices.emplace(id, indices.size());
  std::pair<Videos, Videos> common;
  for (std::size_t video = 0; video < newer.at("ids").size(); ++video) {
    const auto found = indices.find(newer["ids"].at(video));
    if (!same_data && found == indices.end()) continue;
    common.first.push_back(same_data ? video : found->second);
    common.second.push_back(video);
    if (!same_data && base.contains("labels") && newer.contains("labels") &&
        label_of(base, common.first.back()) != label_of(newer, video))
      fail<Unpaired>("the label of {} differs", to_text(newer["ids"][video]));
  }
  if (common.first.empty()) throw Unpaired("no video is in both");
  return common;
}

Difference video_difference(const Json& base, const Json& newer, const std::pair<Videos, Videos>& common,
                            const std::string& metric, std::size_t training_videos) {
  if (newer.at("kind") == "multi_label") {
    const auto [base_scores, truth] = multi_label_rows(base, common.first);
    const Matrix scores = multi_label_rows(newer, common.second).scores;
    if (scores.columns != truth.columns) throw Unpaired("the classes differ");
    return {.value = mean_average_precision(scores, truth) - mean_average_precision(base_scores, truth),
            .variance =
                sample_variance(subtract(resampled_maps(scores, truth), resampled_maps(base_scores, truth))),
            .slack = 1 / static_cast<double>(truth.rows)};
  }
  const auto stratum = [&](std::size_t video) {
    return metric == "mean_per_class" ? label_of(newer, video) : "";
  };
  std::map<std::string, double> sizes;
  for (const std::size_t video : common.second) ++sizes[stratum(video)];
  std::vector<double> changes;
  std::vector<double> weights;
  Dependence dependence{.training_videos = training_videos};
  for (std::size_t i = 0; i < common.first.size(); ++i) {
    changes.push_back(video_score(newer, common.second[i], metric) -
                      video_score(base, common.first[i], metric));
    weights.push_back(1 / sizes[stratum(common.second[i])]);
    if (newer.contains("groups")) dependence.groups.push_back(newer["groups"].at(common.second[i]));
    if (newer.contains("labels")) dependence.labels.push_back(newer["labels"].at(common.second[i]));
  }
  return paired_videos(changes, weights, dependence);
}

// Rows on the same videos share their bootstrap samples, so the samples can be subtracted.
Paired bootstrap_difference(const Json& base, const Json& newer, const std::string& metric, double change) {
  if (base.at("ids") != newer.at("ids")) throw Unpaired("the videos that were scored differ");
  if (!base.at("values").contains(metric) || !newer.at("values").contains(metric))
    fail<Unpaired>("its outcomes have no resamplings of '{}'", metric);
  const Json& before = base["values"][metric];
  const Json& after = newer["values"][metric];
  std::vector<double> changes;
  for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    if (before[i].is_number() && after[i].is_number())
      changes.push_back(after[i].get<double>() - before[i].get<double>());
  }
  const std::size_t videos = newer["ids"].size();
  return {.difference = {.value = change,
                         .variance = sample_variance(changes),
                         .slack = 1 / static_cast<double>(videos)},
          .count = videos,
          .unit = "videos"};
}

}  // namespace

double video_score(const Json& outcomes, std::size_t video, const std::string& metric) {
  const Json& kind = outcomes.at("kind");
  const auto field = [&](const char* name) -> const Json& { return outcomes.at(name).at(video); };
  if (kind == "videos") return field("places") < (metric == "top5" ? 5 : 1) ? 1 : 0;
  if (kind == "shares") return field("shares");
  if (kind == "directions") return static_cast<double>(std::ranges::count(field("correct"), Json(true))) / 2;
  if (kind != "queries") reject_kind(kind);
  if (metric == "map") return field("average_precisions");
  const int depth = parse_number<int>(metric.substr(metric.rfind('_') + 1)).value_or(1);
  return field("first_matches") >= 0 && field("first_matches") < depth ? 1 : 0;
}

Difference pair_videos(const Json& base, const Json& newer, const std::string& metric) {
  return video_difference(base, newer, common_videos(base, newer, true), metric, 0);
}

MultiLabel multi_label_rows(const Json& outcomes, std::span<const std::size_t> videos) {
  const std::size_t classes = outcomes.at("classes").size();
  MultiLabel rows{.scores = Matrix(videos.size(), classes), .truth = Matrix(videos.size(), classes)};
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const Json& labels = outcomes.at("labels").at(videos[i]);
    for (std::size_t label = 0; label < classes; ++label) {
      rows.scores.row(i)[label] = outcomes.at("scores").at(videos[i]).at(label);
      rows.truth.row(i)[label] = std::ranges::count(labels, Json(label)) > 0 ? 1 : 0;
    }
  }
  return rows;
}

Paired pair_episodes(const Json& base, const Json& newer) {
  const std::vector<double> changes = subtract(episode_accuracies(newer), episode_accuracies(base));
  VideoEffects effects;
  std::vector<int> labels;
  std::vector<int> groups;
  if (base.contains("pool") && newer.contains("pool")) {
    for (const std::size_t half : {0, 1})
      effects.at(half) = subtract(video_effects(newer, half), video_effects(base, half));
    newer["pool"].at("labels").get_to(labels);
    groups = newer["pool"].value("groups", groups);
  }
  if (changes.empty() || labels.size() != effects[0].size() || labels.size() != effects[1].size() ||
      (!groups.empty() && groups.size() != labels.size()))
    throw Unpaired("the outcomes are damaged");
  return {.difference = paired_episodes(changes, effects, labels, groups),
          .count = changes.size(),
          .unit = "episodes"};
}

Paired pair_rows(const Row& base, const Row& newer, const std::string& metric) {
  if (base.outcomes_file.empty() || newer.outcomes_file.empty())
    throw Unpaired("its task stores no outcomes");
  const Json before = read_outcomes(base);
  const Json after = read_outcomes(newer);
  const Json kind = after.value("kind", Json());
  const bool same_data = base.hashes.data == newer.hashes.data;
  const bool same_list = !base.hashes.list.empty() && base.hashes.list == newer.hashes.list;
  Paired paired;
  if (kind == "episodes") {
    if (!same_data && !same_list) throw Unpaired("the videos differ, and so do the episodes");
    paired = pair_episodes(before, after);
    if (!before.contains("pool") || !after.contains("pool")) {
      paired.difference.variance += std::pow(pool_std(base) + pool_std(newer), 2);
      paired.notes.emplace_back(
          "outcomes without the videos' effects give a wide interval; run that job again");
    }
  } else if (kind == "resampled") {
    if (!same_data && !same_list) throw Unpaired("the videos or their truth differ");
    paired =
        bootstrap_difference(before, after, metric, newer.metric(metric).value - base.metric(metric).value);
  } else {
    if (kind.is_null() || !after.contains("ids")) reject_kind(kind);
    const auto common = common_videos(before, after, same_data);
    paired = {.difference = video_difference(before, after, common, metric,
                                             newer.counts.value("train", std::size_t{0})),
              .count = common.first.size(),
              .unit = "videos"};
    if (paired.count < std::max(before["ids"].size(), after["ids"].size()))
      paired.notes.emplace_back("only the videos that both scored count");
  }
  if (!same_data && newer.model != "features") paired.notes.emplace_back("the data differ");
  if (base.hashes.protocol != newer.hashes.protocol) paired.notes.emplace_back("the views differ");
  if (base.detail("/feature") != newer.detail("/feature"))
    paired.notes.emplace_back("the layers or poolings differ");
  if (base.leak || newer.leak) paired.notes.emplace_back("the split leaks");
  return paired;
}

}  // namespace reelmark::report
