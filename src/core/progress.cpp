#include "core/progress.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/progress_text.hpp"

namespace reelmark {
namespace {

constexpr double seconds_before_bar = 0.5;
constexpr double seconds_before_line = 5;
constexpr double most_seconds_between_lines = 60;
constexpr std::size_t most_steps_shown = 5;

}  // namespace

struct LiveStep {
  StepState now() const {
    StepState state = described;
    state.done = done.load(std::memory_order_relaxed);
    state.seconds = clock.seconds();
    return state;
  }

  StepState described;
  std::atomic<std::size_t> done;
  Stopwatch clock;
  double next_line = seconds_before_line;
  bool is_finished = false;
};

namespace {

std::mutex live_steps_mutex;        // Also guards the steps' remarks.
std::vector<LiveStep*> live_steps;  // The outermost first.

std::vector<StepState> long_steps() {
  std::vector<StepState> states;
  for (const LiveStep* step : live_steps) {
    if (step->clock.seconds() >= seconds_before_bar && states.size() < most_steps_shown)
      states.push_back(step->now());
  }
  return states;
}

void draw_bars() {
  const std::size_t columns = width_for_bars();
  if (columns == 0) return;
  Names bars;
  for (const StepState& step : long_steps()) bars.push_back(bar_text(step, columns));
  show_bars(std::move(bars));
}

}  // namespace

Progress::Progress(std::string activity, std::string unit, std::size_t total, std::size_t done)
    : step_(std::make_unique<LiveStep>()) {
  step_->described = {
      .activity = std::move(activity), .unit = std::move(unit), .total = total, .first = done};
  update(done);
  const std::scoped_lock lock(live_steps_mutex);
  live_steps.push_back(step_.get());
}

Progress::~Progress() {
  const std::scoped_lock lock(live_steps_mutex);
  std::erase(live_steps, step_.get());
  if (step_->clock.seconds() < seconds_before_bar) return;
  draw_bars();  // At once, since results may follow on the same terminal.
  if (!step_->is_finished) spdlog::debug(finished_text(step_->now()));
}

void Progress::advance(std::size_t more) { step_->done.fetch_add(more, std::memory_order_relaxed); }

void Progress::update(std::size_t done) { step_->done.store(done, std::memory_order_relaxed); }

void Progress::update(std::size_t done, std::string_view remark) {
  update(done);
  const std::scoped_lock lock(live_steps_mutex);
  step_->described.remark = remark;
}

void Progress::finish() {
  const std::scoped_lock lock(live_steps_mutex);
  step_->is_finished = true;
  spdlog::info(finished_text(step_->now()));
}

void show_progress() {
  const std::scoped_lock lock(live_steps_mutex);
  draw_bars();
  if (live_steps.empty()) return;
  // The outermost step sets the pace, so that many inner ones do not flood a log.
  LiveStep& outermost = *live_steps[0];
  const double seconds = outermost.clock.seconds();
  if (seconds < outermost.next_line) return;
  outermost.next_line = seconds + std::min(seconds, most_seconds_between_lines);
  Names texts;
  for (const StepState& step : long_steps()) texts.push_back(running_text(step));
  log_progress(fmt::to_string(fmt::join(texts, " > ")));
}

}  // namespace reelmark
