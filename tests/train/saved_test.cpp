
#include "train/saved.hpp"

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

TEST(Ranks, TheFirstReleasesHistoriesAreWrittenBackByteForByte) {
  for (const char* name : {"state.safetensors", "weights.safetensors"}) {
    const TrainedWeights saved =
        load_checked(fixture("formats/1/cache/trained/e0b794d66d7459fd32605c07cea34300") / name).value();
    EXPECT_EQ(saved.history.steps, 2);
    EXPECT_EQ(saved.history.losses, std::vector{2.1372339725494385});
    EXPECT_EQ(to_text(saved.history), saved.values.texts.at("history"));
  }
}

TEST(Ranks, AHistoryKeepsEveryKeyOfASavedState) {
  const std::string text =
      R"({"steps":9,"epoch":1,"losses":[2.0,1.5,0.25],)"
      R"("validation":[{"epoch":1,"score":0.5},{"epoch":2,"score":null}],"best_for":"abc",)"
      R"("skipped_steps":2,"last_overflow":4,"loss_scale":16384.0,"is_validating":true})";
  const TrainHistory history = Json::parse(text);
  EXPECT_EQ(history.validation.at(0).score, 0.5);
  EXPECT_TRUE(std::isnan(history.validation.at(1).score));
  EXPECT_EQ(history.best_for, "abc");
  EXPECT_EQ(history.skipped_steps, 2);
  EXPECT_EQ(history.last_overflow, 4);
  EXPECT_EQ(history.loss_scale, 16384);
  EXPECT_TRUE(history.is_validating);
  EXPECT_EQ(to_text(history), text);
}

}  // namespace
}  // namespace reelmark::test
