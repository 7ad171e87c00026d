#include "core/shipped.hpp"

#include "core/files.hpp"
#include "reelmark/core/error.hpp"

// The installed CMake package defines this in other projects' programs, which may be anywhere.
extern "C" [[gnu::weak]] const char* reelmark_package_file();

namespace reelmark {

fs::path shipped_path(const fs::path& name) {
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path();
  // The first is the build folder, and the second is the installation's prefix.
  std::vector<fs::path> prefixes = {program, program.parent_path()};
  if (reelmark_package_file != nullptr)
    prefixes = {fs::path(reelmark_package_file()).parent_path() / "../../.."};
  for (const fs::path& prefix : prefixes) {
    if (const fs::path path = prefix / "share/reelmark" / name; exists(path)) return canonical(path);
  }
  fail("{} is missing; install Reelmark again", (prefixes.back() / "share/reelmark" / name).string());
}

}  // namespace reelmark
