#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

#include "core/limits.hpp"

// Small immutable files of the cache: MessagePack with a format number, followed by its digest.
namespace reelmark::store {

constexpr int index_format = 1;
constexpr int memo_format = 1;
constexpr int row_format = 1;

void write_checksummed(const std::filesystem::path& file, int format, Json content);
// Gives the file a unique name within `folder`.
void write_checksummed(const std::filesystem::path& folder, std::string_view extension, int format,
                       Json content);

// Empty if the file is damaged or missing. Throws if a later release wrote it.
std::optional<Json> read_checksummed(const std::filesystem::path& file, int format);

Json as_blob(std::string_view bytes);

}  // namespace reelmark::store
