#include "app/lost_videos.hpp"

#include <spdlog/spdlog.h>

#include "app/bad_videos.hpp"

namespace reelmark {
namespace {

// All at once, or the loss of a folder would end a training once for each of its videos.
std::map<std::size_t, std::string> changed_videos(const Demand& demand) {
  std::map<std::size_t, std::string> causes;
  if (!demand.pixels && !demand.tracking) return causes;
  for (const std::size_t video : demand.videos) {
    if (demand.failed(video)) continue;
    const VideoSource source = demand.source->video_source(video);
    try {
      if (std::error_code ignored; !exists(source.path, ignored)) throw VideoError("vanished during the run");
      source.require_unchanged();
    } catch (const VideoError& error) {
      causes[video] = error.what();
    }
  }
  return causes;
}

}  // namespace

void LostVideos::note(std::size_t demand, std::size_t video, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  noted_[demand].emplace(video, cause);
}

LostVideos::Causes LostVideos::take_notes(const Group& world) {
  Causes all;
  for (const std::string& part : world.gather_bytes(to_text(std::exchange(noted_, {})))) {
    for (auto& [demand, causes] : Json::parse(part).get<Causes>()) all[demand].merge(causes);
  }
  return all;
}

std::vector<std::size_t> LostVideos::settle(std::span<const std::size_t> failed, const Group& world) {
  Causes noted = take_notes(world);
  std::set<std::size_t> demands;
  for (const std::size_t unit : failed) demands.insert(plan_.units[unit].demand);
  Causes lost;
  for (const std::size_t demand : demands) {
    std::map<std::size_t, std::string> causes = changed_videos(plan_.demands[demand]);
    if (causes.empty() && !noted.contains(demand)) continue;
    for (const auto& [video, cause] : noted[demand]) {
      if (!tried_.emplace(demand, video).second) causes.emplace(video, cause);
    }
    lost[demand] = std::move(causes);
  }

  std::vector<std::size_t> again;
  for (std::size_t i = 0; i < plan_.units.size(); ++i) {
    const Unit& unit = plan_.units[i];
    // The units of a shortcut audit must score the same videos.
    if (lost.contains(unit.demand) && (unit.order || std::ranges::count(failed, i) > 0)) again.push_back(i);
  }
  const Json agreed = Json::parse(world.broadcast_bytes(to_text(Json::array({lost, again}))));
  for (const auto& [index, causes] : agreed[0].get<Causes>()) {
    Demand& demand = plan_.demands[index];
    demand.failures.insert(causes.begin(), causes.end());
    for (const auto& [video, cause] : causes) log_bad_video(*demand.source, video, cause);
    if (causes.empty())
      spdlog::info("dataset {}: a video could not be read; trying again", demand.source->name);
  }
  return agreed[1];
}

}  // namespace reelmark
