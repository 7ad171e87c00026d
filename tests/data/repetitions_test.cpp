#include "data/repetitions.hpp"
#include "data/formats/builtin.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

TEST(Repetitions, ThePublishersFilesAreRead) {
  const fs::path folder = published_annotations() / "ucfrep";
  if (!fs::exists(folder)) GTEST_SKIP() << "needs UCFRep's annotations";
  const Scratch here;
  const Dataset dataset = ucfrep_format().read(here.toml(fmt::format("annotations = '{}'", folder.string())));
  ASSERT_EQ(dataset.videos.size(), 4);
  EXPECT_EQ(dataset.videos[0].id, "v_BabyCrawling_g01_c01");
  const Repetitions& first = dataset.annotations_as<RepetitionAnnotations>().videos[0];
  EXPECT_EQ(first.bounds, (std::vector{0, 28, 63, 104, 154}));
  EXPECT_EQ(first.after.size(), 155);
  EXPECT_NEAR(first.after[0], 28, 1);
  const fs::path cut = here.write(
      "cut.mat", read_bytes(dataset.annotations_as<RepetitionAnnotations>().files[0]).substr(0, 300));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read_repetitions(cut); }), {"cut.mat"}));
}

}  // namespace
}  // namespace reelmark::test
