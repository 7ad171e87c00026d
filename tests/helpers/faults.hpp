#pragma once

#include "helpers/program.hpp"

namespace reelmark::test {

// helpers/injector.cpp says what the members mean.
struct Fault {
  std::string action;
  std::string on;
  std::size_t at = 1;
  std::size_t rank = 0;

  // To stand before a command.
  std::string variables() const {
    return fmt::format("env LD_PRELOAD={} FAULT={} FAULT_ON={} FAULT_AT={} FAULT_RANK={} ",
                       shell_word(program_path().parent_path() / "libinjector.so"), shell_word(action),
                       shell_word(on), at, rank);
  }
};

// Metrics agree exactly, and a training's losses to rounding.
inline void expect_same_scores(const Json& rows, const Json& undisturbed) {
  ASSERT_EQ(rows.size(), undisturbed.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const char* key : {"model", "status", "metrics", "counts", "hashes", "chosen"})
      EXPECT_EQ(rows[i][key], undisturbed[i][key]) << "row " << i;
    const Json losses = undisturbed[i].value("/training/losses"_json_pointer, Json::array());
    for (std::size_t epoch = 0; epoch < losses.size(); ++epoch)
      EXPECT_NEAR(rows[i]["training"]["losses"][epoch].get<double>(), losses[epoch].get<double>(), 1e-4);
  }
}

inline std::vector<fs::path> files_under(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> files;
  if (!exists(folder)) return files;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.native().ends_with(ending)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace reelmark::test
