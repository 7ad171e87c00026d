#pragma once

#include "report/results/stored_run.hpp"

namespace reelmark {

// Of an entry of a run's `skipped`: the evaluation, any model and dataset, and the reason.
std::string skip_text(const Json& entry);

// What some runs have skipped and none of them has a row for, each once and with the status `skipped`.
std::vector<Json> still_skipped(const std::vector<StoredRun>& runs);

}  // namespace reelmark
