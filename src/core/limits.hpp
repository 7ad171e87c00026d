#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

// These limits are far above any real input.
namespace reelmark {

constexpr std::size_t max_text_bytes = std::size_t{2} << 30;
constexpr std::size_t max_job_bytes = std::size_t{16} << 20;
constexpr int max_nesting = 100;

// Each check throws InputError.
void require_size(const std::filesystem::path& file, std::size_t max_bytes);
// Call this before parsing, because copying or printing deeply nested JSON would overflow the stack.
void require_shallow(std::string_view json, std::string_view origin);
// Refuses a file whose format version is newer than this release can read.
void require_format(const std::filesystem::path& file, int found, int newest_known);

}  // namespace reelmark
