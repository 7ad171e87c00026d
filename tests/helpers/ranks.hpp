#pragma once

#include "reelmark/cluster/group.hpp"

namespace reelmark::test {

// All the ranks of rank_tests.
Group& world();

}  // namespace reelmark::test
