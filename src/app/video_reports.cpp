#include "app/video_reports.hpp"

#include <spdlog/spdlog.h>

#include "engine/bad_videos.hpp"

namespace reelmark::app {
namespace {

Graphs graphs_on(const Plan& plan, const JobDataset& dataset) {
  Graphs graphs = plan.graphs;
  std::erase_if(graphs, [&](const Graph* graph) { return graph->state().dataset != &dataset; });
  return graphs;
}

}  // namespace

BadVideos bad_videos_of(const Plan& plan, const JobDataset& dataset) {
  BadVideos bad(dataset.failures.begin(), dataset.failures.end());
  for (const Graph* graph : graphs_on(plan, dataset))
    bad.insert(graph->state().failures.begin(), graph->state().failures.end());
  return bad;
}

std::optional<std::string> excess_of_bad_videos(const Plan& plan, const JobDataset& dataset) {
  const Graphs graphs = graphs_on(plan, dataset);
  for (const Graph* graph : graphs) {
    if (std::optional<std::string> excess = graph->state().excess_of_bad_videos()) return excess;
  }
  if (!graphs.empty()) return std::nullopt;
  // A check also looks through the videos of an evaluation that it could not plan.
  return excess_of_bad_videos(dataset, dataset.needed,
                              [&](std::size_t video) { return dataset.failures.contains(video); });
}

std::string note_of_damage(std::uint64_t frames) {
  return "is used with " + counted(frames, "damaged frame");
}

void log_bad_videos(const Plan& plan, std::set<std::string>& logged) {
  const auto log = [&](spdlog::level::level_enum level, const std::string& text) {
    if (logged.insert(text).second) spdlog::log(level, text);
  };
  for (const JobDataset& dataset : plan.datasets) {
    std::set<std::size_t> failed;
    for (const auto& [video, cause] : bad_videos_of(plan, dataset)) {
      log(spdlog::level::warn, dataset.name_of(video) + ": " + cause);
      failed.insert(video);
    }
    for (const auto& [video, frames] : dataset.damaged)
      log(spdlog::level::warn, dataset.name_of(video) + ": " + note_of_damage(frames));
    if (failed.empty()) continue;

    std::set<std::size_t> used;
    for (const VideoLists& lists : dataset.shared_lists) used.insert(lists.all.begin(), lists.all.end());
    const std::string tally = fmt::format("dataset {}: {} of {} failed", dataset.name, failed.size(),
                                          counted(used.size(), "video"));
    if (const std::optional<std::string> excess = excess_of_bad_videos(plan, dataset)) {
      log(spdlog::level::err, tally + ", and the features of the others are kept; " + *excess);
    } else {
      log(spdlog::level::warn, tally + ", and the scores leave them out");
    }
  }
}

Json list_bad_videos(const Plan& plan) {
  Json lists = {{"failed_videos", Json::array()}, {"damaged_videos", Json::array()}};
  for (const JobDataset& dataset : plan.datasets) {
    const auto add = [&](const char* list, std::size_t index, const std::string& cause) {
      const Video& video = dataset.dataset.videos[index];
      lists[list].push_back(
          {{"dataset", dataset.name}, {"id", video.id}, {"path", video.path.string()}, {"cause", cause}});
    };
    for (const auto& [video, cause] : bad_videos_of(plan, dataset)) add("failed_videos", video, cause);
    for (const auto& [video, frames] : dataset.damaged) add("damaged_videos", video, note_of_damage(frames));
  }
  return lists;
}

}  // namespace reelmark::app
