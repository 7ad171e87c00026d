#pragma once

#include "report/exhibits.hpp"

namespace reelmark::report {

// The same as as_html(), for a caller that has the leaderboard's reviews already.
std::string render_page(const Leaderboard& leaderboard, const Reviews& reviews);

}  // namespace reelmark::report
