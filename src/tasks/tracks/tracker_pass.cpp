#include "tasks/tracks/tracker_pass.hpp"

#include <cmath>
#include <set>

#include "core/faults.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/frames.hpp"
#include "video/sampling.hpp"

namespace reelmark::tasks {
namespace {

enum Column : std::uint8_t { target, frame, left, top, right, bottom, visible, columns };
static_assert(Column::columns * sizeof(float) == stored_point_bytes);

// Six decimals are far finer than a pixel, and keep a submission file short.
double rounded(double share) { return std::round(share * 1e6) / 1e6; }

constexpr std::size_t reverse_chunk_frames = 256;

// The frames that are seen.
struct SeenFrames {
  std::set<int> given;
  int step = 1;

  bool has(int frame) const { return frame % step == 0 || given.contains(frame); }
};

// Decoders disagree by a frame or two. A larger gap means a copy at another frame rate.
void require_listed_length(int frames, const TrackRequest& request, const SeenFrames& seen_frames) {
  if (std::abs(frames - request.listed_frames) > std::max(2, request.listed_frames / 20))
    fail<VideoError>("has {}, where the annotations say {}; is it cut, or at another frame rate?",
                     counted(frames, "frame"), request.listed_frames);
  if (*seen_frames.given.rbegin() >= frames)
    fail<VideoError>("has {}, but a track starts at frame {}", counted(frames, "frame"),
                     *seen_frames.given.rbegin());
}

// Videos decode only forwards, so frames are read a chunk at a time and then shown in reverse.
std::vector<Track> backwards(const VideoSource& source, int frames, const SeenFrames& seen_frames,
                             TrackerPass& pass) {
  for (int frame = *seen_frames.given.rbegin(); frame >= 0;) {
    std::vector<std::size_t> chunk;
    for (; frame >= 0 && chunk.size() < reverse_chunk_frames; --frame) {
      if (seen_frames.has(frame)) chunk.push_back(frame);
    }
    std::ranges::reverse(chunk);
    std::vector<at::Tensor> pixels(chunk.size());
    read_frames(source, frames, chunk,
                [&](std::size_t place, ImageView image) { pixels[place] = pass.reduced(image); });
    for (std::size_t place = chunk.size(); place-- > 0;) {
      stop_if_requested();
      pass.see(static_cast<int>(chunk[place]), std::move(pixels[place]));
    }
  }
  return pass.finish();
}

}  // namespace

TrackPoint point_at(const Track& track, int frame) {
  const auto next = std::ranges::upper_bound(track, frame, {}, &TrackPoint::frame);
  const TrackPoint& before = next == track.begin() ? *next : next[-1];
  if (next == track.begin() || next == track.end())
    return {.frame = frame, .box = before.box, .visible = before.visible};
  const double share = static_cast<double>(frame - before.frame) / (next->frame - before.frame);
  const auto between = [&](double Box::* side) {
    return rounded(std::lerp(before.box.*side, next->box.*side, share));
  };
  return {.frame = frame,
          .box = {.left = between(&Box::left),
                  .top = between(&Box::top),
                  .right = between(&Box::right),
                  .bottom = between(&Box::bottom)},
          .visible = share <= 0.5 ? before.visible : next->visible};
}

Matrix stored_tracks(std::span<const Track> tracks) {
  Matrix stored(0, Column::columns);
  for (const Track& track : tracks) stored.rows += track.size();
  stored.values.reserve(stored.rows * stored.columns);
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    for (const auto& [when, box, seen] : tracks[i]) {
      for (const double value : {static_cast<double>(i), static_cast<double>(when), box.left, box.top,
                                 box.right, box.bottom, seen ? 1.0 : 0.0})
        stored.values.push_back(static_cast<float>(value));
    }
  }
  return stored;
}

std::vector<Track> tracks_in(const Matrix& stored) {
  std::vector<Track> tracks;
  for (std::size_t i = 0; i < stored.rows; ++i) {
    const std::span<const float> row = stored.row(i);
    tracks.resize(static_cast<std::size_t>(row[Column::target]) + 1);
    tracks.back().push_back({.frame = static_cast<int>(row[Column::frame]),
                             .box = {.left = rounded(row[Column::left]),
                                     .top = rounded(row[Column::top]),
                                     .right = rounded(row[Column::right]),
                                     .bottom = rounded(row[Column::bottom])},
                             .visible = row[Column::visible] != 0});
  }
  return tracks;
}

TrackResult track_targets(const TrackRequest& request,
                          const std::function<std::unique_ptr<TrackerPass>()>& start) {
  SeenFrames seen_frames;
  for (const TrackPoint& target : request.targets) seen_frames.given.insert(target.frame);
  TrackResult result;
  int frames = 0;
  {
    const std::unique_ptr<FrameReader> reader = open_video(request.source);
    seen_frames.step = static_cast<int>(tracking_step(reader->scan().fps, request.tracking_fps));
    const std::unique_ptr<TrackerPass> pass = start();
    for (; reader->advance(); ++frames) {
      stop_if_requested();
      if (frames >= *seen_frames.given.begin() && seen_frames.has(frames))
        pass->see(frames, pass->reduced(reader->rgb()));
    }
    request.source.require_unchanged();
    require_listed_length(frames, request, seen_frames);
    result = {.tracks = pass->finish(), .damaged_frames = reader->damaged_frames()};
  }
  if (!request.both_ways) return result;
  const std::vector<Track> earlier = backwards(request.source, frames, seen_frames, *start());
  for (std::size_t i = 0; i < earlier.size(); ++i)
    result.tracks[i].insert(result.tracks[i].begin(), earlier[i].rbegin(), earlier[i].rend() - 1);
  return result;
}

}  // namespace reelmark::tasks
