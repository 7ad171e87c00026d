#pragma once

#include "report/page/markup.hpp"
#include "report/leaderboard.hpp"

// The parts of report.html. Each is empty if the results have nothing for it.
namespace reelmark {

Markup curves(const Leaderboard& leaderboard);
Markup severe_factors(const Leaderboard& leaderboard);
Markup shortcuts(const Leaderboard& leaderboard);
Markup class_results(const Standing& row);
Markup breakdowns(const Standing& row);

extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace reelmark
