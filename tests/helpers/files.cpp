#include "helpers/files.hpp"

#include <fstream>

namespace reelmark::test {

Scratch::Scratch() : path_(fs::temp_directory_path() / ("reelmark-" + unique_name())) {
  fs::create_directories(path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const fs::path& name, std::string_view content) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

::testing::AssertionResult mentions(const std::string& text, const Names& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return ::testing::AssertionFailure() << "no '" << part << "' in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace reelmark::test
