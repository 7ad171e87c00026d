#include "app/surveys.hpp"

#include <set>

namespace reelmark {

std::size_t survey_source(Plan& plan, Source& source, std::vector<std::size_t> videos,
                          const Cluster& cluster) {
  std::erase_if(videos, [&](std::size_t video) { return source.failures.contains(video); });
  // A file's segments come together, so that it is opened once.
  std::ranges::stable_sort(videos, {}, [&](std::size_t video) {
    return std::string_view(source.dataset.videos[video].path.native());
  });
  std::vector<Digest> keys;
  for (const std::size_t video : videos) keys.push_back(source.key(video, Timing::timestamps));
  const Survey scan = survey_videos([&](std::size_t i) { return source.video_source(videos[i]); }, keys,
                                      plan.cache, plan.shard_seconds, cluster);

  std::vector<VideoLength>& lengths = plan.lengths[&source];
  lengths.resize(source.dataset.videos.size());
  for (const auto& [i, cause] : scan.report.failures) source.failures[videos[i]] = source.explained(cause);
  for (std::size_t i = 0; i < videos.size(); ++i) {
    lengths[videos[i]] = scan.lengths[i];
    if (const std::uint64_t frames = scan.lengths[i].damaged_frames; frames > 0 && source.allow_damaged) {
      source.damaged[videos[i]] = frames;
    } else if (frames > 0) {
      source.failures[videos[i]] = cause_of_damage(frames);
    }
  }
  return scan.report.computed;
}

std::size_t provide_lengths(Plan& plan, const Cluster& cluster) {
  std::size_t decoded = 0;
  for (Source& source : plan.sources) {
    std::set<std::size_t> videos;
    for (const Demand& demand : plan.demands) {
      if (demand.surveyed && demand.source == &source)
        videos.insert(demand.videos.begin(), demand.videos.end());
    }
    if (!videos.empty()) decoded += survey_source(plan, source, {videos.begin(), videos.end()}, cluster);
  }
  return decoded;
}

}  // namespace reelmark
