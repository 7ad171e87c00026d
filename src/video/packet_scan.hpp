#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reelmark/video/frame_times.hpp"
#include "video/demuxer.hpp"

namespace reelmark::video {

// What a pass over the packets tells about the frames, without decoding them.

// Works out when frames are shown from their packets.
class PacketTimes {
 public:
  explicit PacketTimes(const Demuxer& demuxer) : demuxer_(demuxer) {}

  // `packet` must be the one that the demuxer gave last.
  void add(const AVPacket& packet);
  // The last frame is shown until `end` at the latest.
  FrameTimes frame_times(double end) const;

 private:
  const Demuxer& demuxer_;
  std::vector<double> shown_;
  std::vector<double> stored_;  // The decoding times, of the packets that have one.
  bool knows_all_shown_ = true;
  bool restarts_ = false;
  double last_ = 0;
  double last_duration_ = 0;
};

// The frame times when decoding gave other frames than the scan predicted. `times` are the decoded frames'.
FrameTimes corrected(const FrameTimes& scanned, std::vector<double> times);

// Maps each packet of an H.264 stream to its frame number in a sequential decode, using only the packets'
// headers. It gives up on any stream for which the mapping is uncertain.
class FrameMap {
 public:
  // What the decoder is to do with one packet.
  struct Step {
    std::int64_t frame = AV_NOPTS_VALUE;  // None, if the container hides the picture.
    AVDiscard skip = AVDISCARD_ALL;
  };

  explicit FrameMap(const AVStream& stream);

  // Every packet of the stream, in order.
  void add(const AVPacket& packet);

  // One step for each packet. Together they decode the `wanted` frames and their reference frames.
  std::optional<std::vector<Step>> steps_for(std::span<const std::size_t> wanted) const;

 private:
  struct Picture {
    int order;     // The picture order count, from the last restart.
    bool restart;  // No later picture refers to an earlier one.
    bool hidden;
  };

  bool number_frames(std::size_t begin, std::size_t end, std::int64_t& next, std::vector<Step>& steps) const;

  ffmpeg::Owned<AVCodecParserContext> parser_;  // Null once it has given up.
  ffmpeg::Owned<AVCodecContext> context_;
  std::ptrdiff_t delay_;  // How many frames the decoder holds back to reorder them.
  std::vector<Picture> pictures_;
};

}  // namespace reelmark::video
