#include "tasks/tracks/tracker_pass.hpp"
#include <set>
#include "core/faults.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"
#include "reelmark/video/frames.hpp"
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t frames_in_a_rewind = 256;

// The frames that are seen.
struct Schedule {
  std::set<int> given;
  int step = 1;

  bool has(int frame) const { return frame % step == 0 || given.contains(frame); }
};

// Decoders disagree on a frame or two. Much more is a copy at another rate, whose frames are not the listed
// ones.
void require_listed_length(int frames, const TrackRequest& request, const Schedule& schedule) {
  if (std::abs(frames - request.listed_frames) > std::max(2, request.listed_frames / 20))
    fail<VideoError>("has {}, where the annotations say {}; is it cut, or at another frame rate?",
                     counted(frames, "frame"), request.listed_frames);
  if (*schedule.given.rbegin() >= frames)
    fail<VideoError>("has {}, but a track starts at frame {}", counted(frames, "frame"),
                     *schedule.given.rbegin());
}

// Videos decode only forwards, so a stretch at a time is read and then shown in reverse.
std::vector<Track> backwards(const VideoSource& source, int frames, const Schedule& schedule,
                             TrackerPass& pass) {
  for (int frame = *schedule.given.rbegin(); frame >= 0;) {
    std::vector<std::size_t> stretch;
    for (; frame >= 0 && stretch.size() < frames_in_a_rewind; --frame) {
      if (schedule.has(frame)) stretch.push_back(frame);
    }
    std::ranges::reverse(stretch);
    std::vector<at::Tensor> pixels(stretch.size());
    read_frames(source, frames, stretch,
                [&](std::size_t place, ImageView image) { pixels[place] = pass.reduced(image); });
    for (std::size_t place = stretch.size(); place-- > 0;) {
      stop_if_requested();
      pass.see(static_cast<int>(stretch[place]), std::move(pixels[place]));
    }
  }
  return pass.finish();
}

}  // namespace

TrackResult track_targets(const TrackRequest& request,
                          const std::function<std::unique_ptr<TrackerPass>()>& start) {
  Schedule schedule;
  for (const TrackPoint& target : request.targets) schedule.given.insert(target.frame);
  TrackResult result;
  int frames = 0;
  {
    const std::unique_ptr<FrameReader> reader = open_video(request.source);
    schedule.step = static_cast<int>(tracking_step(reader->scan().fps, request.rate));
    const std::unique_ptr<TrackerPass> pass = start();
    for (; reader->advance(); ++frames) {
      stop_if_requested();
      if (frames >= *schedule.given.begin() && schedule.has(frames))
        pass->see(frames, pass->reduced(reader->rgb()));
    }
    request.source.require_unchanged();
    require_listed_length(frames, request, schedule);
    result = {.paths = pass->finish(), .damaged_frames = reader->damaged_frames()};
  }
  if (!request.both_ways) return result;
  const std::vector<Track> earlier = backwards(request.source, frames, schedule, *start());
  for (std::size_t i = 0; i < earlier.size(); ++i)
    result.paths[i].insert(result.paths[i].begin(), earlier[i].rbegin(), earlier[i].rend() - 1);
  return result;
}

}  // namespace reelmark::tasks
