#include "reelmark/video/clips.hpp"

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "reelmark/core/hash.hpp"
#include "video/sampling.hpp"

namespace reelmark::video {
namespace {

std::vector<std::size_t> shown_frames(const View& view, const FrameTimes& times) {
  std::vector<std::size_t> indices = sample_frames(view, times);
  for (std::size_t first = 0; first < indices.size(); first += view.frames) {
    const auto clip = std::span(indices).subspan(first, view.frames);
    if (view.order == View::Order::single) std::ranges::fill(clip, std::size_t{clip[clip.size() / 2]});
    if (view.order == View::Order::reversed) std::ranges::reverse(clip);
  }
  return indices;
}

DecodedVideo decode_together(const VideoSource& source, std::span<const View> views) {
  DecodedVideo decoded;
  const auto choose = [&](FrameTimes times) {
    decoded.seconds = times.seconds();
    times.frames = std::max<std::size_t>(1, times.frames);
    decoded.views.clear();
    std::set<std::size_t> wanted;
    for (const View& view : views) {
      const Clips& clips = decoded.views.emplace_back(view, times);
      wanted.insert(clips.wanted().begin(), clips.wanted().end());
    }
    return std::vector(wanted.begin(), wanted.end());
  };
  const std::size_t damaged = read_chosen_frames(source, choose, [&](std::size_t frame, ImageView image) {
    for (Clips& clips : decoded.views) {
      if (clips.wants(frame)) clips.take(image);
    }
  });
  decoded.damaged_frames.assign(views.size(), damaged);
  return decoded;
}

}  // namespace

Clips::Clips(const View& view, const FrameTimes& times)
    : view_(view), indices_(shown_frames(view, times)), wanted_(indices_), cropper_(view) {
  std::ranges::sort(wanted_);
  wanted_.erase(std::ranges::unique(wanted_).begin(), wanted_.end());
  pixels_.resize(offset_of(wanted_.size(), 0));
}

std::size_t Clips::offset_of(std::size_t slot, int crop) const {
  return (slot * view_.crops + crop) * view_.crop.bytes();
}

void Clips::take(ImageView frame) { cropper_.apply(frame, &pixels_[offset_of(taken_++, 0)]); }

void Clips::copy_input(int index, std::uint8_t* out) const {
  const std::size_t clip = index / view_.crops;
  const auto listed = std::span(indices_).subspan(clip * view_.frames, view_.frames);
  std::vector frames(listed.begin(), listed.end());
  if (view_.order == View::Order::shuffled) {
    // One order for all videos could happen to keep the direction of time, so the pixels seed the shuffle.
    RandomStream random(digest_of(bytes_of(std::span(pixels_.data(), view_.crop.bytes()))).low,
                        "shuffled frames", frames[0]);
    for (random.shuffle(std::span(frames));
         std::ranges::equal(frames, listed) && std::ranges::min(listed) < std::ranges::max(listed);)
      random.shuffle(std::span(frames));
  }
  for (const std::size_t frame : frames) {
    const std::size_t slot = std::ranges::lower_bound(wanted_, frame) - wanted_.begin();
    out = std::copy_n(&pixels_[offset_of(slot, index % view_.crops)], view_.crop.bytes(), out);
  }
}

int Clips::original_of(int index) const {
  const auto frames_of = [&](std::size_t clip) {
    return std::span(indices_).subspan(clip * view_.frames, view_.frames);
  };
  const auto same_crops = [&](int a, int b) {
    for (std::size_t slot = 0; a != b && slot < wanted_.size(); ++slot) {
      if (!std::equal(&pixels_[offset_of(slot, a)], pixels_.data() + offset_of(slot, a + 1),
                      &pixels_[offset_of(slot, b)]))
        return false;
    }
    return true;
  };
  int clip = 0;
  while (!std::ranges::equal(frames_of(clip), frames_of(index / view_.crops))) ++clip;
  int crop = 0;
  while (!same_crops(crop, index % view_.crops)) ++crop;
  return clip * view_.crops + crop;
}

DecodedVideo decode_views(const VideoSource& source, std::span<const View> views) {
  DecodedVideo decoded = decode_together(source, views);
  if (views.size() < 2 || decoded.damaged_frames[0] == 0) return decoded;
  // Damage is cached with each view's features, so it must not depend on the job's other views.
  for (std::size_t i = 0; i < views.size(); ++i) {
    DecodedVideo alone = decode_together(source, views.subspan(i, 1));
    decoded.views[i] = std::move(alone.views[0]);
    decoded.damaged_frames[i] = alone.damaged_frames[0];
  }
  return decoded;
}

}  // namespace reelmark::video
