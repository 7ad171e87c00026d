#pragma once

#include <array>
#include <filesystem>
#include <functional>

#include "reelmark/video/image.hpp"

namespace reelmark::video {

// Gives the Y, U and V at a column and a row of a frame. It is called for each pixel in order.
using Painter = std::function<std::array<double, 3>(int frame, int x, int y)>;

// Writes an MPEG-4 video, whole or not at all.
void write_video(const std::filesystem::path& file, Size size, int frames, int fps, const Painter& paint);

}  // namespace reelmark::video
