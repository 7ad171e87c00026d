#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/tracks/tracks.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::int64_t max_positions = 10'000'000;

nn::NamedTensors tensors_in(const std::filesystem::path& file) {
  try {
    return nn::read_saved_values(file).tensors;
  } catch (const InputError& error) {
    throw VideoError(fmt::format("its track file cannot be read: {}", error.what()));
  }
}

// [points, (x, y)] as fractions of the frame, where each was put.
at::Tensor starts_of(const Tracks& tracks) {
  return tracks.positions.index({tracks.query_rows, at::arange(tracks.positions.size(1))}).to(at::kFloat) /
         at::tensor({tracks.size.width, tracks.size.height});
}

}  // namespace

Tracks read_track_file(const std::filesystem::path& file) {
  const nn::NamedTensors tensors = tensors_in(file);
  const auto reject = [&](std::string_view cause) {
    fail<VideoError>("its track file {} {}", file.string(), cause);
  };
  const auto take = [&](const std::string& key, std::vector<std::int64_t> shape, std::string_view meaning) {
    if (!tensors.contains(key)) reject(fmt::format("has no tensor '{}'", key));
    at::Tensor tensor = tensors.at(key);
    if (tensor.dim() == std::ssize(shape) + 1 && tensor.size(0) == 1) tensor = tensor[0];
    const auto fits = [](std::int64_t size, std::int64_t wanted) {
      return wanted < 0 ? size > 0 : size == wanted;
    };
    if (!std::ranges::equal(tensor.sizes(), shape, fits))
      reject(fmt::format("has '{}' of shape {}; expected {}", key, tensor.sizes().vec(), meaning));
    if (tensor.numel() > 2 * max_positions) reject(fmt::format("has over {} positions", max_positions));
    return tensor;
  };

  Tracks tracks{.positions =
                    take("pred_tracks", {-1, -1, 2}, "[frames, points, 2]").to(at::kHalf, false, true)};
  const std::int64_t rows = tracks.positions.size(0);
  const std::int64_t points = tracks.positions.size(1);
  tracks.visible = take("pred_visibility", {rows, points}, fmt::format("[{}, {}]", rows, points)) > 0.5;
  const auto per_point = [&](const std::string& key) {
    return tensors.contains(key) ? take(key, {points}, fmt::format("[{}]", points)).to(at::kLong, false, true)
                                 : at::zeros({points}, at::kLong);
  };
  tracks.clusters = std::get<1>(at::_unique(per_point("obj_ids"), true, true));
  tracks.hides_early = tensors.contains("per_point_queries");
  tracks.query_rows = per_point(tracks.hides_early ? "per_point_queries" : "point_queries");
  if (((tracks.query_rows < 0) | (tracks.query_rows >= rows)).any().item<bool>())
    reject(fmt::format("has a query frame outside its {}", counted(rows, "frame")));
  return tracks;
}

void fit_tracks(Tracks& tracks, const VideoFacts& video, double tracking_fps) {
  tracks.video_frames = video.frames;
  tracks.size = video.size;
  const auto rows = static_cast<double>(tracks.positions.size(0));
  const auto rows_at = [&](double step) { return std::ceil(static_cast<double>(video.frames) / step); };
  // Decoders differ by a frame or two, and over a rate near a tie they differ in the step.
  const double step = std::ranges::min(
      {1.0, std::max(1.0, std::floor(video.fps / tracking_fps)), std::ceil(video.fps / tracking_fps)}, {},
      [&](double each) { return std::abs(rows_at(each) - rows); });
  if (std::abs(rows_at(step) - rows) > std::max(2.0, 0.02 * rows)) {
    fail<VideoError>(
        "has {} at {:.4g} fps, but its track file has {}, which is neither all of them nor tracking_fps = {} "
        "a second",
        counted(video.frames, "frame"), video.fps, rows, tracking_fps);
  }
  tracks.step = static_cast<std::size_t>(step);

  const at::Tensor starts = starts_of(tracks);
  const auto outside =
      (starts.isnan() | (starts < -0.02) | (starts > 1.02)).any(1).sum().item<std::int64_t>();
  if (4 * outside > starts.size(0)) {
    fail<VideoError>("is {} x {} pixels, but {} of the {} points of its track file start outside that",
                     video.size.width, video.size.height, outside, starts.size(0));
  }
  if (tracks.positions.to(at::kFloat).nan_to_num(0).abs().max().item<double>() <= 1.5)
    throw VideoError("the positions in its track file are fractions of the frame; expected pixels");
}

bool crowds_a_corner(const Tracks& tracks) {
  return tracks.positions.size(1) >= 100 && starts_of(tracks).nan_to_num(0).max().item<double>() < 0.82;
}

}  // namespace reelmark::tasks
