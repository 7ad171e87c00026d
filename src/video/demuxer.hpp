#pragma once

#include <filesystem>
#include <optional>

#include "video/ending.hpp"
#include "video/ffmpeg.hpp"

namespace reelmark {

// The packets of a file's main video stream.
class Demuxer {
 public:
  explicit Demuxer(const std::filesystem::path& file);

  const AVStream& stream() const { return *stream_; }
  double fps() const { return fps_; }

  // From now on next_packet() gives the packets of the main sound stream instead. Null if there is none.
  const AVStream* turn_to_sound();

  // False for AVI and raw streams, where the times that a decoder reports are guesses.
  bool has_timestamps() const;
  // Seconds from the first frame.
  std::optional<double> seconds(std::int64_t timestamp) const;

  // When the last packet's picture is due. Without timestamps, the i-th frame takes the i-th packet's turn.
  double packet_time() const;

  // Null at the end. Throws VideoError there if the file has been cut off.
  AVPacket* next_packet();
  // Once it has reached the end: whether only decoding can tell if the last frame is all there.
  bool may_end_within_a_frame() const { return ending_ && ending_->kind == Ending::Kind::unpadded; }

  // Aims at the last key frame before `time`. The caller must check where it landed.
  bool seek(double time);
  // Goes back to the first packet.
  void restart();

  // Whether seek() and restart() can do without opening the file again, which is what they do otherwise.
  bool is_reusable() const { return first_.has_value() && !spoilt_; }

 private:
  struct Mark {
    std::int64_t timestamp;
    std::int64_t position;
  };

  bool is_indexed() const;
  AVPacket* read_packet();
  bool seek_to(std::int64_t timestamp);
  void require_complete();

  std::filesystem::path file_;
  ffmpeg::Owned<AVFormatContext> container_;
  ffmpeg::Owned<AVPacket> packet_ = ffmpeg::own(av_packet_alloc());
  AVStream* stream_ = nullptr;
  const AVStream* sound_ = nullptr;
  double fps_ = 0;
  double packets_read_ = 0;
  double reached_ = 0;              // The latest time, in seconds, up to which any stream has been read.
  double video_reached_ = 0;        // The same for the video stream alone.
  std::int64_t bytes_reached_ = 0;  // The end of the last packet.
  std::optional<Ending> ending_;

  std::optional<Mark> first_;  // The first packet, in a container with an index.
  bool moved_ = false;
  bool holds_first_ = false;  // restart() has read it, and next_packet() is yet to give it.
  bool spoilt_ = false;       // By an error, or by parameters that FFmpeg hands over only once.
};

}  // namespace reelmark
