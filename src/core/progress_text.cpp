#include "core/progress_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/console.hpp"

namespace reelmark {
namespace {

std::string clock_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string with_commas(Names parts) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, ", "));
}

double rate_of(const StepState& step) {
  return step.done > step.first ? static_cast<double>(step.done - step.first) / step.seconds : 0;
}

std::string rate_text(const StepState& step) {
  const double rate = rate_of(step);
  if (rate == 0) return "";
  if (step.unit == "bytes") return fmt::format("{:.1f} MB/s", rate / 1e6);
  return rate < 1 ? fmt::format("{:.1f} s each", 1 / rate) : fmt::format("{:.1f}/s", rate);
}

std::string time_text(const StepState& step) {
  if (rate_of(step) == 0 || step.done >= step.total) return clock_text(step.seconds) + " so far";
  return clock_text(static_cast<double>(step.total - step.done) / rate_of(step)) + " left";
}

std::string gauge(const StepState& step, std::size_t cells) {
  if (step.total == 0) return "";
  return fmt::format("[{:{}}] ", std::string(cells * std::min(step.done, step.total) / step.total, '#'),
                     cells);
}

}  // namespace

std::string amount_text(std::size_t done, std::size_t total, const std::string& unit) {
  if (unit.empty() && total == 0) return "";
  const bool is_bytes = unit == "bytes";
  const bool is_large = std::max(done, total) >= 1'000'000'000;
  const auto number = [&](std::size_t value) {
    const std::size_t tenths = value / (is_large ? 100'000'000 : 100'000);
    return is_bytes ? fmt::format("{}.{}", tenths / 10, tenths % 10) : std::to_string(value);
  };
  const std::string name = is_bytes ? (is_large ? "GB" : "MB") : unit;
  return number(done) + (total > 0 ? '/' + number(total) : "") + (name.empty() ? "" : ' ' + name);
}

std::string bar_text(const StepState& step, std::size_t columns) {
  const std::string amount = amount_text(step.done, step.total, step.unit);
  const std::string brief = step.total > 0 ? fmt::format("{}%", 100 * step.done / step.total) : amount;
  const std::string bar = gauge(step, std::clamp<std::size_t>(columns / 6, 5, 40));
  const std::string time = time_text(step);
  // The richest details that leave room for the name, or for a fair part of a long one.
  const std::size_t for_name = std::min(display_width(step.activity), columns * 2 / 5);
  for (const std::string& details :
       {bar + with_commas({amount, time, rate_text(step), step.remark}),
        bar + with_commas({amount, time, step.remark}), bar + with_commas({amount, time, rate_text(step)}),
        bar + with_commas({amount, time}), bar + with_commas({brief, time}), with_commas({brief, time}),
        brief}) {
    if (const std::size_t width = display_width(details) + 1; for_name + width <= columns)
      return shortened(step.activity, columns - width) + ' ' + shortened(details, width);
  }
  return shortened(step.activity, columns);
}

std::string running_text(const StepState& step) {
  return step.activity + ": " +
         with_commas(
             {amount_text(step.done, step.total, step.unit), rate_text(step), time_text(step), step.remark});
}

std::string finished_text(const StepState& step) {
  const std::string amount = amount_text(step.done, 0, step.unit);
  return step.activity + ": " +
         with_commas({fmt::format("{}{:.2f} s", amount.empty() ? "" : amount + " in ", step.seconds),
                      rate_text(step), step.remark});
}

}  // namespace reelmark
