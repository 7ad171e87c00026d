#include "app/bad_videos.hpp"

#include <spdlog/spdlog.h>

namespace reelmark {
namespace {

std::optional<std::string> excess_in_splits(const Source& source, std::span<const std::size_t> videos,
                                            const std::function<bool(std::size_t)>& has_failed) {
  for (const Split split : {Split::test, Split::val, Split::train}) {
    std::size_t listed = 0;
    std::size_t failed = 0;
    for (const std::size_t video : videos) {
      if (source.dataset.videos[video].split != split) continue;
      ++listed;
      if (has_failed(video)) ++failed;
    }
    if (!is_over(failed, listed, source.max_failed)) continue;
    const bool is_its_own = source.settings.find("max_failed") != nullptr;
    return fmt::format("{} of {} failed in the split '{}', which is over {}max_failed = {}", failed,
                       counted(listed, "video"), name_of(split), is_its_own ? source.settings.key + "." : "",
                       source.max_failed);
  }
  return {};
}

}  // namespace

std::set<std::pair<std::size_t, std::string>> bad_videos_of(const Plan& plan, const Source& source) {
  std::set<std::pair<std::size_t, std::string>> bad(source.failures.begin(), source.failures.end());
  for (const Demand& demand : plan.demands) {
    if (demand.source == &source) bad.insert(demand.failures.begin(), demand.failures.end());
  }
  return bad;
}

std::optional<std::string> excess_of_bad_videos(const Demand& demand) {
  return excess_in_splits(*demand.source, demand.videos, std::bind_front(&Demand::failed, &demand));
}

std::optional<std::string> excess_of_bad_videos(const Plan& plan, const Source& source) {
  bool is_demanded = false;
  for (const Demand& demand : plan.demands) {
    if (demand.source != &source) continue;
    is_demanded = true;
    if (std::optional<std::string> excess = excess_of_bad_videos(demand)) return excess;
  }
  if (is_demanded) return {};
  // A check looks through the videos of an evaluation that it could not plan, too.
  return excess_in_splits(source, source.needed,
                          [&](std::size_t video) { return source.failures.contains(video); });
}

std::string note_of_damage(std::uint64_t frames) {
  return "is used with " + counted(frames, "damaged frame");
}

std::string name_of_video(const Source& source, std::size_t index) {
  const Video& video = source.dataset.videos[index];
  return (video.path.empty() ? video.id : video.path.string()) +
         (video.segment.whole() ? "" : " (" + video.id + ")");
}

void log_bad_video(const Source& source, std::size_t index, const std::string& cause) {
  spdlog::warn("{}: {}", name_of_video(source, index), cause);
}

void log_bad_videos(const Plan& plan) {
  for (const Source& source : plan.sources) {
    std::set<std::size_t> failed;
    for (const auto& [video, cause] : bad_videos_of(plan, source)) {
      log_bad_video(source, video, cause);
      failed.insert(video);
    }
    for (const auto& [video, frames] : source.damaged) log_bad_video(source, video, note_of_damage(frames));
    if (failed.empty()) continue;
    std::set<std::size_t> used;
    for (const Demand& demand : plan.demands) {
      if (demand.source == &source) used.insert(demand.videos.begin(), demand.videos.end());
    }
    const std::string tally =
        fmt::format("dataset {}: {} of {} failed", source.name, failed.size(), counted(used.size(), "video"));
    if (const std::optional<std::string> excess = excess_of_bad_videos(plan, source)) {
      spdlog::error("{}, and the features of the others are kept; {}", tally, *excess);
    } else {
      spdlog::warn("{}, and the scores leave them out", tally);
    }
  }
}

Json list_bad_videos(const Plan& plan) {
  Json lists = {{"failed_videos", Json::array()}, {"damaged_videos", Json::array()}};
  for (const Source& source : plan.sources) {
    const auto add = [&](const char* list, std::size_t index, const std::string& cause) {
      const Video& video = source.dataset.videos[index];
      lists[list].push_back(
          {{"dataset", source.name}, {"id", video.id}, {"path", video.path.string()}, {"cause", cause}});
    };
    for (const auto& [video, cause] : bad_videos_of(plan, source)) add("failed_videos", video, cause);
    for (const auto& [video, frames] : source.damaged) add("damaged_videos", video, note_of_damage(frames));
  }
  return lists;
}

}  // namespace reelmark
