#include "video/decoder_pool.hpp"

#include <fmt/format.h>

#include "core/bytes.hpp"
#include "core/log.hpp"
#include "reelmark/core/hash.hpp"

namespace reelmark::video {
namespace {

Digest with_frame(Digest digest, ImageView image) {
  for (int y = 0; y < image.size.height; ++y)
    digest = digest.then(bytes_of(std::span(image.row(y), rgb_bytes * image.size.width)));
  return digest;
}

}  // namespace

// Holds a free session, if there was one. A session whose decoder has been destroyed does not come back.
class DecoderPool::Lease : private boost::noncopyable {
 public:
  explicit Lease(DecoderPool& pool) : pool_(&pool) {
    const std::scoped_lock lock(pool.mutex_);
    if (pool.free_.empty()) return;
    // The one that was used last, so that a rank that needs few sessions pays for few.
    session = std::move(pool.free_.back());
    pool.free_.pop_back();
    ++pool.leased_;
    pool.changed_.notify_one();
  }

  ~Lease() {
    if (!session) return;
    const std::scoped_lock lock(pool_->mutex_);
    --pool_->leased_;
    if (session->decoder) pool_->free_.push_back(std::move(*session));
  }

  std::optional<Session> session;

 private:
  DecoderPool* pool_;
};

DecoderPool::Turn::Turn(DecoderPool& pool) : pool_(&pool) {
  std::unique_lock lock(pool.mutex_);
  pool.changed_.wait(lock, [&] { return pool.turns_ < pool.cores_ + pool.leased_; });
  ++pool.turns_;
}

DecoderPool::Turn::~Turn() {
  const std::scoped_lock lock(pool_->mutex_);
  --pool_->turns_;
  pool_->changed_.notify_one();
}

DecoderPool::DecoderPool(std::size_t cores, HardwareDecoders decoders)
    : cores_(cores), max_threads_(cores + decoders.size()) {
  for (auto& decoder : decoders) free_.push_back({.decoder = std::move(decoder)});
}

std::size_t DecoderPool::useful_threads() const {
  const std::scoped_lock lock(mutex_);
  return cores_ + leased_;
}

std::size_t DecoderPool::videos_on_hardware() const {
  const std::scoped_lock lock(mutex_);
  return videos_on_hardware_;
}

bool DecoderPool::pick(const Ways& ways, const FrameReader::Take& take) {
  std::optional<Lease> lease(*this);
  if (!lease->session) return ways.on_cpu(take);
  Session& session = *lease->session;

  std::size_t given = 0;
  Digest on_hardware;
  std::optional<std::string> failure;
  try {
    if (!session.is_trusted) ways.check_damage(*session.decoder);
    ways.on_hardware(*session.decoder, [&](std::size_t frame, ImageView image) {
      if (session.is_trusted) {
        take(frame, image);
        ++given;
      } else {
        on_hardware = with_frame(on_hardware, image);
      }
    });
    if (const std::scoped_lock lock(mutex_); session.is_trusted) {
      ++videos_on_hardware_;
      return true;
    }
  } catch (const UnsupportedStream&) {
    lease.reset();
  } catch (const HardwareError& error) {
    failure = error.what();
  }

  Digest on_cpu;
  std::size_t seen = 0;
  const bool is_intact = ways.on_cpu([&](std::size_t frame, ImageView image) {
    if (lease) on_cpu = with_frame(on_cpu, image);
    if (seen++ >= given) take(frame, image);
  });
  // A bad video says nothing about the hardware.
  if (!is_intact || !lease) return is_intact;

  if (!failure && on_hardware != on_cpu) failure = "its frames differ from the CPU's";
  if (failure && !session.is_trusted) {
    session.decoder.reset();
    std::call_once(warned_, [&] {
      warn_from_any_rank(fmt::format(
          "a GPU's video decoder failed its self-check ({}), so the CPU takes its share", *failure));
    });
  }
  session.is_trusted = !failure;
  return true;
}

}  // namespace reelmark::video
