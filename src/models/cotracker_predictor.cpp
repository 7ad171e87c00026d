#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "models/cotracker.hpp"
#include "models/tracker.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

constexpr double visibility_threshold = 0.9;

// Either of two keys finds the prefix, so that a file that lacks one gets an error that names it.
std::string prefix_of(const nn::Checkpoint& checkpoint) {
  std::set<std::string> prefixes;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    for (const std::string anchor : {"corr_mlp.fc1.weight", "updateformer.virual_tracks"}) {
      if (("." + key).ends_with("." + anchor)) prefixes.insert(key.substr(0, key.size() - anchor.size()));
    }
  }
  if (prefixes.size() > 1) {
    fail<InputError>("{}: holds several trackers, under {}", checkpoint.path.string(), prefixes);
  }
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

}  // namespace

struct Tracker::State {
  State(std::optional<nn::Checkpoint> source, std::uint64_t random_seed)
      : checkpoint(std::move(source)),
        prefix(checkpoint ? prefix_of(*checkpoint) : ""),
        seed(random_seed),
        weights(std::in_place, checkpoint ? &*checkpoint : nullptr, prefix),
        network(*weights) {}

  std::optional<nn::Checkpoint> checkpoint;  // prepare() releases `checkpoint` and `weights`.
  std::string prefix;
  std::uint64_t seed;
  std::optional<nn::WeightReader> weights;
  cotracker::Network network;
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
  state_->network.prepare(at::TensorOptions(device).dtype(at::kFloat), cotracker::Chunks::suiting(device));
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
  using cotracker::Direction;
  const Size size = settings_.resolution;
  TORCH_CHECK(!state_->weights, "the tracker is not prepared");
  TORCH_CHECK(!frames.empty(), "there are no frames to track");
  for (const at::Tensor& frame : frames) {
    TORCH_CHECK(frame.sizes().equals({size.height, size.width, rgb_bytes}), "a frame is not resized");
  }
  TORCH_CHECK(queries.dim() == 2 && queries.size(1) == 3 && queries.isfinite().all().item<bool>(),
              "queries must be finite (frame, x, y)");
  const at::Tensor starts = queries.slice(1, 0, 1).floor();
  TORCH_CHECK(starts.ge(0).logical_and(starts.lt(std::ssize(frames))).all().item<bool>(),
              "a query's frame is outside the clip");

  const at::Tensor origins = queries.slice(1, 1);
  const at::Tensor helpers = at::constant_pad_nd(tracker_grid(cotracker::helper_side, size, size), {1, 0});
  const at::Tensor all = at::cat({at::cat({starts, origins * scale(native, size)}, 1), helpers});
  const cotracker::Pyramid pyramid = state_->network.encode(frames);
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

}  // namespace reelmark::models
