#pragma once

#include "helpers/files.hpp"
#include "reelmark/dist/group.hpp"

namespace reelmark::test {

// All the ranks of rank_tests.
Group& world();

}  // namespace reelmark::test
