#pragma once

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <functional>

#include "core/files.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::test {

using namespace app;  // And with it, every layer.

fs::path source_folder();
fs::path program_path();
fs::path mpiexec_path();
fs::path real_videos();            // May not exist.
fs::path published_lists();        // May not exist.
fs::path published_annotations();  // May not exist.

inline fs::path fixture(const std::string& name) { return source_folder() / "tests/fixtures" / name; }

// A folder that lasts for one test.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  fs::path write(const fs::path& name, std::string_view content) const;
  // As if it were job.toml in this folder.
  Setting toml(std::string_view text) const { return parse_toml(text, "job.toml", path_); }

 private:
  fs::path path_;
};

::testing::AssertionResult mentions(const std::string& text, const Names& parts);

// The message of the Error that `action` throws.
template <class Error>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace reelmark::test
