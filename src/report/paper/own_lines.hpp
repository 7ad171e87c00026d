#pragma once

#include "report/paper/benchmarks.hpp"

namespace reelmark::report {

// The lines of the runs' own models, with a cell for each benchmark. None is marked as the best yet.
std::vector<PaperTable::Line> own_lines(const Leaderboard& leaderboard,
                                        const std::vector<Benchmark>& benchmarks);

}  // namespace reelmark::report
