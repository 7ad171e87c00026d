#pragma once

#include <array>
#include <vector>

#include "reelmark/video/image.hpp"
#include "video/ffmpeg.hpp"

namespace reelmark::video {

// Decodes packets to frames on one thread. FFmpeg's own threads would conceal damage differently from run to
// run, so whole videos are decoded in parallel instead.
class Decoder {
 public:
  // `stream` is null for pictures, which describe themselves.
  Decoder(AVCodecID id, const AVStream* stream);

  // A null packet flushes the decoder.
  void send(const AVPacket* packet);
  // Sets which pictures of the following packets are skipped.
  void skip(AVDiscard pictures) { context_->skip_frame = pictures; }
  // The next frame, or null if another packet is needed. Valid until the next call.
  const AVFrame* receive();

  std::size_t damaged_frames() const { return damaged_frames_; }
  void forget_damage() { damaged_frames_ = 0; }
  bool crops() const { return margins_ != Margins{}; }

 private:
  using Margins = std::array<std::uint32_t, 4>;  // Top, bottom, left and right.

  void note(int status, bool is_concealed);
  void crop();

  Margins margins_{};  // The container's crop. FFmpeg applies the codec's crop itself.
  ffmpeg::Owned<AVCodecContext> context_;
  ffmpeg::Owned<AVFrame> frame_ = ffmpeg::own(av_frame_alloc());
  std::size_t damaged_frames_ = 0;
};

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
