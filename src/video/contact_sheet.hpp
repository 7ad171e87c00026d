#pragma once

#include <string>

#include "reelmark/video/clips.hpp"

namespace reelmark::video {

struct SheetLayout {
  std::size_t frames = 0;  // The most that are shown. They are spread evenly over the input.
  std::size_t columns = 0;
  int frame_height = 0;  // Larger frames are shrunk to it.
};

// A JPEG of one of the network's inputs, with its frames in the order in which the network gets them.
std::string contact_sheet(const Clips& clips, const View& view, int input, const SheetLayout& layout);

}  // namespace reelmark::video
