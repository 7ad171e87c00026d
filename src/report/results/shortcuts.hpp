#pragma once

#include <functional>
#include <span>

#include "report/results/row.hpp"

namespace reelmark::report {

inline const Names shortcut_names = {"single", "shuffled", "reversed"};

struct ShortcutAudit {
  Json report;  // Becomes the row's details["shortcuts"].
  // The ids of the videos that no shortcut solves. Absent if the task has no right or wrong answer per video.
  std::optional<Names> unsolved;
};

// Measures how much of the `original` score each shortcut loses. `altered` has a row for each of
// shortcut_names, and all rows still hold their outcomes. `class_of` maps a video's id to its class.
ShortcutAudit audit_shortcuts(const Row& original, std::span<const Row> altered,
                              const std::function<std::string(const std::string&)>& class_of);

}  // namespace reelmark::report
