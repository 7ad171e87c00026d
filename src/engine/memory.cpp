#include "reelmark/engine/memory.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "core/log.hpp"
#include "nn/out_of_memory.hpp"

namespace reelmark::engine {

void run_in_parts(std::size_t count, std::size_t& limit,
                  const std::function<void(std::size_t, std::size_t)>& run,
                  const std::function<void()>& recover) {
  for (std::size_t first = 0; first < count;) {
    const std::size_t size = std::min(limit, count - first);
    try {
      run(first, size);
      first += size;
      continue;
    } catch (const c10::Error& error) {
      const bool is_full = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
                           nn::is_out_of_memory(error.what_without_backtrace());
      if (size == 1 || !is_full) throw;
    } catch (const std::bad_alloc&) {
      if (size == 1) throw;
    }
    limit = size / 2;
    recover();
  }
}

at::Tensor BatchLimit::map(const at::Tensor& inputs,
                           const std::function<at::Tensor(const at::Tensor&)>& run) const {
  std::vector<at::Tensor> results;
  std::size_t limit = limit_;
  const auto run_part = [&](std::size_t first, std::size_t size) {
    results.push_back(
        run(inputs.narrow(0, static_cast<std::int64_t>(first), static_cast<std::int64_t>(size))));
  };
  advising_on_memory(one_input_advice, [&] {
    run_in_parts(inputs.size(0), limit, run_part, [&] {
      limit_ = limit;
      warn_from_any_rank(fmt::format("ran out of memory; going on with batches of {}", limit));
    });
  });
  return results.size() == 1 ? results[0] : at::cat(results);
}

std::string with_memory_advice(const std::string& error, std::string_view advice) {
  constexpr const char* advised = "the GPU ran out of memory; ";
  if (advice.empty() || error.find(advised) != std::string::npos || !nn::is_out_of_memory(error))
    return error;
  // LibTorch goes on to give advice for Python programs, and a stack trace.
  return fmt::format("{}{} ({})", advised, advice,
                     error.substr(0, std::min(error.find('\n'), error.find(" If reserved but unallocated"))));
}

void advising_on_memory(std::string_view advice, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    const std::string advised = with_memory_advice(error.what(), advice);
    if (advised == error.what()) throw;
    throw std::runtime_error(advised);
  }
}

}  // namespace reelmark::engine
