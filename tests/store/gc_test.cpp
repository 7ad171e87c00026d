#include "store/gc.hpp"

#include <set>

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

TEST(CacheEntries, HoldOnlyFilesWithNamesThatReelmarkWrites) {
  const Scratch here;
  const std::string hash(32, 'a');
  const std::set<fs::path> ours = {here.write("features/" + hash + "/" + unique_name() + ".h5", "x"),
                                   here.write("features/" + hash + "/recipe.json", "x"),
                                   here.write("rows/" + hash + ".row", "x"),
                                   here.write("identities/" + unique_name() + ".memo", "x"),
                                   here.write("quarantine/" + hash + ".once", "x"),
                                   here.write("synthetic/motion-30-0/east/012.mp4", "x")};
  for (const std::string& other : {"features/" + hash + "/mine.h5", "features/" + hash + "b/recipe.json",
                                   "rows/" + hash + ".row.old", std::string("synthetic/30-00/clips.csv")})
    here.write(other, "x");
  const fs::path partial = here.write("rows/." + unique_name() + ".part", "12345");

  std::set<fs::path> listed;
  for (const CacheEntry& entry : cache_entries(here.path()))
    listed.insert(entry.files.begin(), entry.files.end());
  EXPECT_EQ(listed, ours);
  EXPECT_EQ(remove_leftovers(here.path(), true), 0U);
  fs::last_write_time(partial, fs::last_write_time(partial) - std::chrono::hours(25));
  EXPECT_EQ(remove_leftovers(here.path(), true), 5U);
}

}  // namespace
}  // namespace reelmark::test
