#pragma once

#include "video/decoder_pool.hpp"
#include "video/decoding.hpp"

namespace reelmark::test {

// All that a job can see of a video.
struct Reading {
  std::vector<std::pair<std::size_t, Digest>> frames;
  std::size_t damaged = 0;
  std::string error;

  bool operator==(const Reading&) const = default;
};

// Every `stride`-th frame, counted from the last.
inline Reading read_strided(const fs::path& file, std::size_t stride, DecoderPool* decoders = nullptr) {
  Reading reading;
  const auto choose = [&](const FrameTimes& times) {
    reading.frames.clear();
    std::vector<std::size_t> wanted;
    for (std::size_t frame = (times.frames + stride - 1) % stride; frame < times.frames; frame += stride)
      wanted.push_back(frame);
    return wanted;
  };
  const auto take = [&](std::size_t frame, ImageView image) {
    reading.frames.emplace_back(frame, digest_of(packed(image)));
  };
  try {
    reading.damaged = read_chosen_frames({.path = file, .decoders = decoders}, choose, take);
  } catch (const VideoError& error) {
    reading = {.error = error.what()};
  }
  return reading;
}

}  // namespace reelmark::test
