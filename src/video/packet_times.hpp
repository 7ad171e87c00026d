#pragma once

#include "reelmark/video/frame_times.hpp"
#include "video/demuxer.hpp"

namespace reelmark::video {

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

}  // namespace reelmark::video
