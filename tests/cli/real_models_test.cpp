// Released checkpoints from the hub, on real videos. Each test is skipped if either is missing.
#include "cli/real_vjepa.hpp"

namespace reelmark::test {
namespace {

TEST_F(RealVjepa, ClassifiesAClipAsTransformersDoes) {
  expect_transformers_probabilities(outcomes(run()["results"][0]));
}

using RealDinov2 = Program;

TEST_F(RealDinov2, GivesTheReadmesTable) {
  const fs::path clips = real_videos() / "actions/clips.csv";
  if (!fs::exists(clips)) GTEST_SKIP() << "needs " << clips;
  if (const auto cause = why_hub_lacks(here, "facebook/dinov2-small")) GTEST_SKIP() << *cause;
  const Finished finished =
      shell(here, fmt::format("CLIPS={} ", shell_word(clips)) +
                      command(fmt::format("run {} --out runs/job --model dino=hf:facebook/dinov2-small",
                                          shell_word(source_folder() / "jobs/my-videos.toml"))));
  ASSERT_EQ(finished.code, 0) << finished.log;
  const std::string readme = read_text(source_folder() / "README.md");
  const Json rows = results()["results"];
  // Another processor's rounding may change one of the probe's 50 videos, or a few of 50,000 queries.
  const std::vector<std::pair<std::string, double>> figures = {
      {"72.0", 2.01}, {"53.03", 0.05}, {"72.29", 0.05}};
  ASSERT_EQ(rows.size(), figures.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& [figure, tolerance] = figures[i];
    EXPECT_TRUE(mentions(readme, {"  " + figure + " "}));
    EXPECT_NEAR(100 * rows[i]["metrics"]["accuracy"]["value"].get<double>(), std::stod(figure), tolerance);
  }
}

}  // namespace
}  // namespace reelmark::test
