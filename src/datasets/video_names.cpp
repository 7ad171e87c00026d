#include "video_names.hpp"

#include <algorithm>
#include <array>

#include "reelmark/support/text.hpp"

namespace reelmark {

bool has_video_extension(std::string_view name) {
  constexpr auto known =
      std::to_array<std::string_view>({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"});
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(known, lower_case(name.substr(dot))) > 0;
}

std::string_view video_stem(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  while (has_video_extension(path)) path = path.substr(0, path.rfind('.'));  // Downloaders write .mp4.mkv.
  return path;
}

std::string_view video_id(std::string_view path) {
  constexpr std::size_t youtube_id = 11;
  const std::string_view stem = video_stem(path);
  const auto fits = [](char found, char wanted) {
    return wanted == '0' ? found >= '0' && found <= '9' : found == wanted;
  };
  const bool timed = stem.size() > youtube_id &&
                     std::ranges::equal(stem.substr(youtube_id), std::string_view("_000000_000000"), fits);
  return timed ? stem.substr(0, youtube_id) : stem;
}

}  // namespace reelmark
