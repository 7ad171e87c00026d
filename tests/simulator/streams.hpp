#pragma once

#include <c10/core/Stream.h>

#include <array>

#include "simulator/simulator.hpp"

// Every operator runs at once. Vector clocks tell which order a real GPU would have had to keep.
namespace reelmark::simulator {

// As in c10::cuda: the default stream, and a pool for each of two priorities.
constexpr int pool_size = 32;
constexpr int streams_per_gpu = 1 + 2 * pool_size;

// The `tick`-th piece of work on a stream.
struct Launch {
  c10::Stream stream;
  std::uint64_t tick = 0;
};

// How much of each stream's work is known to be over.
class Clock {
 public:
  bool covers(const Launch& launch) const;
  void merge(const Clock& other);
  Launch advance(c10::Stream stream);

 private:
  std::array<std::uint64_t, std::size_t{max_gpus} * streams_per_gpu> ticks_{};
};

// The calling thread's GPU and streams, which begin as GPU 0 and each GPU's default stream.
int& current_gpu();
c10::Stream current_stream(int gpu);
void set_current_stream(c10::Stream stream);

c10::Stream stream_at(int gpu, int id);
c10::Stream stream_from_pool(int gpu, bool high_priority);
void open_context(int gpu);

Launch launch_on(c10::Stream stream);
Clock clock_of(c10::Stream stream);
void make_stream_wait(c10::Stream stream, const Clock& clock);
void make_host_wait(const Clock& clock);
void synchronize(c10::Stream stream);

// Whether some thread has waited for it.
bool is_over(const Launch& launch);
// Whether it will be over before any new work on `stream` begins.
bool precedes(const Launch& launch, c10::Stream stream);

// A stream is held while an NCCL kernel on it waits for the other ranks.
void set_held(c10::Stream stream, bool held);
bool is_held(c10::Stream stream);

}  // namespace reelmark::simulator
