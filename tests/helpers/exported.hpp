#pragma once

#include "helpers/program.hpp"

namespace reelmark::test {

// Puts a graph of tests/fixtures/exported in the folder, as NAME.pt2. Most are stored compressed, since their
// JSON is long.
inline fs::path exported_file(const Scratch& here, const std::string& name) {
  fs::path file = here / (name + ".pt2");
  const std::string stored = fixture("exported/" + name + ".pt2");
  if (fs::exists(stored)) return here.write(file, read_bytes(stored));
  const Finished unpacked = shell(
      here, fmt::format("(gzip -dc {} > part && mv part {})", shell_word(stored + ".gz"), shell_word(file)));
  if (unpacked.code != 0) throw std::runtime_error(unpacked.log);
  return file;
}

}  // namespace reelmark::test
