#include "data/video_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/pattern.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::data {
namespace {

// Matches text in any letter case against a lower-case pattern, in which 0 stands for any digit.
bool fits(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char found, char wanted) {
    if (wanted == '0') return found >= '0' && found <= '9';
    return found == wanted || (found >= 'A' && found <= 'Z' && found - 'A' == wanted - 'a');
  });
}

bool has_extension(std::string_view name, std::initializer_list<std::string_view> known) {
  const std::size_t dot = name.rfind('.');
  const auto ends_it = [&](std::string_view extension) { return fits(name.substr(dot), extension); };
  return dot != std::string_view::npos && std::ranges::any_of(known, ends_it);
}

}  // namespace

bool has_video_extension(std::string_view name) {
  return has_extension(name, {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"});
}

bool has_picture_extension(std::string_view name) { return has_extension(name, {".jpg", ".jpeg", ".png"}); }

bool has_array_extension(std::string_view name) {
  return has_extension(name, {".npy", ".npz", ".pt", ".pth", ".pkl", ".safetensors", ".h5", ".hdf5"});
}

std::string_view video_stem(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  while (has_video_extension(path)) path = path.substr(0, path.rfind('.'));  // Downloaders write .mp4.mkv.
  return path;
}

std::string_view video_id(std::string_view path) {
  constexpr std::size_t youtube_id = 11;
  const std::string_view stem = video_stem(path);
  const bool timed = stem.size() > youtube_id && fits(stem.substr(youtube_id), "_000000_000000");
  return timed ? stem.substr(0, youtube_id) : stem;
}

std::string ucf_group(std::string_view path) {
  constexpr std::string_view ending = "_g00_c00";
  const std::string_view stem = video_stem(path);
  const bool is_ucf = stem.starts_with("v_") && stem.size() > ending.size() &&
                      fits(stem.substr(stem.size() - ending.size()), ending);
  return is_ucf ? std::string(stem.substr(0, stem.rfind('_'))) : "";
}

std::string recording_in(std::string_view path) {
  static const Pattern clip(
      R"((?is)(.+?)(?:[ ._-]+(?:sub)?(?:clip|seg|segment|scene|part|chunk|shot)[ _-]*[0-9]+)"
      R"(|(?<=^.{11})_[0-9]{6}_[0-9]{6})"
      R"(|_[fhul]_(?:cm|nm)_np[0-9]+_(?:fr|ba|le|ri)_(?:goo|med|bad)_[0-9]+)"
      R"(|(?<=_g[0-9]{2})_c[0-9]{2}[._-].+)(?:[_-](?:rgb|flow|i3d|feats?|features?))*(?:\.[a-z0-9]+)*)");
  const std::optional<Names> found = clip.match(video_stem(path));
  return found ? (*found)[1] : "";
}

std::string NtuName::group() const { return fmt::format("P{:03}", subject); }

std::optional<NtuName> parse_ntu_name(std::string_view path) {
  constexpr std::string_view pattern = "s000c000p000r000a000";
  const std::string_view stem = video_stem(path);
  if (!fits(stem.substr(0, pattern.size()), pattern)) return std::nullopt;
  const auto number = [&](char field) { return *parse_number<int>(stem.substr(pattern.find(field) + 1, 3)); };
  return NtuName{.subject = number('p'), .action = number('a')};
}

}  // namespace reelmark::data
