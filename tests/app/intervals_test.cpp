#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

TEST_F(OnStripes, OutcomesSayWhichVideosShareAGroup) {
  std::string list = "path,label,split\n";
  for (const std::string label : {"east", "west"}) {
    for (int clip = 0; clip < 4; ++clip) {
      const std::string name = fmt::format("v_{}_g0{}_c0{}.mp4", label, 1 + clip / 2, 1 + clip % 2);
      fs::rename(here / label / fmt::format("00{}.mp4", clip), here / name);
      list += fmt::format("{},{},{}\n", name, label, clip < 2 ? "train" : "test");
    }
  }
  here.write("clips.csv", list);
  write_job(
      "[evaluations.near]\ntask = 'knn'\n[evaluations.few]\ntask = 'few_shot'\nsplit = 'all'\nways = "
      "2\nshots = 1\nepisodes = 10\n");
  const Json rows = run()["results"];
  ASSERT_EQ(rows.size(), 2);
  for (const Json& row : rows) {
    if (row["task"] == "knn") {
      EXPECT_EQ(outcomes(row)["groups"], Json({0, 0, 1, 1}));
    } else {
      EXPECT_EQ(outcomes(row)["pool"]["groups"], Json({0, 0, 1, 1, 2, 2, 3, 3}));
    }
  }
}

}  // namespace
}  // namespace reelmark::test
