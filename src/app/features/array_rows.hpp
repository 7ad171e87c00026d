#pragma once

#include "app/features/array_roles.hpp"
#include "reelmark/core/matrix.hpp"

// Turns arrays into a vector for each video. Everything here throws InputError.
namespace reelmark::app {

// Gathers one vector for each video, which is the mean over all its axes but that of the channels.
class FeatureRows {
 public:
  FeatureRows(const Setting* channel_axis, std::string dataset_key);

  // The array's first axis is that of the videos.
  void add_each_row(const FileArray& features);
  // The array is one video's.
  void add_whole(const FileArray& features);
  Matrix matrix() && { return std::move(rows_); }

 private:
  // A video's values as [outer, channels, inner].
  struct Layout {
    std::size_t channels = 0;
    std::size_t inner = 0;
  };

  Layout layout_of(const FileArray& features, std::span<const std::size_t> shape, std::size_t videos);
  void add(const FileArray& features, std::span<const float> values, Layout layout, const std::string& where);

  std::optional<std::int64_t> axis_;
  std::string axis_key_;
  Matrix rows_;
  std::string first_place_;
};

}  // namespace reelmark::app
