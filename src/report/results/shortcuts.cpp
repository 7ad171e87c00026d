#include "report/results/shortcuts.hpp"
#include <map>
#include <numeric>
#include "report/results/pairing.hpp"

namespace reelmark {

namespace {

using Scores = std::vector<double>;

Json loss_of(double value, const Difference& change) {
  const double half = change.half_width(1);
  return {{"value", value},
          {"drop", 0 - change.value},
          {"low", std::max(-1.0, -change.value - half)},
          {"high", std::min(1.0, half - change.value)}};
}

const Json& by_video(const Result& result) {
  return result.outcomes.contains("by_video") ? result.outcomes["by_video"] : result.outcomes;
}

Scores scores_of(const Result& result, std::span<const std::size_t> videos, const std::string& metric) {
  Scores scores;
  for (const std::size_t video : videos) scores.push_back(video_score(by_video(result), video, metric));
  return scores;
}

double mean_of(const Scores& scores) {
  return std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
}

}  // namespace

ShortcutAudit audit_shortcuts(const Result& whole, std::span<const Result> altered,
                              const std::function<std::string(const std::string&)>& class_of) {
  const std::string metric = whole.row["primary_metric"];
  const Json& kind = whole.outcomes["kind"];
  ShortcutAudit audit{.report = Json::object()};
  for (std::size_t i = 0; i < altered.size(); ++i) {
    audit.report[shortcut_names[i]] =
        loss_of(altered[i].row["metrics"][metric]["value"],
                kind == "episodes" ? pair_episodes(whole.outcomes, altered[i].outcomes).difference
                                   : pair_videos(whole.outcomes, altered[i].outcomes, metric));
  }
  if (kind == "multi_label") return audit;

  const Names ids = by_video(whole)["ids"];
  std::map<std::string, std::vector<std::size_t>, decltype(&natural_less)> classes(&natural_less);
  Names& unsolved = audit.unsolved.emplace();
  for (std::size_t video = 0; video < ids.size(); ++video) {
    classes[class_of(ids[video])].push_back(video);
    const auto solves = [&](const Result& result) {
      return video_score(by_video(result), video, metric) > 0.5;
    };
    if (std::ranges::none_of(altered, solves)) unsolved.push_back(ids[video]);
  }
  audit.report.update({{"videos", ids.size()}, {"unsolved", unsolved.size()}});
  for (const auto& [name, videos] : classes) {
    const Scores before = scores_of(whole, videos, metric);
    Json row = {{"name", name}, {"videos", videos.size()}, {"value", mean_of(before)}};
    for (std::size_t i = 0; i < altered.size(); ++i) {
      Scores changes = scores_of(altered[i], videos, metric);
      const double value = mean_of(changes);
      std::ranges::transform(changes, before, changes.begin(), std::minus{});
      row[shortcut_names[i]] = loss_of(value, paired_videos(changes, Scores(changes.size(), 1)));
    }
    audit.report["classes"].push_back(row);
  }
  return audit;
}

}  // namespace reelmark
