#pragma once

#include <boost/core/noncopyable.hpp>
#include <functional>
#include <optional>
#include <stdexcept>
#include <vector>

#include "video/ffmpeg.hpp"

namespace reelmark::video {

// The hardware has failed, or has found damage. Only the CPU's decoder can say whether the video is bad.
class HardwareError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The hardware does not take this kind of stream.
class UnsupportedStream : public HardwareError {
 public:
  using HardwareError::HardwareError;
};

// The hardware has decoded a picture, and reports errors in it.
class DamagedPicture : public HardwareError {
 public:
  using HardwareError::HardwareError;
};

// One session of a GPU's H.264 decoder. It serves one video after another, on any one thread at a time.
class HardwareDecoder : private boost::noncopyable {
 public:
  // AVDISCARD_DEFAULT asks for the picture, and AVDISCARD_NONREF decodes it only if others may refer to it.
  struct CodedPicture {
    const AVPacket* packet;
    AVDiscard skip;
  };
  using Next = std::function<std::optional<CodedPicture>()>;
  // `picture` is YUV 4:2:0 in the host's memory, and has no properties but its size.
  using Take = std::function<void(std::size_t packet, ffmpeg::Owned<AVFrame> picture)>;

  virtual ~HardwareDecoder() = default;

  // Gives the pictures that are asked for in the order of their packets, each once it and all that were
  // decoded before it have proved undamaged. Throws HardwareError.
  virtual void decode(const AVStream& stream, const Next& next, const Take& take) = 0;
};

using HardwareDecoders = std::vector<std::unique_ptr<HardwareDecoder>>;

}  // namespace reelmark::video
