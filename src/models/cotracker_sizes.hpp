#pragma once

#include <array>
#include <cstdint>

// CoTracker3 was published in one size.
namespace reelmark::cotracker {

constexpr std::array<std::int64_t, 4> stage_widths = {64, 96, 128, 128};
constexpr std::int64_t joined_width = stage_widths[0] + stage_widths[1] + stage_widths[2] + stage_widths[3];
constexpr std::int64_t feature_width = 128;
constexpr std::int64_t feature_stride = 4;

constexpr std::int64_t levels = 4;
constexpr std::int64_t patch_side = 7;
constexpr std::int64_t patch_samples = patch_side * patch_side;
constexpr std::int64_t correlation_width = patch_samples * patch_samples;
constexpr std::int64_t correlation_hidden = 384;
constexpr std::int64_t level_width = 256;
constexpr std::int64_t motion_octaves = 10;
// Two logits, the levels, and four steps with their sines and cosines.
constexpr std::int64_t input_width = 2 + levels * level_width + 4 * (1 + 2 * motion_octaves);
constexpr std::int64_t time_rows = 60;

constexpr std::int64_t depth = 3;
constexpr std::int64_t token_width = 384;
constexpr std::int64_t mlp_width = 1536;
constexpr std::int64_t heads = 8;
constexpr std::int64_t virtual_tracks = 64;

constexpr int helper_side = 6;

}  // namespace reelmark::cotracker
