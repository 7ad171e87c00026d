#include "tasks/tracks/tracker_pass.hpp"

#include <ATen/ATen.h>

#include "helpers/files.hpp"
#include "video/writer.hpp"

namespace reelmark::test {
namespace {

TEST(Tracks, AreLinearBetweenPointsAndHeldBeyondThem) {
  const std::vector<Track> paths = {
      {{.frame = 2, .box = box_at({.x = 0.2, .y = 0.5})}},
      {{.frame = 4, .box = {.left = 0.1, .top = 0.2, .right = 0.3, .bottom = 0.4}},
       {.frame = 8, .box = {.left = 0.5, .top = 0.2, .right = 0.9, .bottom = 0.8}, .visible = false}}};
  const Track path = tracks_in(stored_tracks(paths)).at(1);
  EXPECT_EQ(point_at(path, 0).box, paths[1][0].box);
  EXPECT_EQ(point_at(path, 5).box, (Box{.left = 0.2, .top = 0.2, .right = 0.45, .bottom = 0.5}));
  EXPECT_EQ(point_at(path, 99).box, paths[1][1].box);
  EXPECT_TRUE(point_at(path, 5).visible);
  EXPECT_FALSE(point_at(path, 7).visible);
}

// A 20 x 20 map of a smooth random pattern that fills `box`, on a ground of another.
at::Tensor map_with(const std::optional<Box>& box) {
  at::manual_seed(0);
  const at::Tensor centres = (at::arange(20, at::kFloat) + 0.5) / 20;
  const auto pattern = [](const at::Tensor& x, const at::Tensor& y) {
    return at::sin(x * 3 * at::randn({64}) + y * 3 * at::randn({64}) + 6.3 * at::rand({64}));
  };
  at::Tensor ground = pattern(2 * centres.view({1, -1, 1}), 2 * centres.view({-1, 1, 1}));
  if (!box) return ground;
  const at::Tensor x = (centres.view({1, -1, 1}) - box->left) / (box->right - box->left);
  const at::Tensor y = (centres.view({-1, 1, 1}) - box->top) / (box->bottom - box->top);
  return at::where((x > 0) & (x < 1) & (y > 0) & (y < 1), pattern(x, y), ground);
}

// The frames stand for their maps.
std::vector<Track> followed(const std::vector<TrackPoint>& targets,
                            const std::vector<std::optional<Box>>& boxes) {
  const auto pass = feature_pass(targets, [](const at::Tensor& maps) { return maps; }, View(), 0.5);
  for (int frame = 0; frame < std::ssize(boxes); ++frame) pass->see(frame, map_with(boxes[frame]));
  return pass->finish();
}

Box square(double x, double y, double side) {
  return {.left = x, .top = y, .right = x + side, .bottom = y + side};
}

TEST(FeaturePass, FindsPlacesBetweenCellsAndStaysOnWhatIsStill) {
  const Box still = box_at({.x = 0.83, .y = 0.11});
  const std::vector<Track> paths = followed({{.box = box_at({.x = 0.31, .y = 0.52})}, {.box = still}},
                                            {square(0.1, 0.3, 0.4), square(0.168, 0.337, 0.4)});
  EXPECT_NEAR(paths[0][1].box.left, 0.378, 0.005);  // A tenth of a cell.
  EXPECT_NEAR(paths[0][1].box.top, 0.557, 0.005);
  EXPECT_NEAR(paths[1][1].box.left, still.left, 0.002);
  EXPECT_NEAR(paths[1][1].box.top, still.top, 0.002);
}

TEST(FeaturePass, FollowsABoxThatGrows) {
  std::vector<std::optional<Box>> boxes;
  for (int frame = 0; frame <= 20; ++frame)
    boxes.emplace_back(square(0.1 + 0.01 * frame, 0.2, 0.3 + 0.01 * frame));
  const Box last = followed({{.box = *boxes[0]}}, boxes)[0].back().box;
  EXPECT_NEAR(last.left, 0.3, 0.03);
  EXPECT_NEAR(last.right, 0.8, 0.03);
}

TEST(FeaturePass, LosesSightAndFindsAgainElsewhere) {
  const Box first = square(0.05, 0.05, 0.3);
  const Track path = followed({{.frame = 1, .box = first}}, {{}, first, {}, square(0.6, 0.65, 0.3)})[0];
  ASSERT_EQ(path.size(), 3);
  EXPECT_FALSE(path[1].visible);
  EXPECT_NEAR(path[1].box.left, first.left, 1e-9);
  EXPECT_TRUE(path[2].visible);
  EXPECT_NEAR(path[2].box.top, 0.65, 0.02);
}

TEST(WindowedPass, HandsPointsOnFromWhereTheyAreVisible) {
  // All moves a pixel to the right in each frame. In frames 6 and 12 the points are hidden, and their places
  // wrong.
  std::size_t longest = 0;
  const auto track = [&](std::span<const at::Tensor> frames, Size, const at::Tensor& queries) {
    longest = std::max(longest, frames.size());
    const at::Tensor times = at::cat(at::TensorList(frames.data(), frames.size())).view({-1, 1});
    const at::Tensor hidden = ((times == 6) | (times == 12)).expand({-1, queries.size(0)});
    const at::Tensor x = queries.select(1, 1) + times - times[0] - queries.select(1, 0) + 30 * hidden;
    return PointTracks{.positions = at::stack({x, queries.select(1, 2).expand_as(x)}, 2), .visible = ~hidden};
  };
  const std::vector<TrackPoint> targets = {{.box = box_at({.x = 0.1, .y = 0.3})},
                                           {.frame = 7, .box = box_at({.x = 0.2, .y = 0.6})},
                                           {.frame = 17, .box = box_at({.x = 0.3, .y = 0.9})}};
  const auto pass =
      windowed_pass(targets, {.resized = [](ImageView) { return at::Tensor(); }, .track = track}, 8);
  pass->reduced({.size = {.height = 50, .width = 100}});
  for (int frame = 0; frame < 23; ++frame) pass->see(frame, at::full({1}, frame, at::kFloat));
  const std::vector<Track> paths = pass->finish();
  EXPECT_EQ(longest, 8);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    ASSERT_EQ(paths[i].size(), 23 - targets[i].frame);
    for (int step = 0; step < std::ssize(paths[i]); ++step) {
      const auto& [frame, box, visible] = paths[i][step];
      EXPECT_EQ(frame, targets[i].frame + step);
      EXPECT_EQ(visible, frame != 6 && frame != 12);
      EXPECT_NEAR(box.left, targets[i].box.left + 0.01 * step + (visible ? 0 : 0.3), 1e-6);
      EXPECT_NEAR(box.top, targets[i].box.top, 1e-6);
    }
  }
}

// Reports the brightness of each frame that it sees.
class LightMeter final : public TrackerPass {
 public:
  at::Tensor reduced(ImageView image) override { return at::tensor(int{image.pixels[0]}); }
  void see(int frame, at::Tensor pixels) override {
    path_.push_back({.frame = frame, .box = {.left = pixels.item<double>()}});
  }
  std::vector<Track> finish() override { return {path_}; }

