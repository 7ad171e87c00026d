#include "reelmark/job/shipped.hpp"

#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/support/text.hpp"

namespace reelmark {

fs::path find_job(const fs::path& name) {
  if (is_regular_file(name) || (name.has_parent_path() && name.parent_path() != "jobs")) return name;
  // The first is where they are installed, and the second a link in the build folder.
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path();
  Names known;
  for (const fs::path& folder : {program / "../share/reelmark/jobs", program / "jobs"}) {
    for (const fs::path& file : files_in(folder, ".toml")) {
      if (file.stem() == name.filename() || file.filename() == name.filename()) return fs::canonical(file);
      if (file.stem() != "site") known.push_back(file.stem());
    }
  }
  if (name.has_extension() || known.empty()) return name;
  fail<InputError>("{}: there is no such file or shipped job; {}", name.string(),
                   suggestion(name.filename().string(), known));
}

}  // namespace reelmark
