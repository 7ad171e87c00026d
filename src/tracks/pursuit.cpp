#include "reelmark/tracks/pursuit.hpp"
#include <set>
#include "reelmark/support/error.hpp"
#include "reelmark/support/faults.hpp"
#include "reelmark/support/text.hpp"
#include "reelmark/video/frames.hpp"
#include "reelmark/video/sampling.hpp"

namespace reelmark {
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
void require_listed_length(int frames, const Chase& chase, const Schedule& schedule) {
  if (std::abs(frames - chase.listed_frames) > std::max(2, chase.listed_frames / 20))
    fail<VideoError>("has {}, where the annotations say {}; is it cut, or at another frame rate?",
                     counted(frames, "frame"), chase.listed_frames);
  if (*schedule.given.rbegin() >= frames)
    fail<VideoError>("has {}, but a track starts at frame {}", counted(frames, "frame"),
                     *schedule.given.rbegin());
}

// Videos decode only forwards, so a stretch at a time is read and then shown in reverse.
std::vector<Trail> backwards(const VideoSource& source, int frames, const Schedule& schedule,
                             Pursuit& pursuit) {
  for (int frame = *schedule.given.rbegin(); frame >= 0;) {
    std::vector<std::size_t> stretch;
    for (; frame >= 0 && stretch.size() < frames_in_a_rewind; --frame) {
      if (schedule.has(frame)) stretch.push_back(frame);
    }
    std::ranges::reverse(stretch);
    std::vector<at::Tensor> pixels(stretch.size());
    read_frames(source, frames, stretch,
                [&](std::size_t place, ImageView image) { pixels[place] = pursuit.reduced(image); });
    for (std::size_t place = stretch.size(); place-- > 0;) {
      stop_if_requested();
      pursuit.see(static_cast<int>(stretch[place]), std::move(pixels[place]));
    }
  }
  return pursuit.finish();
}

}  // namespace

Chased pursue(const Chase& chase, const std::function<std::unique_ptr<Pursuit>()>& start) {
  Schedule schedule;
  for (const Sighting& target : chase.targets) schedule.given.insert(target.frame);
  Chased chased;
  int frames = 0;
  {
    const std::unique_ptr<FrameReader> reader = open_video(chase.source);
    schedule.step = static_cast<int>(tracking_step(reader->survey().fps, chase.rate));
    const std::unique_ptr<Pursuit> pursuit = start();
    for (; reader->advance(); ++frames) {
      stop_if_requested();
      if (frames >= *schedule.given.begin() && schedule.has(frames))
        pursuit->see(frames, pursuit->reduced(reader->rgb()));
    }
    chase.source.require_unchanged();
    require_listed_length(frames, chase, schedule);
    chased = {.trails = pursuit->finish(), .damaged_frames = reader->damaged_frames()};
  }
  if (!chase.both_ways) return chased;
  const std::vector<Trail> earlier = backwards(chase.source, frames, schedule, *start());
  for (std::size_t i = 0; i < earlier.size(); ++i)
    chased.trails[i].insert(chased.trails[i].begin(), earlier[i].rbegin(), earlier[i].rend() - 1);
  return chased;
}

}  // namespace reelmark
