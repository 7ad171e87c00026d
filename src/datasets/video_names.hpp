#pragma once

#include <string>
#include <string_view>

namespace reelmark {

bool has_video_extension(std::string_view name);

// A path's last part, without the extension if that is a video's.
std::string_view video_stem(std::string_view path);

// What every list format and layout calls a video: its stem, less Kinetics' "_start_end".
// tools/make_fingerprints.py has the same rule.
std::string_view video_id(std::string_view path);

}  // namespace reelmark
