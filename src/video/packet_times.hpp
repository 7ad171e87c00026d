#pragma once

#include "video/demuxer.hpp"
#include "video/frame_times.hpp"

namespace reelmark {

// Works out when frames are shown from their packets.
class PacketTimes {
 public:
  explicit PacketTimes(const Demuxer& demuxer) : demuxer_(demuxer) {}

  // The demuxer's last packet.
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

// Those of a decode that gave other frames than its survey promised, at these times.
FrameTimes corrected(const FrameTimes& surveyed, std::vector<double> times);

}  // namespace reelmark
