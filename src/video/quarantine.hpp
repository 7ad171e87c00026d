#pragma once

#include "core/activity.hpp"
#include "video/reader.hpp"

// A video that crashes or stalls the decoder takes the process with it. It leaves a record first, so that
// the next run counts it as bad and goes on.
namespace reelmark {

// Before any decoder starts. Reads the records in the cache, and has a crash write one.
void open_quarantine(const std::filesystem::path& cache);

// A decoder that is `spinning` is at fault. One that waits may have a slow file system, so it has two tries.
// Returns what to tell the user.
std::string record_stall(const Activity& video, bool spinning);

// For a reader to hold. Throws VideoError if the video has been set aside.
Activity decoding(const VideoSource& source);

}  // namespace reelmark
