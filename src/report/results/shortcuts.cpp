#include "report/results/shortcuts.hpp"

#include <map>
#include <numeric>

#include "report/results/pairing.hpp"

namespace reelmark::report {
namespace {

using VideoScores = std::vector<double>;

Json score_drop(double value, const Difference& change) {
  const double half = change.half_width(1);
  return {{"value", value},
          {"drop", 0 - change.value},
          {"low", std::max(-1.0, -change.value - half)},
          {"high", std::min(1.0, half - change.value)}};
}

const Json& by_video(const Row& row) {
  return row.outcomes.contains("by_video") ? row.outcomes["by_video"] : row.outcomes;
}

VideoScores scores_of(const Row& row, std::span<const std::size_t> videos, const std::string& metric) {
  VideoScores scores;
  for (const std::size_t video : videos) scores.push_back(video_score(by_video(row), video, metric));
  return scores;
}

double mean_of(const VideoScores& scores) {
  return std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
}

}  // namespace

ShortcutAudit audit_shortcuts(const Row& original, std::span<const Row> altered,
                              const std::function<std::string(const std::string&)>& class_of) {
  const std::string metric = original.primary_metric;
  const Json& kind = original.outcomes.at("kind");
  ShortcutAudit audit{.report = Json::object()};
  for (std::size_t i = 0; i < altered.size(); ++i) {
    audit.report[shortcut_names[i]] =
        score_drop(altered[i].metric(metric).value,
                   kind == "episodes" ? pair_episodes(original.outcomes, altered[i].outcomes).difference
                                      : pair_videos(original.outcomes, altered[i].outcomes, metric));
  }
  if (kind == "multi_label") return audit;

  const Names ids = by_video(original).at("ids");
  std::map<std::string, std::vector<std::size_t>, decltype(&natural_less)> classes(&natural_less);
  Names& unsolved = audit.unsolved.emplace();
  for (std::size_t video = 0; video < ids.size(); ++video) {
    classes[class_of(ids[video])].push_back(video);
    const auto solves = [&](const Row& row) { return video_score(by_video(row), video, metric) > 0.5; };
    if (std::ranges::none_of(altered, solves)) unsolved.push_back(ids[video]);
  }
  audit.report.update({{"videos", ids.size()}, {"unsolved", unsolved.size()}});
  for (const auto& [name, videos] : classes) {
    const VideoScores before = scores_of(original, videos, metric);
    Json entry = {{"name", name}, {"videos", videos.size()}, {"value", mean_of(before)}};
    for (std::size_t i = 0; i < altered.size(); ++i) {
      VideoScores changes = scores_of(altered[i], videos, metric);
      const double value = mean_of(changes);
      std::ranges::transform(changes, before, changes.begin(), std::minus{});
      entry[shortcut_names[i]] = score_drop(value, paired_videos(changes, VideoScores(changes.size(), 1)));
    }
    audit.report["classes"].push_back(entry);
  }
  return audit;
}

}  // namespace reelmark::report
