#include "app/features/array_rows.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <cmath>

#include "core/faults.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

// Every rank holds them all, in fp32.
constexpr std::size_t max_feature_values = 4'000'000'000;
constexpr std::size_t max_video_values = 500'000'000;

// Networks' widths are multiples of 32, which few clips' lengths are.
bool may_be_channels(std::size_t size, std::size_t last) {
  constexpr std::size_t few_channels = 64;
  return size >= few_channels && (last < few_channels || (size % 64 == 0 && last % 32 != 0));
}

}  // namespace

FeatureRows::FeatureRows(const Setting* channel_axis, std::string dataset_key)
    : axis_key_(std::move(dataset_key) + ".channel_axis") {
  if (channel_axis != nullptr) axis_ = channel_axis->integer(-32, -1);
}

FeatureRows::Layout FeatureRows::layout_of(const FileArray& features, std::span<const std::size_t> shape,
                                           std::size_t videos) {
  const std::int64_t axes = std::ssize(shape);
  std::int64_t axis = axes + axis_.value_or(-1);
  while (!axis_ && axis > 0 && shape[axis] == 1) --axis;
  if (axis < 0) features.reject(fmt::format("has the shape {}, which is too few axes", features.array.shape));
  const auto longest = std::ranges::max_element(
      shape, {}, [&](std::size_t size) { return may_be_channels(size, shape[axis]) ? size : 0; });
  if (!axis_ && may_be_channels(*longest, shape[axis])) {
    features.reject(fmt::format(
        "has the shape {}; expected the channels last. If they are the {}, set {} = {}, "
        "and if they are the {}, to {}",
        features.array.shape, *longest, axis_key_, longest - shape.end(), shape[axis], axis - axes));
  }
  const Layout layout{.channels = shape[axis], .inner = count_of(shape.subspan(axis + 1))};
  if (rows_.rows == 0) {
    rows_.columns = layout.channels;
    first_place_ = features.place();
    if (count_of(shape) > layout.channels)
      spdlog::info("{}: a video's {} values are averaged to {} channels", first_place_, shape,
                   layout.channels);
  }
  if (layout.channels != rows_.columns) {
    features.reject(
        fmt::format("has the shape {}, and so {} channels; expected {}, as in {}. {} says which axis "
                    "holds the channels",
                    features.array.shape, layout.channels, rows_.columns, first_place_, axis_key_));
  }
  if (count_of(shape) > max_video_values || rows_.rows + videos > max_feature_values / layout.channels)
    features.reject(fmt::format("is past the limit of {} values for one video, or {} for all after averaging",
                                max_video_values, max_feature_values));
  features.read_rows(0, {});
  return layout;
}

void FeatureRows::add(const FileArray& features, std::span<const float> values, Layout layout,
                      const std::string& where) {
  std::vector<double> sums(layout.channels);
  for (const float* value = values.data(); value != values.data() + values.size();) {
    for (double& sum : sums) {
      for (std::size_t i = 0; i < layout.inner; ++i) sum += *value++;
    }
  }
  if (!std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); }))
    features.reject(fmt::format("has NaN or infinity{}; expected finite features", where));
  // Extraction scripts fill an array of zeros, and leave the rows of videos that failed.
  if (values.size() > 1 && std::ranges::all_of(values, [](float value) { return value == 0; }))
    features.reject(
        fmt::format("holds only 0{}, as if that was never written; write it, or leave the video out", where));
  const std::size_t averaged = values.size() / layout.channels;
  for (const double sum : sums)
    rows_.values.push_back(static_cast<float>(sum / static_cast<double>(averaged)));
  ++rows_.rows;
}

void FeatureRows::add_each_row(const FileArray& features) {
  const std::span<const std::size_t> shape = features.array.shape;
  const Layout layout = layout_of(features, shape.subspan(1), shape[0]);
  const std::size_t row_size = count_of(shape.subspan(1));
  const std::size_t block_rows = std::max<std::size_t>(1, (std::size_t{1} << 20) / row_size);
  rows_.values.reserve(rows_.values.size() + shape[0] * layout.channels);
  for (std::size_t first = 0; first < shape[0]; first += block_rows) {
    stop_if_requested();
    std::vector<float> block(std::min(block_rows, shape[0] - first) * row_size);
    features.read_rows(first, block);
    for (std::size_t i = 0; i < block.size() / row_size; ++i)
      add(features, std::span(block).subspan(i * row_size, row_size), layout,
          fmt::format(" in row {}", first + i));
  }
}

void FeatureRows::add_whole(const FileArray& features) {
  const Layout layout = layout_of(features, features.array.shape, 1);
  std::vector<float> values(count_of(features.array.shape));
  features.read_rows(0, values);
  add(features, values, layout, "");
}

}  // namespace reelmark::app
