#include "simulator/streams.hpp"

#include <unordered_map>
#include <unordered_set>

#include "simulator/pinned.hpp"
#include "simulator/report.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

struct Streams {
  std::unordered_map<c10::Stream, Clock> clocks;
  Clock host;  // One for all threads, since their locks cannot be seen from here.
  std::unordered_set<c10::Stream> held;
  std::array<std::array<int, 2>, max_gpus> handed_out{};
};

Streams& streams() {
  static Streams& all = *new Streams;
  return all;
}

thread_local int thread_gpu = 0;
thread_local std::array<int, max_gpus> thread_streams{};

std::size_t index_of(c10::Stream stream) { return stream.device_index() * streams_per_gpu + stream.id(); }

}  // namespace

bool Clock::covers(const Launch& launch) const { return ticks_.at(index_of(launch.stream)) >= launch.tick; }

void Clock::merge(const Clock& other) {
  for (std::size_t i = 0; i < ticks_.size(); ++i) ticks_[i] = std::max(ticks_[i], other.ticks_[i]);
}

Launch Clock::advance(c10::Stream stream) {
  return {.stream = stream, .tick = ++ticks_.at(index_of(stream))};
}

int& current_gpu() { return thread_gpu; }
c10::Stream current_stream(int gpu) { return stream_at(gpu, thread_streams.at(gpu)); }

void set_current_stream(c10::Stream stream) {
  thread_streams.at(stream.device_index()) = static_cast<int>(stream.id());
}

c10::Stream stream_at(int gpu, int id) {
  return c10::Stream(c10::Stream::UNSAFE, c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(gpu)), id);
}

c10::Stream stream_from_pool(int gpu, bool high_priority) {
  open_context(gpu);
  const auto lock = lock_state();
  const int pool = high_priority ? 1 : 0;
  return stream_at(gpu, 1 + pool * pool_size + streams().handed_out.at(gpu).at(pool)++ % pool_size);
}

void open_context(int gpu) {
  TORCH_CHECK(gpu >= 0 && gpu < settings().gpus, "CUDA error: invalid device ordinal");
  const auto lock = lock_state();
  live_counters().contexts.insert(gpu);
}

Launch launch_on(c10::Stream stream) {
  const auto lock = lock_state();
  return streams().clocks[stream].advance(stream);
}

Clock clock_of(c10::Stream stream) {
  const auto lock = lock_state();
  return streams().clocks[stream];
}

void make_stream_wait(c10::Stream stream, const Clock& clock) {
  const auto lock = lock_state();
  streams().clocks[stream].merge(clock);
}

void make_host_wait(const Clock& clock) {
  const auto lock = lock_state();
  throw_if_broken();
  ++live_counters().syncs;
  streams().host.merge(clock);
  finish_transfers();
}

void synchronize(c10::Stream stream) {
  if (is_held(stream)) refuse("the host blocks on an NCCL sum, which hangs it if another rank fails");
  make_host_wait(clock_of(stream));
}

bool is_over(const Launch& launch) {
  const auto lock = lock_state();
  return is_broken() || streams().host.covers(launch);  // A sticky error ends all work.
}

bool precedes(const Launch& launch, c10::Stream stream) {
  const auto lock = lock_state();
  return is_over(launch) || streams().clocks[stream].covers(launch);
}

void set_held(c10::Stream stream, bool held) {
  const auto lock = lock_state();
  if (held) {
    streams().held.insert(stream);
  } else {
    streams().held.erase(stream);
  }
}

bool is_held(c10::Stream stream) {
  const auto lock = lock_state();
  return streams().held.contains(stream);
}

}  // namespace reelmark::simulator
