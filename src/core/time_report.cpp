#include "core/time_report.hpp"

#include <fmt/ranges.h>

#include "reelmark/core/text.hpp"

namespace reelmark {

void TimeReport::end_phase(const std::string& name) {
  const double now = clock_.seconds();
  phases_[name] = phases_.value(name, 0.0) + now - accounted_;
  accounted_ = now;
  last_ = name;
}

void TimeReport::add_stage(const std::string& name, double seconds) { stages_[last_][name] = seconds; }

Json TimeReport::to_json() const { return {{"total", accounted_}, {"phases", phases_}, {"stages", stages_}}; }

std::string TimeReport::summary() const {
  const auto described = [](const auto& item) {
    return fmt::format("{} {:.2f}", item.key(), item.value().template get<double>());
  };
  Names parts;
  for (const auto& phase : phases_.items()) {
    parts.push_back(described(phase));
    if (!stages_.contains(phase.key())) continue;
    Names stages;
    for (const auto& stage : stages_[phase.key()].items()) stages.push_back(described(stage));
    parts.back() += fmt::format(" (busy: {})", fmt::join(stages, ", "));
  }
  return fmt::format("{:.2f} s: {}", accounted_, fmt::join(parts, ", "));
}

}  // namespace reelmark
