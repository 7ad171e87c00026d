#pragma once

#include "core/files.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

struct FramedVideo {
  std::string place;  // Of its first frame.
  std::string name;
  std::vector<Action> actions;  // One for each run of frames with a label.
};

// SlowFast's list of frames: `name video_number frame_number path "8,97"`, in order. A bad line is passed
// over and added to `problems`.
std::vector<FramedVideo> read_frame_list(const fs::path& file, std::size_t classes, double rate,
                                         Names& problems);

}  // namespace reelmark::data
