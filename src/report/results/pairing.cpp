#include "report/results/pairing.hpp"

#include <map>
#include <unordered_map>

#include "metrics/ranking.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

using Videos = std::vector<std::size_t>;

std::vector<double> less(std::vector<double> fresh, const std::vector<double>& base) {
  if (fresh.size() != base.size()) throw Unpaired("the episodes differ");
  std::ranges::transform(fresh, base, fresh.begin(), std::minus{});
  return fresh;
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

double pool_deviation(const StoredRow& row) {
  const Json& interval = row["metrics"].at("accuracy").at("intervals").at("video_pool");
  const double value = row.value("accuracy");
  return std::max(interval.at("high").get<double>() - value, value - interval.at("low").get<double>()) / 1.96;
}

// Empty for outcomes that have none.
std::string truth_of(const Json& outcomes, std::size_t video) {
  if (!outcomes.contains("labels")) return "";
  const Json& label = outcomes["labels"].at(video);
  return to_text(label.is_array() ? label : outcomes.at("classes").at(label.get<std::size_t>()));
}

// The places of the videos that both have.
std::pair<Videos, Videos> common_videos(const Json& base, const Json& fresh, bool same_data) {
  std::unordered_map<std::string, std::size_t> places;
  for (const Json& id : base.at("ids")) places.emplace(id, places.size());
  std::pair<Videos, Videos> common;
  for (std::size_t video = 0; video < fresh.at("ids").size(); ++video) {
    const auto found = places.find(fresh["ids"].at(video));
    if (!same_data && found == places.end()) continue;
    common.first.push_back(same_data ? video : found->second);
    common.second.push_back(video);
    if (!same_data && base.contains("labels") && fresh.contains("labels") &&
        truth_of(base, common.first.back()) != truth_of(fresh, video))
      fail<Unpaired>("the label of {} differs", to_text(fresh["ids"][video]));
  }
  if (common.first.empty()) throw Unpaired("no video is in both");
  return common;
}

Difference of_videos(const Json& base, const Json& fresh, const std::pair<Videos, Videos>& common,
                     const std::string& metric, std::size_t training_videos) {
  if (fresh.at("kind") == "multi_label") {
    const auto [base_scores, truth] = multi_label_rows(base, common.first);
    const Matrix scores = multi_label_rows(fresh, common.second).scores;
    if (scores.columns != truth.columns) throw Unpaired("the classes differ");
    return {
        .value = mean_average_precision(scores, truth) - mean_average_precision(base_scores, truth),
        .variance = sample_variance(less(resampled_maps(scores, truth), resampled_maps(base_scores, truth))),
        .slack = 1 / static_cast<double>(truth.rows)};
  }
  const auto stratum = [&](std::size_t video) {
    return metric == "mean_per_class" ? truth_of(fresh, video) : "";
  };
  std::map<std::string, double> sizes;
  for (const std::size_t video : common.second) ++sizes[stratum(video)];
  std::vector<double> changes;
  std::vector<double> weights;
  Dependence dependence{.training_videos = training_videos};
  for (std::size_t i = 0; i < common.first.size(); ++i) {
    changes.push_back(video_score(fresh, common.second[i], metric) -
                      video_score(base, common.first[i], metric));
    weights.push_back(1 / sizes[stratum(common.second[i])]);
    if (fresh.contains("groups")) dependence.groups.push_back(fresh["groups"].at(common.second[i]));
    if (fresh.contains("labels")) dependence.labels.push_back(fresh["labels"].at(common.second[i]));
  }
  return paired_videos(changes, weights, dependence);
}

// Both rows were scored on the same resamplings of their videos.
Paired of_resamplings(const Json& base, const Json& fresh, const std::string& metric, double change) {
  if (base.at("ids") != fresh.at("ids")) throw Unpaired("the videos that were scored differ");
  if (!base.at("values").contains(metric) || !fresh.at("values").contains(metric))
    fail<Unpaired>("its outcomes have no resamplings of '{}'", metric);
  const Json& before = base["values"][metric];
  const Json& after = fresh["values"][metric];
  std::vector<double> changes;
  for (std::size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    if (before[i].is_number() && after[i].is_number())
      changes.push_back(after[i].get<double>() - before[i].get<double>());
  }
  const std::size_t videos = fresh["ids"].size();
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
  if (kind != "queries") fail<Unpaired>("this release cannot pair outcomes of the kind {}", to_text(kind));
  if (metric == "map") return field("average_precisions");
  const int depth = parse_number<int>(metric.substr(metric.rfind('_') + 1)).value_or(1);
  return field("first_matches") >= 0 && field("first_matches") < depth ? 1 : 0;
}

Difference pair_videos(const Json& base, const Json& fresh, const std::string& metric) {
  return of_videos(base, fresh, common_videos(base, fresh, true), metric, 0);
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

Paired pair_episodes(const Json& base, const Json& fresh) {
  const std::vector<double> changes = less(episode_accuracies(fresh), episode_accuracies(base));
  VideoEffects effects;
  std::vector<int> labels;
  std::vector<int> groups;
  if (base.contains("pool") && fresh.contains("pool")) {
    for (const std::size_t half : {0, 1})
      effects.at(half) = less(video_effects(fresh, half), video_effects(base, half));
    fresh["pool"].at("labels").get_to(labels);
    groups = fresh["pool"].value("groups", groups);
  }
  if (changes.empty() || labels.size() != effects[0].size() || labels.size() != effects[1].size() ||
      (!groups.empty() && groups.size() != labels.size()))
    throw Unpaired("the outcomes are damaged");
  return {.difference = paired_episodes(changes, effects, labels, groups),
          .count = changes.size(),
          .unit = "episodes"};
}

Paired pair_rows(const StoredRow& base, const StoredRow& fresh, const std::string& metric) {
  if (fresh["task"] == "hard_set") throw Unpaired("a hard set has no outcomes");
  const Json before = base.run->outcomes_of(*base.row);
  const Json after = fresh.run->outcomes_of(*fresh.row);
  const bool same_data = base.hash("data") == fresh.hash("data");
  const bool same_list = !base.hash("list").empty() && base.hash("list") == fresh.hash("list");
  Paired paired;
  if (after.at("kind") == "episodes") {
    if (!same_data && !same_list) throw Unpaired("the videos differ, and so do the episodes");
    paired = pair_episodes(before, after);
    if (!before.contains("pool") || !after.contains("pool")) {
      paired.difference.variance += std::pow(pool_deviation(base) + pool_deviation(fresh), 2);
      paired.notes.emplace_back(
          "outcomes without the videos' effects give a wide interval; run that job again");
    }
  } else if (after["kind"] == "resampled") {
    if (!same_data && !same_list) throw Unpaired("the videos or their truth differ");
    paired = of_resamplings(before, after, metric, fresh.value(metric) - base.value(metric));
  } else {
    const auto common = common_videos(before, after, same_data);
    paired = {.difference =
                  of_videos(before, after, common, metric, fresh["counts"].value("train", std::size_t{0})),
              .count = common.first.size(),
              .unit = "videos"};
    if (paired.count < std::max(before["ids"].size(), after["ids"].size()))
      paired.notes.emplace_back("only the videos that both scored count");
  }
  if (!same_data && fresh.text("model") != "features") paired.notes.emplace_back("the data differ");
  if (base.hash("protocol") != fresh.hash("protocol")) paired.notes.emplace_back("the views differ");
  if (base.row->contains("leak") || fresh.row->contains("leak")) paired.notes.emplace_back("the split leaks");
  return paired;
}

}  // namespace reelmark
