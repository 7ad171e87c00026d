#include "app/shipped.hpp"

#include "core/files.hpp"
#include "core/shipped.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::app {

fs::path find_job(const fs::path& name) {
  if (is_regular_file(name) || (name.has_parent_path() && name.parent_path() != "jobs")) return name;
  Names known;
  for (const fs::path& file : files_in(shipped_path("jobs"), ".toml")) {
    if (file.stem() == name.filename() || file.filename() == name.filename()) return file;
    if (file.stem() != "site") known.push_back(file.stem());
  }
  if (name.has_extension()) return name;
  fail<InputError>("{}: there is no such file or shipped job; {}", name.string(),
                   suggestion(name.filename().string(), known));
}

}  // namespace reelmark::app
