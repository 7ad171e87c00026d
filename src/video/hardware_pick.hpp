#pragma once

#include "reelmark/video/reader.hpp"
#include "video/hardware_decoder.hpp"
#include "video/packet_scan.hpp"

namespace reelmark::video {

// Follows `steps` from the demuxer's first packet, and gives `take` the same RGB frames, in the same order,
// as the CPU's decoder would. Throws HardwareError, perhaps after it has given some.
void pick_on_hardware(HardwareDecoder& hardware, Demuxer& demuxer, std::span<const FrameMap::Step> steps,
                      std::span<const std::size_t> wanted, const FrameReader::Take& take);

// Gives the hardware the demuxer's first packet with its end wiped out. Throws HardwareError unless it
// reports the damage.
void require_sense_of_damage(HardwareDecoder& hardware, Demuxer& demuxer);

}  // namespace reelmark::video
