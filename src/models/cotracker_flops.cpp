#include "models/cotracker_layers.hpp"
#include "models/tracker.hpp"

namespace reelmark::models {
namespace {

using namespace cotracker;

// Work is counted in multiply-adds.
std::int64_t encoder_work(Size size) {
  const std::int64_t input_pixels = std::int64_t{size.height} * size.width;
  std::int64_t pixels = input_pixels / 4;
  std::int64_t inputs = stage_widths[0];
  std::int64_t work = pixels * inputs * (7 * 7 * 3 + 4 * 9 * inputs);
  for (const std::int64_t width : std::span(stage_widths).subspan(1)) {
    pixels /= 4;
    work += pixels * width * ((9 + 1) * inputs + 3 * 9 * width);
    inputs = width;
  }
  const std::int64_t feature_pixels = input_pixels / (feature_stride * feature_stride);
  return work + feature_pixels * 2 * feature_width * (9 * joined_width + feature_width);
}

std::int64_t block_work(std::int64_t queries, std::int64_t keys) {
  return 2 * token_width * (queries * (token_width + mlp_width + keys) + keys * token_width);
}

std::int64_t iteration_work(std::int64_t frames, std::int64_t points) {
  const std::int64_t level =
      correlation_width * (feature_width + correlation_hidden) + correlation_hidden * level_width;
  const std::int64_t token = levels * level + (input_width + 4) * token_width;
  const std::int64_t across = block_work(virtual_tracks, points) +
                              block_work(virtual_tracks, virtual_tracks) + block_work(points, virtual_tracks);
  return frames * points * token +
         depth * ((points + virtual_tracks) * block_work(frames, frames) + frames * across);
}

}  // namespace

double tracker_flops(const TrackerSettings& settings, std::int64_t frames, std::int64_t points) {
  const std::int64_t pass = frames * encoder_work(settings.resolution) +
                            settings.iterations * iteration_work(frames, points + helper_side * helper_side);
  return 2 * 2 * static_cast<double>(pass);
}

}  // namespace reelmark::models
