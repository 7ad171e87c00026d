#pragma once

#include <condition_variable>
#include <mutex>

#include "reelmark/video/reader.hpp"
#include "video/hardware_decoder.hpp"

namespace reelmark::video {

// A rank's cores and hardware decoders, which its decoding threads share. A video takes a hardware decoder if
// one is free, and its core then goes to another thread, so that both kinds stay busy.
//
// Which decoder a video got does not show in its frames. H.264 defines every pixel exactly, and
// whatever the hardware fails at goes to the CPU.
class DecoderPool : private boost::noncopyable {
 public:
  // Waits until fewer threads work on the CPU than there are cores, and counts as one of them while it lives.
  class Turn : private boost::noncopyable {
   public:
    explicit Turn(DecoderPool& pool);
    ~Turn();

   private:
    DecoderPool* pool_;
  };

  DecoderPool(std::size_t cores, HardwareDecoders decoders);

  // How many threads can keep it busy, at most and with the videos that it has now.
  std::size_t max_threads() const { return max_threads_; }
  std::size_t useful_threads() const;
  std::size_t videos_on_hardware() const;

  // The two ways to read the same frames. `on_cpu` returns false as FrameReader::pick() does.
  struct Ways {
    std::function<void(HardwareDecoder&, const FrameReader::Take&)> on_hardware;
    std::function<bool(const FrameReader::Take&)> on_cpu;
    std::function<void(HardwareDecoder&)> check_damage;  // Throws HardwareError if it overlooks some.
  };
  // Gives `take` each frame once, and returns what `on_cpu` would.
  bool pick(const Ways& ways, const FrameReader::Take& take);

 private:
  class Lease;

  struct Session {
    std::unique_ptr<HardwareDecoder> decoder;
    // Until it is, the CPU decodes its video too, and only the CPU's frames are used.
    bool is_trusted = false;
  };

  std::size_t cores_;
  std::size_t max_threads_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Session> free_;
  std::size_t leased_ = 0;
  std::size_t turns_ = 0;
  std::size_t videos_on_hardware_ = 0;
  std::once_flag warned_;
};

}  // namespace reelmark::video
