#pragma once

#include "app/datasets.hpp"

namespace reelmark::app {

struct VideoLookup {
  VideoContent content;
  bool is_folder = false;
};

struct ScannedVideo {
  std::size_t video = 0;
  VideoLookup lookup;  // Zero if it cannot be read.
  VideoTraits traits;
};

// Collective. Looks at each needed video, and reads those that the memo does not know: their bytes, and a
// file's packets. Those that cannot be read, or have been cut off, are added to the dataset's failures.
std::vector<ScannedVideo> scan_videos(JobDataset& source, VideoMemo& memo, const Group& world);

}  // namespace reelmark::app
