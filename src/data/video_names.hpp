#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reelmark/core/layers.hpp"

namespace reelmark::data {

bool has_video_extension(std::string_view name);
bool has_picture_extension(std::string_view name);
// Of a file that NumPy, PyTorch, safetensors or h5py saves arrays in.
bool has_array_extension(std::string_view name);

// A path's last part, without the extension if that is a video's.
std::string_view video_stem(std::string_view path);

// What every list format and layout calls a video: its stem, less Kinetics' "_start_end".
// tools/make_fingerprints.py has the same rule.
std::string_view video_id(std::string_view path);

// "v_Archery_g08" of v_Archery_g08_c01.avi: the clips of one recording. Empty for other names.
std::string ucf_group(std::string_view path);

// The recording that a clip was cut from, if its name says so, as talk_clip3, talk-Scene-003 and the names of
// Kinetics and HMDB51 do. Empty for other names.
std::string recording_in(std::string_view path);

// What a name such as S001C002P003R001A007_rgb.avi says.
struct NtuName {
  int subject = 0;
  int action = 0;

  std::string group() const;
};

std::optional<NtuName> parse_ntu_name(std::string_view path);

}  // namespace reelmark::data
