#include "train/augment/augmentation.hpp"

#include <set>

#include "helpers/files.hpp"
#include "helpers/tensors.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/clips.hpp"
#include "tasks/finetune/finetuning.hpp"
#include "train/augment/draws.hpp"
#include "train/augment/operations.hpp"
#include "video/writer.hpp"

namespace reelmark::test {
namespace {

RandomStream stream(int index = 0) { return {0, "test", static_cast<std::uint64_t>(index)}; }

TEST(Augment, OperationsMatchPillowAndTorchvision) {
  const nn::NamedTensors expected = nn::read_safetensors(fixture("augment.safetensors"));
  const at::Tensor frames = expected.at("frames").to(at::kFloat);
  const auto expect = [&](const std::string& name, const at::Tensor& ours, double most, double mean) {
    const at::Tensor error = (ours - expected.at(name)).abs();
    EXPECT_LE(error.max().item<double>(), most) << name;
    EXPECT_LE(error.mean().item<double>(), mean) << name;
  };
  int kind = 0;
  for (const char* name : {"equalise", "invert", "posterise", "solarise", "solarise_add"})
    expect(name, changed(frames, {.kind = static_cast<ColourChange::Kind>(kind++), .strength = 0.7}), 0, 0);
  for (const char* name : {"colour", "contrast", "brightness", "sharpness"})
    expect(name, changed(frames, {.kind = static_cast<ColourChange::Kind>(kind++), .strength = 0.7}), 1,
           0.02);
  expect("autocontrast", autocontrasted(frames), 1, 0.02);
  // Pillow truncates, and its cubic is a little sharper.
  expect("rotate", warped(frames, rotation({20, 28}, 21)), 3, 0.7);
  expect("shear", warped(frames, {1, 0.21, 0, 0, 1, 0}), 3, 0.7);
  expect("translate", warped(frames, {1, 0, 0, 0, 1, -6.3}), 3, 0.7);
  expect("jitter_brightness", jittered(frames, Jitter::brightness, 1.3), 0.01, 0.01);
  expect("jitter_contrast", jittered(frames, Jitter::contrast, 1.3), 0.01, 0.01);
  expect("jitter_saturation", jittered(frames, Jitter::saturation, 1.3), 0.01, 0.01);
  expect("jitter_hue", jittered(frames, Jitter::hue, -0.15), 0.01, 0.01);
}

TEST(Augment, DrawsHaveTheirDistributionsMoments) {
  RandomStream random = stream();
  const auto expect_moments = [](const std::function<double()>& draw, double mean, double variance) {
    std::vector<double> values(40'000);
    std::ranges::generate(values, draw);
    EXPECT_NEAR(at::tensor(values).mean().item<double>(), mean, 0.02 * std::sqrt(variance));
    EXPECT_NEAR(at::tensor(values).var().item<double>(), variance, 0.03 * variance);
  };
  expect_moments([&] { return standard_normal(random); }, 0, 1);
  for (const double alpha : {1e-9, 0.8, 1.0, 4.0})
    expect_moments([&] { return symmetric_beta(random, alpha); }, 0.5, 1 / (8 * alpha + 4));
  // Every shape of these areas fits, so the area is uniform.
  const Shapes shapes = {.min_area = 0.1, .max_area = 0.5, .max_aspect = 2};
  expect_moments(
      [&] {
        return static_cast<double>(
                   random_shape(random, {1000, 1000}, shapes).value_or(Window{}).size.bytes()) /
               3e6;
      },
      0.3, 0.16 / 12);
  const Window central = random_area(random, {3, 1000}, 0.08);
  EXPECT_EQ(central.left, 498);
  EXPECT_EQ(central.size, (Size{3, 4}));
}

const View small_clip = {.frames = 4, .short_side = 20, .crop = {16, 16}, .filter = Filter::bilinear};

TEST(Augment, WithNothingOnAClipIsTheTestsInput) {
  const VideoSource source = {.path = fixture("frames")};
  View view = small_clip;
  view.bgr = true;
  const at::Tensor pixels = at::empty({4, 16, 16, 3}, at::kByte);
  decode_views(source, {&view, 1}).views[0].copy_input(0, pixels.data_ptr<std::uint8_t>());
  const at::Tensor clip =
      augmented(read_clip(source, 12, sample_frames(view, {12, 30}), view, {}), view, {}, stream());
  const at::Tensor restored =
      255 * (clip * at::tensor({0.229, 0.224, 0.225}) + at::tensor({0.485, 0.456, 0.406}));
  EXPECT_LE((restored.flip(3) - pixels).abs().max().item<double>(), 1.01);
}

TEST(Augment, FramesAreReadInTheClipsOrderAndLargeOnesShrink) {
  const Scratch here;
  write_video(here / "large.mp4", {600, 800}, 4, 25,
              [](int frame, int, int) { return std::array<double, 3>{16 + 219 * frame / 4.0, 128, 128}; });
  const at::Tensor bytes =
      read_clip({.path = here / "large.mp4"}, 4, std::vector<std::size_t>{3, 1, 1, 2}, small_clip, {});
  EXPECT_EQ(bytes.sizes(), (at::IntArrayRef{4, 480, 640, 3}));
  EXPECT_LT(relative_error(exact(bytes).mean({1, 2, 3}), at::tensor({3, 1, 1, 2}) * 255 / 4.0), 0.02);
}

TEST(Augment, NoCropOfAReducedCopyIsEnlarged) {
  for (const auto& [source, least_area] :
       {std::pair{Size{1080, 1920}, 0.08}, {{1920, 1080}, 0.3}, {{720, 2880}, 0.9}}) {
    const Augmentation augmentation{.crop = Augmentation::Crop::resized, .min_area = least_area};
    const Size size = copy_size(source, least_size(View::severe(), augmentation)).value();
    RandomStream random = stream();
    int narrowest = INT_MAX;
    for (int i = 0; i < 200'000; ++i) {
      const Size window = random_area(random, size, least_area).size;
      narrowest = std::min({narrowest, window.height, window.width});
    }
    EXPECT_GE(narrowest, 112);
    EXPECT_LE(narrowest, 116);  // Nor is the copy larger than it has to be.
  }
}

TEST(Augment, AClipsFramesChangeAlikeAndOnlyTheStreamDecidesHow) {
  const at::Tensor still = at::randint(256, {1, 30, 40, 3}, at::kByte).repeat({4, 1, 1, 1});
  for (Augmentation recipe :
       {shipped_recipe("severe").recipe.augment, shipped_recipe("videomae_k400").recipe.augment,
        shipped_recipe("severe_charades").recipe.augment}) {
    std::set<double> sums;
    for (int i = 0; i < 60; ++i) {
      const at::Tensor clip = augmented(still, small_clip, recipe, stream(i));
      ASSERT_EQ(clip.sizes(), (at::IntArrayRef{4, 16, 16, 3}));
      EXPECT_TRUE(clip.equal(augmented(still, small_clip, recipe, stream(i))));
      sums.insert(clip.sum().item<double>());
    }
    EXPECT_GT(sums.size(), 55);
    recipe.erase = 0;
    for (int i = 0; i < 60; ++i) {
      EXPECT_LT(augmented(still, small_clip, recipe, stream(i)).std(0).max().item<double>(), 1e-4);
      EXPECT_TRUE(augmented(still.slice(1, 0, 1).slice(2, 0, 2), small_clip, recipe, stream(i))
                      .isfinite()
                      .all()
                      .item<bool>());
    }
  }
}

TEST(Augment, FlipsHalfOfTheClipsAndErasesItsShare) {
  const at::Tensor ramp = at::arange(20, at::kByte).view({20, 1}).expand({4, 20, 20, 3});
  const at::Tensor plain = augmented(ramp, small_clip, {}, stream());
  int flipped = 0;
  int erased = 0;
  for (int i = 0; i < 400; ++i) {
    flipped += augmented(ramp, small_clip, {.flip = true}, stream(i)).equal(plain.flip(2)) ? 1 : 0;
    const auto share =
        exact(augmented(ramp, small_clip, {.erase = 0.25}, stream(i)) != plain).mean().item<double>();
    EXPECT_LT(share, 0.4);
    erased += share > 0 ? 1 : 0;
  }
  EXPECT_NEAR(flipped, 200, 30);
  EXPECT_NEAR(erased, 100, 26);
}

TEST(Augment, MixedTargetsAreTheSharesOfThePixels) {
  const at::Tensor classes = at::arange(3, at::kFloat);
  const LabelledClips batch = {.clips = classes.view({3, 1, 1, 1, 1}).repeat({1, 2, 9, 14, 3}),
                               .targets = at::eye(3)};
  EXPECT_TRUE(mixed(batch, {}, stream()).clips.equal(batch.clips));
  int cuts = 0;
  for (int i = 0; i < 200; ++i) {
    const auto [clips, targets] = mixed(batch, shipped_recipe("videomae_k400").recipe.augment, stream(i));
    EXPECT_LT(relative_error(clips.mean({1, 2, 3, 4}), targets.mv(classes)), 1e-5);
    EXPECT_LT(relative_error(targets.sum(1), at::ones(3)), 1e-6);
    cuts += clips.equal(clips.round()) ? 1 : 0;
  }
  EXPECT_NEAR(cuts, 100, 22);
}

// The settings of an evaluation whose `augment` table is this TOML.
Json read_augment(Augmentation& recipe, const std::string& table, const Names& settable = {}) {
  const Options options(parse_toml("augment = {" + table + "}", "job.toml", {}));
  options.nested("augment", [&](const Options& inner) { recipe.read(inner, settable); });
  return options.settings().at("augment");
}

TEST(Augment, KeysOverrideTheRecipeAndWrongOnesAreNamed) {
  Augmentation recipe = shipped_recipe("severe").recipe.augment;
  // Cache keys hash this text, so it may never change.
  const std::string expected =
      R"({"crop":"rescaled","scales":[1.0,2.0],"flip":false,"rand_augment":0,"least_area":0.08,)"
      R"("colour_jitter":0.4,"magnitude":7.0,"erase":0.0,"mixup":0.0,"cutmix":0.0})";
  EXPECT_EQ(to_text(read_augment(recipe, "flip = false, scales = [1, 2], crop = 'rescaled'")), expected);
  EXPECT_EQ(recipe.crop, Augmentation::Crop::rescaled);
  EXPECT_EQ(to_text(recipe.to_json()), expected);
  for (const std::string wrong :
       {"scales = [2, 1]", "scales = 2", "mixup = -1", "flips = true", "crop = 112"}) {
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read_augment(recipe, wrong); }),
                         {"job.toml:1", wrong.substr(0, wrong.find(' '))}));
  }
}

