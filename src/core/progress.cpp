#include "core/progress.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>

namespace reelmark {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

bool on_terminal() { return ::isatty(STDERR_FILENO) != 0; }

std::string clock_time(double seconds) {
  const auto whole = std::lround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void start_logging(int rank) {
  const auto sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  // A message takes the place of the bar, which is drawn again below it.
  sink->set_pattern(fmt::format("{}%H:%M:%S %l: %v", on_terminal() ? erase_line : ""));
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(fmt::format("rank {}", rank), sink));
  spdlog::set_level(rank == 0 ? spdlog::level::info : spdlog::level::off);
}

void warn_from_any_rank(std::string_view message) {
  spdlog::logger("", spdlog::default_logger()->sinks().at(0)).warn(message);
}

struct Progress::Bar : indicators::ProgressBar {
  Bar()
      : ProgressBar(indicators::option::BarWidth{16}, indicators::option::Stream{std::cerr},
                    indicators::option::PrefixText{"\r"}) {}
};

Progress::Progress(std::string activity, std::string unit, std::size_t total)
    : activity_(std::move(activity)),
      unit_(std::move(unit)),
      total_(total),
      next_show_(on_terminal() ? 0.2 : 5),
      bar_(on_terminal() ? std::make_unique<Bar>() : nullptr) {}

Progress::~Progress() {
  if (bar_) std::cerr << erase_line;
}

void Progress::update(std::size_t done, std::string_view remark) {
  const double elapsed = clock_.seconds();
  if (elapsed < next_show_ || done == 0) return;
  const double rate = static_cast<double>(done) / elapsed;
  const std::string text = fmt::format("{}/{} {}, {:.1f}/s, {} left, {}", done, total_, unit_, rate,
                                       clock_time(static_cast<double>(total_ - done) / rate), remark);
  if (bar_) {
    bar_->set_option(indicators::option::PostfixText{text});
    bar_->set_progress(std::min<std::size_t>(99, 100 * done / total_));  // At 100 it would print a newline.
    next_show_ = elapsed + 0.2;
  } else {
    spdlog::info("{}: {}", activity_, text);
    next_show_ = elapsed + std::min(elapsed, 60.0);
  }
}

void Progress::finish(std::size_t done, std::string_view remark) {
  const double elapsed = clock_.seconds();
  spdlog::info("{}: {} {} in {:.2f} s, {:.1f}/s, {}", activity_, done, unit_, elapsed,
               static_cast<double>(done) / elapsed, remark);
}

}  // namespace reelmark
