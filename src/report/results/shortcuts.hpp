#pragma once

#include <functional>
#include <span>
#include "report/results/results.hpp"
#include "core/text.hpp"

namespace reelmark {

inline const Names shortcut_names = {"single", "shuffled", "reversed"};

struct ShortcutAudit {
  Json report;  // The row's `shortcuts`.
  // The ids of the videos that no shortcut solves. Absent where no video is simply right or wrong.
  std::optional<Names> unsolved;
};

// `altered` has a result for each of the shortcuts. `class_of` names a video's class, from its id.
ShortcutAudit audit_shortcuts(const Result& whole, std::span<const Result> altered,
                              const std::function<std::string(const std::string&)>& class_of);

}  // namespace reelmark
