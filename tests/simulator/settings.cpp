#include "simulator/settings.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

namespace reelmark::simulator {
namespace {

std::optional<std::string> variable(const std::string& name) {
  return environment("REELMARK_SIMULATED_" + name);
}

// The settings are read before main(), where nothing would catch an exception.
[[noreturn]] void reject_variable(const std::string& name, std::string_view expected) {
  fmt::println(stderr, "REELMARK_SIMULATED_{} is '{}'; expected {}", name, *variable(name), expected);
  std::_Exit(2);
}

template <class Number>
std::optional<Number> number_variable(const std::string& name, Number max) {
  if (!variable(name)) return std::nullopt;
  const std::optional<Number> number = parse_number<Number>(*variable(name));
  if (number && *number >= 0 && *number <= max) return number;
  reject_variable(name, fmt::format("a number from 0 to {}", max));
}

Fault fault_variable() {
  const Names names = {"none",       "cuda",      "cuda_in_destructor", "nccl_start",   "nccl_connect",
                       "nccl_error", "nccl_hang", "no_decoder",         "wrong_pixels", "wrong_graph"};
  const auto found = std::ranges::find(names, variable("FAULT").value_or("none"));
  if (found == names.end()) reject_variable("FAULT", fmt::format("one of {}", fmt::join(names, ", ")));
  return static_cast<Fault>(found - names.begin());
}

}  // namespace

Settings settings_from_environment() {
  Settings read;
  read.gpus = number_variable("GPUS", max_gpus).value_or(read.gpus);
  read.driver_version = number_variable("DRIVER", 99'999).value_or(read.driver_version);
  if (const std::optional<double> megabytes = number_variable("MEMORY_MB", 1e9))
    read.memory_bytes = static_cast<std::size_t>(*megabytes * 1e6);
  if (const std::optional<std::string> list = variable("SPOIL"))
    boost::split(read.spoiled, *list, [](char letter) { return letter == ','; });
  read.fault = fault_variable();
  read.fault_after = number_variable("FAULT_AFTER", INT_MAX).value_or(0);
  read.fault_on = variable("FAULT_ON").value_or("");
  read.fault_rank = number_variable("FAULT_RANK", INT_MAX);
  return read;
}

Settings& settings() {
  static Settings& current = *new Settings(settings_from_environment());
  return current;
}

int own_rank() {
  static const int rank = parse_number<int>(environment("PMIX_RANK").value_or("0")).value_or(0);
  return rank;
}

bool is_planted(Fault fault) {
  return settings().fault == fault && settings().fault_rank.value_or(own_rank()) == own_rank();
}

}  // namespace reelmark::simulator
