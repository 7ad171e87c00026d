#pragma once

#include <array>

#include "video/ffmpeg.hpp"

namespace reelmark {

// Packets to frames, on one thread: videos are decoded side by side instead, and FFmpeg's threads
// would conceal damage differently from run to run.
class Decoder {
 public:
  // `stream` is null for pictures, which describe themselves.
  Decoder(AVCodecID id, const AVStream* stream);

  // A null packet releases the frames that are still held back.
  void send(const AVPacket* packet);
  // Which pictures of the next packets are passed over.
  void skip(AVDiscard pictures) { context_->skip_frame = pictures; }
  // Null until another packet is sent. Valid until the next call.
  const AVFrame* receive();

  std::size_t damaged_frames() const { return damaged_frames_; }
  void forget_damage() { damaged_frames_ = 0; }
  bool crops() const { return margins_ != Margins{}; }

 private:
  using Margins = std::array<std::uint32_t, 4>;  // Top, bottom, left and right.

  void note(int status, bool is_patched);
  void crop();

  Margins margins_{};  // What the container hides. FFmpeg itself takes off what the codec hides.
  ffmpeg::Owned<AVCodecContext> context_;
  ffmpeg::Owned<AVFrame> frame_ = ffmpeg::own(av_frame_alloc());
  std::size_t damaged_frames_ = 0;
};

}  // namespace reelmark
