#include "tasks/tracks/tracks.hpp"

#include <set>

#include "helpers/golden.hpp"
#include "video/sampling.hpp"

namespace reelmark::test {
namespace {

const VideoFacts sample_video = {.frames = 30, .size = {.height = 240, .width = 427}, .fps = 30};

TEST(TrackFiles, TheAuthorsFileGivesTheirLoadersCoordinatesThroughTheCache) {
  const Json expected = read_json_object(fixture("golden/sample_tracks.json"));
  Tracks read = read_track_file(fixture("golden/sample_tracks.pkl"));
  fit_tracks(read, sample_video, 10);
  const Scratch here;
  ShardWriter(here.path(), 0).add(TrackStore::arrays_of(read));
  const Tracks tracks = TrackStore(here.path()).read({});

  const std::vector<std::size_t> rows = evenly_spaced(tracks.positions.size(0), 8);
  EXPECT_EQ(Json(rows), expected["frame_indices"]);
  const at::Tensor picked =
      normalised_positions(tracks).index({at::tensor(std::vector<std::int64_t>(rows.begin(), rows.end()))});
  EXPECT_TRUE(picked.to(at::kDouble).equal(golden_tensor(expected["normalised"])));
  EXPECT_TRUE(tracks.visible.equal(golden_tensor(expected["pred_visibility"]) > 0));
  EXPECT_TRUE(tracks.query_rows.equal(golden_tensor(expected["point_queries"]).to(at::kLong)));
  EXPECT_TRUE(tracks.clusters.equal(at::tensor({0L, 0L, 2L, 2L, 1L, 1L})));
  EXPECT_EQ(tracks.step, 3);
  EXPECT_EQ(tracks.video_frames, 30);
}

TEST(TrackFiles, MustFitTheirVideo) {
  const auto misfit = [](const VideoFacts& video, double scale = 1) {
    Tracks tracks = read_track_file(fixture("golden/sample_tracks.pkl"));
    tracks.positions = tracks.positions * scale;
    return message_of<VideoError>([&] { fit_tracks(tracks, video, 10); });
  };
  for (const auto& [frames, fps] : {std::pair<std::size_t, double>{10, 30}, {11, 12}, {19, 25}, {32, 29.97}})
    EXPECT_EQ(misfit({.frames = frames, .size = sample_video.size, .fps = fps}), "(nothing was thrown)")
        << frames;
  EXPECT_TRUE(mentions(misfit({.frames = 90, .size = sample_video.size, .fps = 30}),
                       {"has 90 frames", "track file has 10"}));
  EXPECT_TRUE(mentions(misfit({.frames = 5, .size = sample_video.size, .fps = 10}),
                       {"has 5 frames", "track file has 10"}));
  EXPECT_TRUE(mentions(misfit(sample_video, 2), {"427 x 240", "5 of the 6 points"}));
  EXPECT_TRUE(mentions(misfit(sample_video, NAN), {"6 of the 6 points"}));
  EXPECT_TRUE(mentions(misfit(sample_video, 1 / 427.0), {"expected pixels"}));
}

TEST(TrackFiles, MistakesAreNamed) {
  const Scratch here;
  const auto mistake = [&](const std::string& key, const at::Tensor& tensor) {
    nn::SavedValues values = nn::read_saved_values(fixture("golden/sample_tracks.pkl"));
    values.tensors.erase(key);
    if (tensor.defined()) values.tensors[key] = tensor;
    nn::write_safetensors(here / "a.safetensors", values);
    return message_of<VideoError>([&] { read_track_file(here / "a.safetensors"); });
  };
  EXPECT_EQ(mistake("pred_tracks", at::zeros({1, 10, 6, 2}, at::kDouble)), "(nothing was thrown)");
  EXPECT_TRUE(mentions(mistake("pred_tracks", {}), {"a.safetensors", "no tensor 'pred_tracks'"}));
  EXPECT_TRUE(mentions(mistake("pred_tracks", at::zeros({10, 0, 2})), {"[10, 0, 2]"}));
  EXPECT_TRUE(
      mentions(mistake("pred_visibility", at::zeros({6, 10})), {"'pred_visibility'", "expected [10, 6]"}));
  EXPECT_TRUE(mentions(mistake("point_queries", at::full({6}, 10)), {"query frame outside"}));
  EXPECT_TRUE(
      mentions(message_of<VideoError>([&] { read_track_file(here.write("b.pkl", "\x80\x04")); }), {"b.pkl"}));
}

TEST(PointSubsets, GiveEachClusterItsShareInTheFilesOrder) {
  const at::Tensor clusters = at::cat({at::full({2}, 7), at::full({60}, 3), at::full({18}, 5)});
  for (int visit = 0; visit < 50; ++visit) {
    const std::vector<std::int64_t> points = pick_points(clusters, 23, true, RandomStream(0, "", visit));
    ASSERT_EQ(points.size(), 23);
    EXPECT_TRUE(std::ranges::is_sorted(points));
    // The quotas are 1 + 20 n / 80, rounded down, and one place is left over.
    const at::Tensor counts =
        clusters.index({at::tensor(points)}).bincount().index({at::tensor({7L, 3L, 5L})});
    EXPECT_TRUE((counts >= at::tensor({1L, 16L, 5L})).all().item<bool>());
    const at::Tensor two =
        clusters.index({at::tensor(pick_points(clusters, 2, true, RandomStream(0, "", visit)))});
    EXPECT_NE(two[0].item<int>(), two[1].item<int>());
  }
}

TEST(PointSubsets, ArePaddedWithCopies) {
  const std::vector<std::int64_t> points =
      pick_points(at::zeros({4}, at::kLong), 7, false, RandomStream(0, ""));
  EXPECT_EQ(std::vector(points.begin(), points.begin() + 4), (std::vector<std::int64_t>{0, 1, 2, 3}));
  EXPECT_EQ(std::set(points.begin() + 4, points.end()).size(), 3);
  EXPECT_EQ(pick_points(at::zeros({2}, at::kLong), 9, true, RandomStream(0, "")).size(), 9);
}

}  // namespace
}  // namespace reelmark::test
