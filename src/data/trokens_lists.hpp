#pragma once

#include "data/class_split.hpp"

namespace reelmark::data {

// One split of SSv2, such as test_few_shot.json.
ListEntries read_trokens_ssv2(const fs::path& file, Split split);
// All splits of Kinetics, UCF101 or HMDB51.
ListEntries read_trokens_csv(const fs::path& file);
// master_few_shot.json.
ListEntries read_trokens_finegym(const fs::path& file);

}  // namespace reelmark::data
