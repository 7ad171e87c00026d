#pragma once

#include <optional>

#include "reelmark/video/reader.hpp"

// A smaller copy of a video, in which any frame is quick to reach. Frame i is the source's frame i, upright.
namespace reelmark::video {

// Raise this whenever a change alters a copy's pixels.
constexpr int reduced_copy_format = 1;

// What a frame must keep, in pixels.
struct LeastSize {
  int short_side = 0;
  Size sides;
  double area = 0;
};

// The size of the copy. Empty if it would have over half of the source's pixels, since it would then save too
// little for the space that it takes.
std::optional<Size> copy_size(Size source, const LeastSize& least);

// Writes the file whole or not at all, with a checksum at its end, and returns false if the video needs no
// copy. Throws VideoError for a fault of the source.
bool write_reduced_copy(const VideoSource& source, const std::filesystem::path& file, const LeastSize& least);

// As read_frames(), but `wanted` has no repeats. Throws VideoError if the copy is damaged.
void read_copied_frames(const std::filesystem::path& file, std::span<const std::size_t> wanted,
                        const std::function<void(std::size_t place, ImageView image)>& take);

}  // namespace reelmark::video
