#pragma once

#include <filesystem>
#include "reelmark/video/image.hpp"
#include "video/ffmpeg.hpp"

namespace reelmark::video {

// Writes an MP4 file of YUV 4:2:0 frames.
class Encoder {
 public:
  Encoder(const std::filesystem::path& file, const char* codec, Size size, AVRational rate);

  ffmpeg::Owned<AVFrame> blank_frame() const;
  void write(AVFrame& frame);
  void finish();

 private:
  void send(const AVFrame* frame);

  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Owned<AVFormatContext> container_;
  std::int64_t frames_ = 0;
};

}  // namespace reelmark::video
