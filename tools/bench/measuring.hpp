#pragma once

#include <atomic>
#include <iostream>
#include <latch>
#include <thread>
#include <vector>

#include "core/threads.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/setting.hpp"

namespace reelmark::bench {

using namespace tasks;

// Calls a second, once each thread has made one call to warm up. `make` returns what a thread is to call.
template <class Make>
double rate_of(std::size_t threads, double seconds, Make make) {
  std::latch warm(static_cast<std::ptrdiff_t>(threads));
  std::atomic<double> rate = 0;
  std::vector<std::jthread> all;
  for (std::size_t i = 0; i < threads; ++i) {
    all.emplace_back([&] {
      auto work = make();
      work();
      warm.arrive_and_wait();
      const Stopwatch clock;
      double calls = 0;
      for (; clock.seconds() < seconds; ++calls) work();
      rate += calls / clock.seconds();
    });
  }
  all.clear();
  return rate;
}

// The main function of a program that takes TOML as its one argument and prints JSON.
inline int print_measured(int count, char** arguments, Json (*measure)(const Setting&)) {
  try {
    std::cout << measure(parse_toml(count == 2 ? arguments[1] : "", "the argument", {})) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace reelmark::bench