TEST(Augment, ATaskMayAllowOnlySomeKeys) {
  Augmentation recipe = shipped_recipe("severe_charades").recipe.augment;
  EXPECT_EQ(to_text(read_augment(recipe, "flip = false", {"flip"})),
            to_text(Augmentation{.crop = Augmentation::Crop::rescaled}.to_json()));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read_augment(recipe, "mixup = 1", {"flip"}); }),
                       {"augment.mixup", "unknown key"}));
}

TEST(Augment, EachOptionChangesItsOwnSettingAlone) {
  const Schema schema = Options::describe([](const Options& options) { Augmentation().read(options); });
  EXPECT_EQ(schema.size(), Augmentation().to_json().size());
  for (const OptionInfo& option : schema) {
    Json value = Json::array({1, 2});
    if (option.range) value = static_cast<int>(option.range->max);
    if (option.fallback.is_boolean()) value = option.fallback == false;
    if (!option.choices.empty()) value = option.choices.back();
    Json expected = Augmentation().to_json();
    EXPECT_NE(std::exchange(expected.at(option.key), value), value) << option.key;
    Augmentation recipe;
    EXPECT_EQ(read_augment(recipe, option.key + " = " + to_text(value)), expected);
    EXPECT_EQ(recipe.to_json(), expected);
  }
}

}  // namespace
}  // namespace reelmark::test
