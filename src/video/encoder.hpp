#pragma once

#include <filesystem>
#include <map>

#include "reelmark/video/image.hpp"
#include "video/ffmpeg.hpp"

namespace reelmark::video {

// Writes an MP4 file of YUV 4:2:0 frames at a constant rate. The same frames always give the same bytes.
// A file that cannot be written is no VideoError, since that would count the source as a bad video.
class Encoder {
 public:
  // `options` are the codec's, as the ffmpeg program names them.
  Encoder(const std::filesystem::path& file, const char* codec, Size size, AVRational rate,
          const std::map<std::string, std::string>& options = {});

  ffmpeg::Owned<AVFrame> blank_frame() const;
  // The image, which may have any size, as one of this file's frames.
  ffmpeg::Owned<AVFrame> frame_of(ImageView image, int scaler_flags = SWS_BICUBIC);

  void write(AVFrame& frame);
  void finish();

 private:
  void send(const AVFrame* frame);
  void check_written(int status) const;

  std::filesystem::path folder_;
  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Owned<AVFormatContext> container_;
  ffmpeg::Owned<SwsContext> scaler_;
  std::int64_t frames_ = 0;
};

}  // namespace reelmark::video
