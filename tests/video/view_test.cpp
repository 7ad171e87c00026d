#include <set>

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/clips.hpp"
#include "video/sampling.hpp"

namespace reelmark::test {
namespace {

using FrameIndices = std::vector<std::size_t>;

View view_of(std::string_view toml) {
  const Setting settings = parse_toml(toml, "job.toml", {});
  View view;
  view.apply(settings);
  view.validate(settings);
  return view;
}

TEST(Sampling, SpreadsFromEndToEnd) {
  EXPECT_EQ(sample_frames(view_of("frames = 8"), {100, 25}), (FrameIndices{0, 14, 28, 42, 56, 70, 84, 99}));
  EXPECT_EQ(sample_frames(view_of("frames = 4"), {2, 25}), (FrameIndices{0, 0, 0, 1}));
  EXPECT_EQ(sample_frames(view_of("frames = 1"), {9, 25}), (FrameIndices{4}));
  EXPECT_EQ(sample_frames(view_of("frames = 3\nclips = 2"), {11, 25}), (FrameIndices{0, 4, 8, 2, 6, 10}));
}

TEST(Sampling, FollowsVideoMaesReaders) {
  // 30 frames at a stride of 4 leave 8, so three clips of 3 start at 0, 2 and 5 of those.
  EXPECT_EQ(sample_frames(view_of("preset = 'videomae'\nframes = 3\nclips = 3"), {30, 25}),
            (FrameIndices{0, 4, 8, 8, 12, 16, 20, 24, 28}));
  EXPECT_EQ(sample_frames(view_of("preset = 'videomae'\nframes = 4\nclips = 1"), {6, 25}),
            (FrameIndices{0, 4, 4, 4}));
  // Segments of 2.5 frames, at their starts and then their middles.
  EXPECT_EQ(sample_frames(view_of("preset = 'videomae_ssv2'\nframes = 4"), {10, 12}),
            (FrameIndices{0, 2, 5, 7, 1, 3, 6, 8}));
}

TEST(Sampling, FollowsSeveresReader) {
  // One second at 25 fps leaves 16 frames, 1.5625 apart; the second clip starts at the 13th.
  EXPECT_EQ(sample_frames(view_of("preset = 'severe'\nframes = 4\nclips = 2"), {25, 25}),
            (FrameIndices{0, 1, 3, 4, 18, 20, 21, 23}));
  // Slow video repeats frames, and short video loops.
  EXPECT_EQ(sample_frames(view_of("preset = 'severe'\nframes = 6\nclips = 1"), {3, 12}),
            (FrameIndices{0, 0, 1, 2, 0, 0}));
  EXPECT_EQ(sample_frames(View::severe(), {1, 30}), FrameIndices(320, 0));
}

TEST(Sampling, FollowsSlowFastsCharadesReader) {
  // A span of 17 leaves 13 frames, and Python rounds the middle start of 6.5 to 6.
  const View view = view_of("preset = 'charades'\nframes = 3\nclips = 3");
  EXPECT_EQ(sample_frames(view, {30, 24}), (FrameIndices{0, 8, 16, 6, 14, 22, 13, 21, 29}));
  EXPECT_EQ(sample_frames(view, {60, 48}), (FrameIndices{0, 16, 32, 12, 28, 44, 26, 42, 58}));
  EXPECT_EQ(sample_frames(view, {10, 24}), (FrameIndices{0, 8, 9, 0, 8, 9, 0, 8, 9}));
  EXPECT_EQ(crop_windows(view, {112, 149})[1].left, 19);
  EXPECT_EQ(view_of("preset = 'charades'\nfps = 3").stride_fps, 0);
  EXPECT_FALSE(View::videomae().to_json().contains("starts"));
  EXPECT_TRUE(mentions(message_of<InputError>([] { view_of("fps = 3\nstride_fps = 24"); }),
                       {"stride_fps", "stride"}));
}

std::set<FrameIndices> training_clips(std::string_view toml, std::size_t count, double fps) {
  std::set<FrameIndices> clips;
  for (int i = 0; i < 500; ++i)
    clips.insert(training_frames(view_of(toml), {count, fps}, RandomStream(0, "test", i)));
  return clips;
}

TEST(Sampling, TrainingClipsComeFromEveryPlaceThatTheRecipeAllows) {
  using Clips = std::set<FrameIndices>;
  EXPECT_EQ(training_clips("preset = 'severe'\nframes = 3", 9, 32), (Clips{{0, 2, 4}, {1, 3, 5}, {2, 4, 6}}));
  EXPECT_EQ(training_clips("preset = 'severe'\nframes = 6", 3, 12), (Clips{{0, 0, 1, 2, 0, 0}}));
  EXPECT_EQ(training_clips("preset = 'videomae'\nframes = 4", 18, 25),
            (Clips{{0, 5, 10, 15}, {1, 6, 11, 16}}));
  EXPECT_EQ(training_clips("preset = 'videomae'\nframes = 4", 13, 25), (Clips{{0, 6, 12, 12}}));
  EXPECT_EQ(training_clips("preset = 'videomae_ssv2'\nframes = 2", 4, 12),
            (Clips{{0, 2}, {0, 3}, {1, 2}, {1, 3}}));
  EXPECT_EQ(training_clips("preset = 'charades'\nframes = 3", 18, 24), (Clips{{0, 8, 16}, {1, 9, 17}}));
  EXPECT_EQ(training_clips("preset = 'charades'\nframes = 3", 16, 24), (Clips{{0, 7, 15}, {0, 8, 15}}));
  for (const std::string preset : {"severe", "videomae", "videomae_ssv2", "charades"})
    EXPECT_EQ(training_clips("frames = 2\npreset = " + to_text(preset), 1, 30), (Clips{{0, 0}})) << preset;
}

// The expected frames below are from NumPy's and PyTorch's linspace.
TEST(Sampling, SpacesAsNumPyDoes) {
  EXPECT_EQ(evenly_spaced(100, 8), (FrameIndices{0, 14, 28, 42, 56, 70, 84, 99}));
  EXPECT_EQ(evenly_spaced(31, 23)[11], 14);  // Whole numbers would give 15.
  EXPECT_EQ(evenly_spaced(9, 1), FrameIndices{0});
  EXPECT_EQ(evenly_spaced(1, 3), FrameIndices(3, 0));
}

TEST(Sampling, FollowsTrx) {
  const View view = view_of("preset = 'trx'");
  EXPECT_EQ(sample_frames(view, {100, 25}), (FrameIndices{1, 14, 28, 42, 56, 70, 84, 98}));
  EXPECT_EQ(sample_frames(view, {11, 25}), (FrameIndices{1, 2, 3, 4, 5, 6, 7, 9}));
  EXPECT_EQ(sample_frames(view, {10, 25}), (FrameIndices{0, 1, 2, 3, 5, 6, 7, 9}));
  EXPECT_EQ(sample_frames(view, {5, 25}), (FrameIndices{0, 0, 1, 1, 2, 2, 3, 4}));
}

TEST(Sampling, FollowsMolo) {
  // 47 frames make segments of 5, and the last 7 are never seen.
  EXPECT_EQ(sample_frames(view_of("preset = 'molo'"), {47, 12}),
            (FrameIndices{2, 7, 12, 17, 22, 27, 32, 37}));
  EXPECT_EQ(sample_frames(view_of("preset = 'molo'\nframes = 2\nclips = 2"), {17, 12}),
            (FrameIndices{2, 10, 6, 14}));
  EXPECT_EQ(sample_frames(view_of("preset = 'molo'"), {5, 12}), (FrameIndices{0, 0, 1, 1, 2, 2, 3, 4}));
  const View kinetics = view_of("preset = 'molo_kinetics'");
  EXPECT_EQ(sample_frames(kinetics, {300, 30}), (FrameIndices{2, 39, 77, 114, 151, 188, 226, 263}));
  EXPECT_EQ(sample_frames(kinetics, {63, 30}), (FrameIndices{4, 7, 10, 13, 16, 19, 22, 25}));
  EXPECT_EQ(sample_frames(kinetics, {30, 30}), (FrameIndices{3, 1, 0, 0, 0, 0, 0, 0}));
}

TEST(Sampling, FollowsTrokens) {
  EXPECT_EQ((FrameIndices{tracking_step(4), tracking_step(12), tracking_step(25), tracking_step(29.97),
                          tracking_step(35)}),
            (FrameIndices{1, 1, 2, 3, 4}));
  const View view = view_of("preset = 'trokens'");
  EXPECT_EQ(sample_frames(view, {300, 29.97}), (FrameIndices{0, 42, 84, 126, 169, 211, 253, 299}));
  EXPECT_EQ(sample_frames(view, {164, 25}), (FrameIndices{0, 22, 46, 68, 92, 114, 138, 163}));
  EXPECT_EQ(sample_frames(view, {10, 30}), (FrameIndices{0, 0, 0, 3, 3, 6, 6, 9}));
  EXPECT_EQ(sample_frames(view, {2, 30}), FrameIndices(8, 0));
}

TEST(View, FewShotPresetsPrepareFramesAsPublished) {
  EXPECT_EQ(view_of("preset = 'trx'"),
            view_of("spread = 'trx'\nfilter = 'bilinear'\ncrop_rounding = 'even'"));
  EXPECT_EQ(view_of("preset = 'molo'"), view_of("spread = 'molo'\nresize = [256, 256]\nfilter = 'bilinear'\n"
                                                "antialias = false"));
  View own{.bgr = true, .mean = {0.1, 0.2, 0.3}};
  own.apply(parse_toml("preset = 'trx'", "job.toml", {}));
  EXPECT_EQ(own, view_of("preset = 'trx'\nchannels = 'bgr'\nmean = [0.1, 0.2, 0.3]"));
  EXPECT_EQ(
      view_of("preset = 'trokens'"),
      view_of("spread = 'trokens'\nresize = [224, 224]\nfilter = 'bilinear'\n"
              "mean = [0.48145466, 0.4578275, 0.40821073]\nstd = [0.26862954, 0.26130258, 0.27577711]"));
  for (const std::string spread : {"endpoints", "segments", "trx", "molo", "molo_kinetics", "trokens"}) {
    EXPECT_EQ(view_of(fmt::format("spread = '{}'", spread)).to_json()["spread"], spread);
  }
}

TEST(Crops, AreCentredOrSpreadAlongTheLongSide) {
  const auto corners = [](const View& view, Size source) {
    std::vector<std::pair<int, int>> found;
    for (const Window& window : crop_windows(view, resized_size(view, source)))
      found.emplace_back(window.top, window.left);
    return found;
  };
  using Corners = std::vector<std::pair<int, int>>;
  EXPECT_EQ(resized_size(View::severe(), {240, 320}), (Size{128, 170}));
  EXPECT_EQ(corners(View::severe(), {128, 171}), (Corners{{8, 30}}));  // 29.5 rounds to even.
  EXPECT_EQ(corners(View::severe(), {128, 169}), (Corners{{8, 28}}));
  EXPECT_EQ(corners(View::videomae(), {224, 299}), (Corners{{0, 0}, {0, 37}, {0, 75}}));
  EXPECT_EQ(corners(View::videomae(), {598, 448}), (Corners{{0, 0}, {37, 0}, {75, 0}}));
  EXPECT_EQ(corners(view_of("resize = [10, 20]\ncrop = [4, 6]"), {99, 7}), (Corners{{3, 7}}));
}

TEST(Clips, KnowWhichInputsAreAlike) {
  const auto originals = [](std::string_view toml) {
    const View view = view_of(fmt::format("clips = 2\ncrops = 3\nstride = 1\ncrop = 8\n{}", toml));
    const Clips clips = decode_views({.path = fixture("frames")}, {&view, 1}).views[0];
    std::vector<int> found;
    for (int input = 0; input < view.inputs(); ++input) found.push_back(clips.original_of(input));
    return found;
  };
  // The video has 12 frames.
  EXPECT_EQ(originals("frames = 4\nresize = [8, 16]"), (std::vector{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(originals("frames = 16\nresize = [8, 16]"), (std::vector{0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(originals("frames = 4\nresize = [8, 8]"), (std::vector{0, 0, 0, 3, 3, 3}));
}

TEST(View, RefusesKeysThatDoNotFit) {
  const auto message = [](std::string_view toml) { return message_of<InputError>([&] { view_of(toml); }); };
  EXPECT_TRUE(mentions(message("stride = 2\nfps = 8"), {"only one of"}));
  EXPECT_TRUE(mentions(message("resize = 64"), {"crop (224 x 224) is larger than resize (64)"}));
  EXPECT_TRUE(mentions(message("mean = [123, 116, 103]"), {"job.toml:1: mean", "0 to 1"}));
  EXPECT_TRUE(mentions(message("frames = 4000\nclips = 1000"), {"4 GiB"}));
}

int largest_difference(Filter filter, Size size, const std::string& reference) {
  const std::unique_ptr<FrameReader> reader = open_video({.path = fixture("frames")});
  reader->advance();
  const ImageView image = reader->rgb();
  std::vector<std::uint8_t> ours(size.bytes());
  Resizer(image.size, size, {.size = size}, filter, reference == "pillow").apply(image, ours.data());
  const std::string theirs = read_bytes(
      fixture(fmt::format("resized/{}-{}x{}-{}.rgb", filter == Filter::bilinear ? "bilinear" : "bicubic",
                          size.height, size.width, reference)));
  int largest = 0;
  for (std::size_t i = 0; i < ours.size(); ++i)
    largest = std::max(largest, std::abs(ours[i] - static_cast<std::uint8_t>(theirs.at(i))));
  return largest;
}

TEST(Resize, EqualsPillowAndFollowsOpenCv) {
  for (const Size size : {Size{11, 16}, Size{37, 20}, Size{45, 64}}) {
    EXPECT_EQ(largest_difference(Filter::bilinear, size, "pillow"), 0);
    EXPECT_EQ(largest_difference(Filter::bicubic, size, "pillow"), 0);
    EXPECT_LE(largest_difference(Filter::bilinear, size, "opencv"), 1);
    EXPECT_LE(largest_difference(Filter::bicubic, size, "opencv"), 1);
  }
}

}  // namespace
}  // namespace reelmark::test
