#include "nn/self_check.hpp"

#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include <bit>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/log.hpp"
#include "core/threads.hpp"
#include "nn/context.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::nn {
namespace {

constexpr int reference_chosen = -1;

// The results of one device's checks. Its lock is held during a check, so that only one worker runs it.
struct CheckResults {
  std::mutex mutex;
  std::map<std::pair<std::string_view, std::vector<std::int64_t>>, int> chosen;
  std::set<std::string_view> reported;
  std::set<std::string_view> refused;

  static CheckResults& on(c10::Device device) {
    static std::mutex all_mutex;
    static std::unordered_map<c10::Device, CheckResults> all;
    const std::scoped_lock lock(all_mutex);
    return all[device];
  }

  void report(const char* name, c10::Device device, std::string_view cause) {
    if (reported.insert(name).second)
      warn_from_any_rank(
          fmt::format("{}: {} {}, so LibTorch's plain operators run instead", device.str(), name, cause));
  }
};

// A few rounding errors of the type. In fp32 it allows for TF32, and for cuDNN's Winograd and FFT algorithms.
double tolerance_of(at::ScalarType type) {
  if (type == at::kBFloat16) return 0.03;
  return type == at::kHalf ? 0.005 : 0.002;
}

// The largest error finds a few wrong values, and the norm finds small errors beside one huge channel.
bool matches(const at::Tensor& found, const at::Tensor& expected, double tolerance) {
  if (found.sizes() != expected.sizes() || found.scalar_type() != expected.scalar_type()) return false;
  const at::Tensor error = found - expected;
  const auto within = [&](double order) {
    const auto size = [&](const at::Tensor& values) {
      return at::linalg_vector_norm(values, order, std::nullopt, false, at::kFloat).item<double>();
    };
    return size(error) <= tolerance * size(expected);
  };
  return within(2) && within(INFINITY);
}

double best_seconds(Computation run, c10::Device device) {
  double best = INFINITY;
  for (int round = 0; round < 3; ++round) {
    synchronise(device);
    const Stopwatch clock;
    run();
    synchronise(device);
    best = std::min(best, clock.seconds());
  }
  return best;
}

// Empty if the library refuses this input.
std::optional<at::Tensor> attempt(Computation run, std::string& cause) {
  try {
    return run();
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    if (is_gpu_fault(error)) throw;
    cause = error.what_without_backtrace();
    cause.resize(std::min(cause.size(), cause.find('\n')));
    return std::nullopt;
  }
}

std::vector<std::int64_t> key_of(const Shape& shape) {
  std::vector<std::int64_t> numbers = shape.input.sizes().vec();
  numbers[0] = std::bit_width(static_cast<std::uint64_t>(numbers[0]));
  numbers.push_back(static_cast<std::int64_t>(shape.input.scalar_type()));
  numbers.insert(numbers.end(), shape.more.begin(), shape.more.end());
  return numbers;
}

// `timed` candidates are alternatives, any of which may lack a kernel for some shape.
int choose(const Shape& shape, Computation reference, std::span<const Candidate> candidates, bool timed) {
  const c10::Device device = shape.input.device();
  CheckResults& results = CheckResults::on(device);
  const std::scoped_lock lock(results.mutex);
  const std::pair<std::string_view, std::vector<std::int64_t>> key(candidates[0].name, key_of(shape));
  if (const auto known = results.chosen.find(key); known != results.chosen.end()) return known->second;

  const at::Tensor expected = reference();
  // A network that overflows says nothing about the kernels, so the next input decides.
  if (!expected.isfinite().all().item<bool>()) return reference_chosen;
  int best = reference_chosen;
  double shortest = timed ? best_seconds(reference, device) : INFINITY;
  for (int i = 0; i < std::ssize(candidates); ++i) {
    const auto& [name, run] = candidates[i];
    // The allocator will probably reuse this block for the output, so a read before a write finds NaN.
    at::full_like(expected, NAN);
    std::string cause;
    const std::optional<at::Tensor> found = attempt(run, cause);
    if (!found && timed) {
      if (results.refused.insert(name).second)
        spdlog::info("{}: {} is passed over for some shapes ({})", device.str(), name, cause);
    } else if (!found) {
      results.report(name, device, fmt::format("cannot run ({})", cause));
    } else if (!matches(*found, expected, tolerance_of(expected.scalar_type()))) {
      results.report(name, device, "failed its self-check");
    } else if (const double seconds = timed ? best_seconds(run, device) : 0; seconds < shortest) {
      best = i;
      shortest = seconds;
    }
  }
  return results.chosen[key] = best;
}

}  // namespace

bool passes_self_check(const char* name, const Shape& shape, Computation reference, Computation fast) {
  const Candidate candidate{.name = name, .run = fast};
  return choose(shape, reference, {&candidate, 1}, /*timed=*/false) != reference_chosen;
}

at::Tensor run_fastest(const Shape& shape, Computation reference,
                       std::initializer_list<Candidate> candidates) {
  const int chosen = choose(shape, reference, candidates, /*timed=*/true);
  if (chosen == reference_chosen) return reference();
  // The check ran on a batch of about this size, and the library may still refuse this one.
  std::string cause;
  const std::optional<at::Tensor> result = attempt(std::data(candidates)[chosen].run, cause);
  return result ? *result : reference();
}

}  // namespace reelmark::nn
