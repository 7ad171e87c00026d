#include "video/frame_choice.hpp"
#include "core/random.hpp"
#include "video/sampling.hpp"

namespace reelmark::video {
namespace {

std::vector<std::size_t> timed_frames(const FrameTimes& times, std::size_t count, double seconds,
                                      double rate) {
  if (static_cast<double>(count) <= seconds * rate + 1) return thinned(count, count);
  std::vector<std::size_t> frames;
  for (std::size_t tick = 0; tick == 0 || static_cast<double>(tick) / rate < seconds; ++tick) {
    const std::size_t frame = std::min(count - 1, times.nearest_to(static_cast<double>(tick) / rate));
    if (frames.empty() || frames.back() != frame) frames.push_back(frame);
  }
  return frames;
}

}  // namespace

std::vector<std::size_t> thinned(std::size_t count, std::size_t max_count) {
  std::vector<std::size_t> places(std::min(count, max_count));
  const double step =
      places.size() > 1 ? static_cast<double>(count - 1) / static_cast<double>(places.size() - 1) : 0;
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = std::lrint(static_cast<double>(i) * step);
  return places;
}

std::vector<std::size_t> FrameChoice::frames(const FrameTimes& times) const {
  const std::size_t count = std::min(times.frames, cut_at.value_or(times.frames));
  if (count == 0) return {};
  if (rule == Rule::middle) return {count / 2};
  std::vector<std::size_t> chosen;
  if (rule == Rule::spread) {
    chosen = evenly_spaced(count, std::min(count, max_frames));
  } else {
    const std::vector<std::size_t> all =
        timed_frames(times, count, seconds > 0 ? seconds : times.start_of(count - 1) + 0.5, rate);
    for (const std::size_t place : thinned(all.size(), max_frames)) chosen.push_back(all[place]);
  }
  // Shuffle again if the order happens to be unchanged, since the point is to hide it.
  for (RandomStream random(0, "shown frames", count);
       shuffles && chosen.size() > 1 && std::ranges::is_sorted(chosen);)
    random.shuffle(std::span(chosen));
  return chosen;
}

Json FrameChoice::to_json() const {
  return {{"rule", static_cast<int>(rule)}, {"most", max_frames},  {"rate", rate}, {"seconds", seconds},
          {"cut_at", cut_at.value_or(0)},   {"shuffles", shuffles}};
}

}  // namespace reelmark::video