 private:
  Track path_;
};

TEST(TrackTargets, ShowsEachSampledFrameOnceInBothDirections) {
  const Scratch here;
  const auto is_light = [](int frame) { return frame % 7 < 3; };
  write_video(here / "v.mp4", {.height = 16, .width = 16}, 1300, 20, [&](int frame, int, int) {
    return std::array<double, 3>{is_light(frame) ? 200.0 : 50.0, 128, 128};
  });
  const VideoSource source{.path = here / "v.mp4"};
  TrackRequest request{
      .source = source, .listed_frames = 1300, .targets = {{.frame = 1101}}, .both_ways = true};
  const auto meter = [] { return std::make_unique<LightMeter>(); };
  std::vector<int> expected;
  for (int frame = 0; frame < 1300; ++frame) {
    if (frame % 2 == 0 || frame == 1101) expected.push_back(frame);
  }
  std::vector<int> seen;
  const TrackResult result = track_targets(request, meter);
  for (const TrackPoint& point : result.tracks[0]) {
    seen.push_back(point.frame);
    EXPECT_EQ(point.box.left > 128, is_light(point.frame)) << point.frame;
  }
  EXPECT_EQ(seen, expected);

  request.targets[0].frame = 1300;
  EXPECT_TRUE(mentions(message_of<VideoError>([&] { track_targets(request, meter); }),
                       {"a track starts at frame 1300"}));
}

}  // namespace
}  // namespace reelmark::test
