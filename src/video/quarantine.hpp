#pragma once

#include "core/activity.hpp"
#include "reelmark/video/reader.hpp"

// A video that crashes or stalls the decoder takes the process with it. It leaves a record first, so that
// the next run counts it as bad and goes on.
namespace reelmark::video {

// Reads the cache's records, and installs a crash handler that writes one. Call it before any decoder starts.
void open_quarantine(const std::filesystem::path& cache);

// Records a stalled decoder, and returns a message for the user. If it is `spinning` on the CPU, the video is
// quarantined. If it is blocked, the file system may be slow, so the video gets a second try.
std::string record_stall(const Activity& video, bool spinning);

// The activity that a reader holds while it decodes. Throws VideoError if the video is quarantined.
Activity decoding(const VideoSource& source);

}  // namespace reelmark::video
