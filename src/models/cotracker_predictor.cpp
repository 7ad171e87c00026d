#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "models/cotracker.hpp"
#include "models/tracker.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

using namespace cotracker;

constexpr double visibility_threshold = 0.9;

// Either of two keys finds the prefix, so that a file that lacks one gets an error that names it.
std::string prefix_of(const nn::Checkpoint& checkpoint) {
  std::set<std::string> prefixes;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    for (const std::string anchor : {"corr_mlp.fc1.weight", "updateformer.virual_tracks"}) {
      if (("." + key).ends_with("." + anchor)) prefixes.insert(key.substr(0, key.size() - anchor.size()));
    }
  }
  if (prefixes.size() > 1)
    fail<InputError>("{}: holds several trackers, under {}", checkpoint.path.string(), prefixes);
  return prefixes.empty() ? "" : *prefixes.begin();
}

void check(const TrackerSettings& settings) {
  for (const int side : {settings.resolution.height, settings.resolution.width}) {
    if (side < TrackerSettings::min_side || side % TrackerSettings::side_step != 0) {
      fail<InputError>("the tracker's sides must be multiples of {} and at least {}; one is {}",
                       TrackerSettings::side_step, TrackerSettings::min_side, side);
    }
  }
  if (settings.iterations < 1) fail<InputError>("the tracker needs at least one iteration");
}

// The factors that take (x, y) from one size to another, with align_corners.
at::Tensor scale(Size from, Size to) {
  const auto ratio = [](int old_side, int new_side) { return (new_side - 1.0) / std::max(old_side - 1, 1); };
  return at::tensor({ratio(from.width, to.width), ratio(from.height, to.height)}, at::kFloat);
}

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

struct Tracker::State {
  std::optional<nn::Checkpoint> checkpoint;  // prepare() releases `checkpoint` and `weights`.
  std::uint64_t seed;
  std::string prefix = checkpoint ? prefix_of(*checkpoint) : "";
  std::optional<nn::WeightReader> weights{std::in_place, checkpoint ? &*checkpoint : nullptr, prefix};
  cotracker::Network network{*weights};
};

Tracker::Tracker(std::optional<nn::Checkpoint> checkpoint, TrackerSettings settings, std::uint64_t seed)
    : settings_(settings), state_(std::make_unique<State>(std::move(checkpoint), seed)) {
  check(settings);
  if (!state_->checkpoint) return;
  for (const std::string& key : state_->weights->left_over()) {
    if (key.starts_with(state_->prefix)) {
      fail<InputError>("{}: the weight '{}' has no place in CoTracker3", state_->checkpoint->path.string(),
                       key);
    }
  }
  state_->weights->fill(seed);
}

Tracker::~Tracker() = default;

void Tracker::prepare(c10::Device device) {
  TORCH_CHECK(state_->weights, "the tracker is already prepared");
  if (!state_->checkpoint) {
    state_->weights->fill(state_->seed);
    state_->network.adjust_random_weights();
  }
  state_->weights.reset();
  state_->network.prepare(at::TensorOptions(device).dtype(at::kFloat), Chunks::suiting(device));
  state_->checkpoint.reset();
}

at::Tensor Tracker::resized(ImageView frame) const {
  const at::Tensor pixels =
      at::from_blob(const_cast<std::uint8_t*>(frame.pixels), {frame.size.height, frame.size.width, rgb_bytes},
                    {frame.stride, rgb_bytes, 1}, at::kByte);
  const Size size = settings_.resolution;
  const at::Tensor planes = pixels.to(at::kFloat).unsqueeze(0).permute({0, 3, 1, 2});
  return at::upsample_bilinear2d(planes, {size.height, size.width}, true)[0].permute({1, 2, 0}).contiguous();
}

PointTracks Tracker::track(std::span<const at::Tensor> frames, Size native, const at::Tensor& queries) const {
  const Size size = settings_.resolution;
  TORCH_CHECK(!state_->weights, "the tracker is not prepared");
  TORCH_CHECK(!frames.empty(), "there are no frames to track");
  for (const at::Tensor& frame : frames)
    TORCH_CHECK(frame.sizes().equals({size.height, size.width, rgb_bytes}), "a frame is not resized");
  TORCH_CHECK(queries.dim() == 2 && queries.size(1) == 3 && queries.isfinite().all().item<bool>(),
              "queries must be finite (frame, x, y)");
  const at::Tensor starts = queries.slice(1, 0, 1).floor();
  TORCH_CHECK(starts.ge(0).logical_and(starts.lt(std::ssize(frames))).all().item<bool>(),
              "a query's frame is outside the clip");

  const at::Tensor origins = queries.slice(1, 1);
  const at::Tensor helpers = at::constant_pad_nd(tracker_grid(helper_side, size, size), {1, 0});
  const at::Tensor all = at::cat({at::cat({starts, origins * scale(native, size)}, 1), helpers});
  const Pyramid pyramid = state_->network.encode(frames);
  const auto follow = [&](Direction direction) {
    return state_->network.follow(pyramid, all, settings_.iterations, direction)
        .slice(1, 0, queries.size(0))
        .cpu();
  };

  const at::Tensor times = at::arange(std::ssize(frames), at::kFloat).view({-1, 1, 1});
  at::Tensor found = follow(Direction::forward);
  if (starts.any().item<bool>()) found = at::where(times < starts, follow(Direction::backward), found);
  const at::Tensor given = times == starts;
  return {.positions = at::where(given, origins, found.slice(2, 0, 2) * scale(size, native)).contiguous(),
          .visible = given.squeeze(2).logical_or(found.select(2, 2).sigmoid() > visibility_threshold)};
}

at::Tensor tracker_grid(int side, Size resolution, Size native) {
  TORCH_CHECK(side > 0, "a grid needs at least one point");
  const double margin = resolution.width / 64.0;  // The authors use the width for both margins.
  const auto line = [&](int length) {
    return side == 1 ? at::full({1}, length / 2.0, at::kFloat)
                     : at::linspace(margin, length - margin, side, at::kFloat);
  };
  return at::cartesian_prod({line(resolution.height), line(resolution.width)}).flip(1) *
         scale(resolution, native);
}

double tracker_flops(const TrackerSettings& settings, std::int64_t frames, std::int64_t points) {
  const std::int64_t pass = frames * encoder_work(settings.resolution) +
                            settings.iterations * iteration_work(frames, points + helper_side * helper_side);
  return 2 * 2 * static_cast<double>(pass);
}

}  // namespace reelmark::models
