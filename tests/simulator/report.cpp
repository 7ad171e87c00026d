#include "simulator/report.hpp"

#include <c10/util/Exception.h>
#include <fmt/format.h>

#include <fstream>
#include <utility>

#include "reelmark/core/json.hpp"
#include "simulator/settings.hpp"

namespace reelmark::simulator {
namespace {

Names& findings() {
  static Names& all = *new Names;
  return all;
}

Json report_as_json() {
  const Counters counted = counters();
  return {{"findings", findings()},
          {"operators", counted.operators},
          {"tf32_operators", counted.tf32_operators},
          {"syncs", counted.syncs},
          {"uploads", counted.uploads},
          {"pageable_uploads", counted.pageable_uploads},
          {"upload_bytes", counted.upload_bytes},
          {"downloads", counted.downloads},
          {"communicators", counted.communicators},
          {"all_reduces", counted.all_reduces},
          {"peak_bytes", counted.peak_bytes},
          {"contexts", counted.contexts}};
}

void finish_report() {
  const auto lock = lock_state();
  if (const std::optional<std::string> stem = environment("REELMARK_SIMULATED_REPORT"))
    std::ofstream(fmt::format("{}.{}.json", *stem, own_rank())) << to_text(report_as_json(), 2) << '\n';
  if (findings().empty()) return;
  fmt::println(stderr, "simulated GPU: rank {} fails, with {}", own_rank(),
               counted(findings().size(), "finding"));
  std::fflush(nullptr);
  std::_Exit(finding_exit_code);
}

[[maybe_unused]] const int report_is_registered = std::atexit(finish_report);

}  // namespace

std::unique_lock<std::recursive_mutex> lock_state() {
  static std::recursive_mutex& mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}

Counters& live_counters() {
  static Counters& all = *new Counters;
  return all;
}

Counters counters() {
  const auto lock = lock_state();
  return live_counters();
}

void add_finding(const std::string& text) {
  const auto lock = lock_state();
  if (std::ranges::count(findings(), text) > 0) return;
  findings().push_back(text);
  fmt::println(stderr, "simulated GPU: {}", text);
}

void refuse(const std::string& text) {
  add_finding(text);
  C10_THROW_ERROR(Error, "simulated GPU: " + text);
}

Names take_findings() {
  const auto lock = lock_state();
  return std::exchange(findings(), {});
}

}  // namespace reelmark::simulator
