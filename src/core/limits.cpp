#include "core/limits.hpp"

#include "core/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {

void require_size(const fs::path& file, std::size_t max_bytes) {
  if (const std::size_t size = InputFile(file).size(); size > max_bytes)
    fail<InputError>("{}: has {} MiB, and the limit is {} MiB", file.string(), (size >> 20) + 1,
                     max_bytes >> 20);
}

void require_shallow(std::string_view json, std::string_view origin) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char character = json[i];
    if (character == '\\') ++i;
    if (character == '"') quoted = !quoted;
    if (quoted) continue;
    if (character == ']' || character == '}') --depth;
    if ((character == '[' || character == '{') && ++depth > max_nesting)
      fail<InputError>("{}: is nested over {} levels deep", origin, max_nesting);
  }
}

void require_format(const fs::path& file, int found, int newest_known) {
  if (found <= newest_known) return;
  fail<InputError>("{}: has format {}, but this release reads up to {}; upgrade Reelmark", file.string(),
                   found, newest_known);
}

}  // namespace reelmark
