#include "helpers/files.hpp"
#include "video/view.hpp"

namespace reelmark::test {
namespace {

View with_keys(View view, std::string_view toml) {
  view.apply(parse_toml(toml, "job.toml", {}));
  return view;
}

TEST(ViewKeys, ACropAloneKeepsItsShareOfTheFrame) {
  EXPECT_EQ(with_keys({}, "crop = 64").short_side, 73);    // 64 * 256 / 224
  EXPECT_EQ(with_keys({}, "crop = 384").short_side, 438);  // As in timm and V-JEPA 2.
  EXPECT_EQ(with_keys({}, "crop = 224"), View());
  EXPECT_EQ(with_keys({}, "preset = 'videomae'\ncrop = [48, 64]").short_side, 64);
  EXPECT_EQ(with_keys({}, "preset = 'molo'\ncrop = [112, 56]").resize, (Size{128, 64}));
  EXPECT_EQ(with_keys({}, "crop = 64\nresize = 256").short_side, 256);
}

TEST(ViewKeys, APresetKeepsTheModelsColoursUnlessItsProtocolFixesThem) {
  const View own{.bgr = true, .mean = {0.1, 0.2, 0.3}, .deviation = {0.4, 0.5, 0.6}};
  for (const std::string preset : {"severe", "videomae", "videomae_ssv2", "image", "trx", "molo"}) {
    const View view = with_keys(own, "preset = " + to_text(preset));
    EXPECT_EQ(std::tie(view.bgr, view.mean, view.deviation), std::tie(own.bgr, own.mean, own.deviation))
        << preset;
  }
  EXPECT_DOUBLE_EQ(with_keys(own, "preset = 'charades'").mean[0], 0.45);
  EXPECT_DOUBLE_EQ(with_keys(own, "preset = 'trokens'").mean[0], 0.48145466);
}

}  // namespace
}  // namespace reelmark::test
