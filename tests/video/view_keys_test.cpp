#include <set>

#include "core/option_values.hpp"
#include "helpers/files.hpp"
#include "reelmark/video/view.hpp"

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
  const View own{.bgr = true, .mean = {0.1, 0.2, 0.3}, .std = {0.4, 0.5, 0.6}};
  for (const std::string preset : {"severe", "videomae", "videomae_ssv2", "image", "trx", "molo"}) {
    const View view = with_keys(own, "preset = " + to_text(preset));
    EXPECT_EQ(std::tie(view.bgr, view.mean, view.std), std::tie(own.bgr, own.mean, own.std)) << preset;
  }
  EXPECT_DOUBLE_EQ(with_keys(own, "preset = 'charades'").mean[0], 0.45);
  EXPECT_DOUBLE_EQ(with_keys(own, "preset = 'trokens'").mean[0], 0.48145466);
}

TEST(ViewKeys, EachValueOfEachGivesAnotherCacheKey) {
  // This view has a stride, which `starts` and `stride_fps` need.
  const auto key_of = [](const std::string& line) {
    return to_text(with_keys(View::videomae(), line).to_json());
  };
  for (const OptionInfo& option : View::schema()) {
    const Names keys = keys_for_each_value(option, key_of);
    EXPECT_GE(keys.size(), 2U) << option.key;
    EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size()) << option.key;
  }
}

TEST(ViewKeys, TheSchemaHasEveryKeyOfACacheKey) {
  for (const View& view : {View(), View::severe(), View::charades()}) {
    const Json key = view.to_json();
    for (const auto& entry : key.items()) EXPECT_EQ(std::ranges::count(View::keys(), entry.key()), 1);
  }
}

}  // namespace
}  // namespace reelmark::test
