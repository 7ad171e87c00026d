#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "video/ffmpeg.hpp"

namespace reelmark::video {

// Whether a container's structure shows that the file is truncated. FFmpeg reports most truncations as an
// ordinary end of file.
struct Ending {
  enum class Kind : std::uint8_t {
    whole,
    cut,
    shortened,  // Bytes are missing, but they may have held only an index.
    unpadded,   // Only decoding can tell whether the last frame is all there.
    unknown
  };

  Kind kind = Kind::unknown;
  double stated_seconds = 0;  // A length that FFmpeg does not report.
};

// `format` is the name of FFmpeg's demuxer, and `stream` the container's own number for the video.
Ending ending_of(const std::filesystem::path& file, std::string_view format, int stream);

// The packets of a file's main video stream.
class Demuxer {
 public:
  explicit Demuxer(const std::filesystem::path& file);

  const AVStream& stream() const { return *stream_; }
  double fps() const { return fps_; }

  // Makes next_packet() give the packets of the main audio stream. Null if there is none.
  const AVStream* select_audio();

  // False for raw streams and some AVI files, where the times that a decoder reports are guesses.
  bool has_timestamps() const;
  // Seconds from the first frame.
  std::optional<double> seconds(std::int64_t timestamp) const;

  // The presentation time of the latest packet. Without timestamps, frame i gets the time of packet i.
  double packet_time() const;

  // Null at the end. Throws VideoError there if the file has been cut off.
  AVPacket* next_packet();
  // After the end is reached: whether only decoding can show that the last frame is complete.
  bool may_end_within_a_frame() const { return ending_ && ending_->kind == Ending::Kind::unpadded; }

  // Seeks towards the last key frame before `time`. The caller must check where it landed.
  bool seek(double time);
  // Goes back to the first packet.
  void restart();

  // Whether seek() and restart() can work without reopening the file.
  bool is_reusable() const { return first_.has_value() && !must_reopen_; }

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
  bool is_numbered_avi_ = false;  // Its packets' numbers serve as timestamps.
  double packets_read_ = 0;
  double reached_ = 0;              // The latest time, in seconds, up to which any stream has been read.
  double video_reached_ = 0;        // The same for the video stream alone.
  std::int64_t bytes_reached_ = 0;  // The end of the last packet.
  std::optional<Ending> ending_;

  std::optional<Mark> first_;  // The first packet, in a container with an index.
  bool moved_ = false;
  bool holds_first_ = false;  // restart() has read the first packet, which next_packet() must give next.
  bool must_reopen_ = false;  // Set after an error, or after side data that FFmpeg delivers only once.
};

}  // namespace reelmark::video
