#include <gtest/gtest.h>

#include "helpers/ranks.hpp"

reelmark::dist::Group& reelmark::test::world() {
  static Group ranks;
  return ranks;
}

int main(int count, char** arguments) {
  constexpr int skipped = 77;
  ::testing::InitGoogleTest(&count, arguments);
  const reelmark::dist::MpiRuntime mpi;
  reelmark::test::world() = mpi.world();
  const int status = RUN_ALL_TESTS();
  reelmark::test::world() = {};
  const bool none_passed = ::testing::UnitTest::GetInstance()->successful_test_count() == 0;
  return status == 0 && none_passed && !GTEST_FLAG_GET(list_tests) ? skipped : status;
}
