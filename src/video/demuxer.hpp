#pragma once

#include <filesystem>
#include <optional>

#include "ffmpeg.hpp"

namespace reelmark {

// The packets of a file's main video stream.
class Demuxer {
 public:
  explicit Demuxer(const std::filesystem::path& file);

  const AVStream& stream() const { return *stream_; }
  double fps() const { return fps_; }

  // False for AVI and raw streams, where the times that a decoder reports are guesses.
  bool has_timestamps() const;
  // Seconds from the first frame.
  std::optional<double> seconds(std::int64_t timestamp) const;

  // When the last packet's picture is due. Without timestamps, the i-th frame takes the i-th packet's turn.
  double packet_time() const;

  // Null at the end. Throws VideoError there if the file stops short of what its header promises.
  AVPacket* next_packet();

  // Aims at the last key frame before `time`. The caller must check where it landed.
  bool seek(double time);

 private:
  void require_complete() const;

  ffmpeg::Owned<AVFormatContext> container_;
  ffmpeg::Owned<AVPacket> packet_ = ffmpeg::own(av_packet_alloc());
  AVStream* stream_ = nullptr;
  double fps_ = 0;
  double packets_read_ = 0;
  double reached_ = 0;        // The latest time, in seconds, up to which any stream has been read.
  double video_reached_ = 0;  // The same for the video stream alone.
};

}  // namespace reelmark
