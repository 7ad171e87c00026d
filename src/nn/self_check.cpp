#include "nn/self_check.hpp"

#include <ATen/ATen.h>
#include <spdlog/spdlog.h>

#include <bit>
#include <mutex>
#include <set>
#include <unordered_map>

#include "nn/context.hpp"
#include "core/gpu_fault.hpp"
#include "core/progress.hpp"
#include "core/threads.hpp"

namespace reelmark::nn {
namespace {

constexpr int twin_chosen = -1;

// One device's verdicts. Its lock is held during a check, so that only one worker makes it.
struct Verdicts {
  std::mutex mutex;
  std::map<std::pair<std::string_view, std::vector<std::int64_t>>, int> chosen;
  std::set<std::string_view> reported;
  std::set<std::string_view> refused;

  static Verdicts& on(c10::Device device) {
    static std::mutex all_mutex;
    static std::unordered_map<c10::Device, Verdicts> all;
    const std::scoped_lock lock(all_mutex);
    return all[device];
  }

  void report(const char* name, c10::Device device, std::string_view cause) {
    if (reported.insert(name).second)
      warn_from_any_rank(
          fmt::format("{}: {} {}, so LibTorch's plain operators run instead", device.str(), name, cause));
  }
};

// A few roundings of the type. In fp32 it allows for TF32, and for cuDNN's Winograd and FFT algorithms.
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

// `timed` candidates are alternatives, any of which may lack a kernel for some shape.
int choose(const Shape& shape, Computation twin, std::span<const Candidate> candidates, bool timed) {
  const c10::Device device = shape.input().device();
  Verdicts& verdicts = Verdicts::on(device);
  const std::scoped_lock lock(verdicts.mutex);
  const std::pair<std::string_view, std::vector<std::int64_t>> key(candidates[0].name, shape.key());
  if (const auto known = verdicts.chosen.find(key); known != verdicts.chosen.end()) return known->second;

  const at::Tensor expected = twin();
  // A network that overflows says nothing about the kernels, so the next input decides.
  if (!expected.isfinite().all().item<bool>()) return twin_chosen;
  int best = twin_chosen;
  double shortest = timed ? best_seconds(twin, device) : INFINITY;
  for (int i = 0; i < std::ssize(candidates); ++i) {
    const auto& [name, run] = candidates[i];
    // The candidate's output is likely to get this block, which shows up a kernel that reads before it
    // writes.
    at::full_like(expected, NAN);
    std::string cause;
    const std::optional<at::Tensor> found = attempt(run, cause);
    if (!found && timed) {
      if (verdicts.refused.insert(name).second)
        spdlog::info("{}: {} is passed over for some shapes ({})", device.str(), name, cause);
    } else if (!found) {
      verdicts.report(name, device, fmt::format("cannot run ({})", cause));
    } else if (!matches(*found, expected, tolerance_of(expected.scalar_type()))) {
      verdicts.report(name, device, "failed its self-check");
    } else if (const double seconds = timed ? best_seconds(run, device) : 0; seconds < shortest) {
      best = i;
      shortest = seconds;
    }
  }
  return verdicts.chosen[key] = best;
}

}  // namespace

std::vector<std::int64_t> Shape::key() const {
  std::vector<std::int64_t> numbers = input_->sizes().vec();
  numbers[0] = std::bit_width(static_cast<std::uint64_t>(numbers[0]));
  numbers.push_back(static_cast<std::int64_t>(input_->scalar_type()));
  numbers.insert(numbers.end(), more_.begin(), more_.end());
  return numbers;
}

bool passes_self_check(const char* name, const Shape& shape, Computation twin, Computation fast) {
  const Candidate candidate{.name = name, .run = fast};
  return choose(shape, twin, {&candidate, 1}, /*timed=*/false) != twin_chosen;
}

at::Tensor run_fastest(const Shape& shape, Computation twin, std::initializer_list<Candidate> candidates) {
  const int chosen = choose(shape, twin, candidates, /*timed=*/true);
  if (chosen == twin_chosen) return twin();
  // The verdict was for a batch of about this size, and the library may refuse just this one.
  std::string cause;
  const std::optional<at::Tensor> result = attempt(std::data(candidates)[chosen].run, cause);
  return result ? *result : twin();
}

}  // namespace reelmark::nn
