#pragma once

#include <vector>

#include "reelmark/video/image.hpp"
#include "video/ffmpeg.hpp"

namespace reelmark::video {

// A decoded frame to upright RGB, by the frame's own colour matrix, range and display matrix.
class RgbConverter {
 public:
  // Valid until the next call.
  ImageView convert(const AVFrame& frame);

 private:
  struct Format {
    Size size;
    int pixels = AV_PIX_FMT_NONE;
    AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;
    AVColorRange range = AVCOL_RANGE_UNSPECIFIED;

    bool operator==(const Format&) const = default;
  };

  void prepare(const Format& format);
  ImageView turn_upright(ImageView image, const AVFrame& frame);

  Format format_;
  ffmpeg::Owned<SwsContext> scaler_;
  ffmpeg::Owned<AVFrame> converted_;
  std::vector<std::uint8_t> upright_;
};

}  // namespace reelmark::video
