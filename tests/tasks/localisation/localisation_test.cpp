#include <numeric>
#include <set>
#include "helpers/files.hpp"
#include "helpers/tensors.hpp"
#include "tasks/localisation/actionformer.hpp"

namespace reelmark::test {
namespace {

at::Tensor batch_of(const Matrix& matrix) {
  return at::tensor(matrix.values).view({1, static_cast<std::int64_t>(matrix.rows), -1});
}

TEST(Localisation, TheHeadAndItsLossesMatchNumPy) {
  const nn::Checkpoint file = nn::open_checkpoint(fixture("localisation/head.safetensors"));
  const auto stored = [&](const char* name) { return file.tensors.at(name); };
  const ActionFormer head{.width = 8, .heads = 2};
  const nn::NamedTensors weights = head.weights(3, 3).read(file, "head.", {});
  const ActionFormer::Output output =
      head({weights}, stored("features").unsqueeze(0), at::arange(192).unsqueeze(0) < 171);
  const at::Tensor valid = output.valid[0];
  EXPECT_EQ(valid.sum().item<int>(), 171 + 86 + 43 + 22 + 11 + 6);
  EXPECT_LT(relative_error(output.logits[0].index({valid}), stored("logits").index({valid})), 1e-4);
  EXPECT_LT(relative_error(output.distances[0].index({valid}), stored("distances").index({valid})), 1e-4);

  std::vector<Event> events;
  for (const at::Tensor& row : stored("events").unbind())
    events.push_back({.label = row[0].item<int>(),
                      .when = {.start = row[1].item<double>(), .end = row[2].item<double>()}});
  const PointTargets targets = point_targets(events, 192, 3);
  const at::Tensor classes = batch_of(targets.classes);
  const at::Tensor found = at::stack({focal_loss(output, classes, 0.1),
                                      distance_iou_loss(output, classes, batch_of(targets.distances)),
                                      classes.any(2).sum().to(at::kFloat)});
  EXPECT_TRUE(at::allclose(exact(found), stored("losses"), 1e-4)) << found << stored("losses");
}

TEST(Localisation, TargetsDecodeToTheirEvent) {
  const PointTargets targets =
      point_targets(std::array{Event{.label = 1, .when = {.start = 10.5, .end = 37}}}, 64, 2);
  const at::Tensor classes = batch_of(targets.classes);
  const std::vector<Detection> found = candidates_in({.logits = 20 * classes - 10,
                                                      .distances = batch_of(targets.distances),
                                                      .valid = at::ones({1, 126}, at::kBool)},
                                                     64, 100, 0);
  // The further end is 8 to 16 away from the point 24 at stride 4, and 16 to 32 from 16 and 32 at stride 8.
  ASSERT_EQ(found.size(), 3);
  for (const Detection& each : found) {
    EXPECT_EQ(each.label, 1);
    EXPECT_EQ(each.when, (Segment{.start = 10.5, .end = 37}));
  }
}

TEST(Localisation, SoftNmsDecaysWithinAClassAndVotingAverages) {
  const std::vector<Detection> candidates = {{.label = 0, .score = 0.8, .when = {.start = 0, .end = 5}},
                                             {.label = 0, .score = 0.9, .when = {.start = 0, .end = 10}},
                                             {.label = 1, .score = 0.7, .when = {.start = 0, .end = 10}},
                                             {.label = 0, .score = 0.6, .when = {.start = 20, .end = 30}},
                                             {.label = 0, .score = 0.005, .when = {.start = 20, .end = 30}}};
  const std::vector<Detection> kept = soft_nms(candidates, 0.5, 10);
  ASSERT_EQ(kept.size(), 4);                                // 0.005 exp(-2) is too little.
  const std::array expected = {0.9, 0.7, 0.6, 0.48522453};  // 0.8 exp(-0.25 / 0.5)
  for (std::size_t i = 0; i < kept.size(); ++i) EXPECT_NEAR(kept[i].score, expected.at(i), 1e-8);
  EXPECT_EQ(kept[3].when.end, 5);
  EXPECT_EQ(soft_nms(candidates, 0.5, 2).size(), 2);

  EXPECT_NEAR(voted({.start = 0, .end = 10}, candidates, 0.5).end, (0.4 * 5 + 1.6 * 10) / 2, 1e-12);
  EXPECT_NEAR(voted({.start = 0, .end = 10}, candidates, 0.6).end, 10, 1e-12);
}

// From seg_voting in happyharrycn/actionformer_release at 61ea7eb, with its threshold for ActivityNet.
TEST(Localisation, VotingIsActionFormers) {
  const std::vector<Detection> candidates = {{.score = 0.9, .when = {.start = 0, .end = 10}},
                                             {.score = 0.8, .when = {.start = 0.4, .end = 10.3}},
                                             {.score = 0.5, .when = {.start = -0.2, .end = 9.4}},
                                             {.score = 0.6, .when = {.start = 0, .end = 8.9}},
                                             {.score = 0.7, .when = {.start = 1, .end = 12}}};
  const Segment found = voted(candidates[0].when, candidates, voting_overlap);
  EXPECT_NEAR(found.start, 0.09784184365115228, 1e-12);
  EXPECT_NEAR(found.end, 9.974942611839133, 1e-12);
}

TEST(Localisation, ResamplingIsPyTorchsLinearInterpolation) {
  for (const std::size_t rows : {1, 7, 100}) {
    Matrix features(rows, 2);
    for (std::size_t i = 0; i < features.values.size(); ++i)
      features.values[i] = static_cast<float>(i * i % 11 + 1);
    const at::Tensor expected =
        at::upsample_linear1d(batch_of(features).mT(), at::IntArrayRef(32), false).mT();
    EXPECT_LT(
        relative_error(batch_of(resampled(features, 0.5, 0.5 * static_cast<double>(rows), 32)), expected),
        1e-5);
  }
}

TEST(Localisation, ACropMovesItsEventsWithItsFeatures) {
  Timeline whole{.features = Matrix(100, 1),
                 .events = {{.label = 0, .when = {.start = 40, .end = 60}},
                            {.label = 1, .when = {.start = -0.5, .end = 7.5}}}};
  std::iota(whole.features.values.begin(), whole.features.values.end(), 0);
  std::set<std::size_t> lengths;
  for (std::uint64_t draw = 0; draw < 200; ++draw) {
    const Timeline part = randomly_cropped(whole, RandomStream(0, "test", draw));
    lengths.insert(part.features.rows);
    EXPECT_EQ(part.features.values.at(static_cast<std::size_t>(part.events.at(0).when.start)), 40);
    EXPECT_EQ(part.events.size(), part.features.values[0] <= 4 ? 2 : 1);
  }
  EXPECT_EQ(*lengths.begin(), 90);
  EXPECT_EQ(lengths.size(), 11);
}

}  // namespace
}  // namespace reelmark::test
