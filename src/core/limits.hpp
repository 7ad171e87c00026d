#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

// Far above real use. docs/limits.md states them.
namespace reelmark {

constexpr std::size_t max_text_bytes = std::size_t{2} << 30;
constexpr std::size_t max_job_bytes = std::size_t{16} << 20;
constexpr int max_nesting = 100;

// These throw InputError.
void require_size(const std::filesystem::path& file, std::size_t max_bytes);
// Copying or printing JSON recurses, so this goes before the parser.
void require_shallow(std::string_view json, std::string_view origin);
// For a format's version.
void require_format(const std::filesystem::path& file, int found, int newest_known);

}  // namespace reelmark
