#include "models/trokens.hpp"

#include "helpers/golden.hpp"

namespace reelmark::test {
namespace {

double trokens_error(const at::Tensor& values, const Json& expected) {
  return (values - golden_tensor(expected)).abs().max().item<double>();
}

TEST(Trokens, HistogramsMatchTheReference) {
  const Json cases = read_json_object(fixture("golden/hod.json"))["cases"];
  ASSERT_EQ(cases.size(), 3);
  for (const Json& given : cases) {
    const at::Tensor positions = golden_tensor(given["points"]).to(at::kFloat).transpose(0, 1).unsqueeze(0);
    const at::Tensor histograms = displacement_histograms(positions, given["bins"], true)[0].transpose(0, 1);
    EXPECT_LT(trokens_error(histograms, given["per_frame"]), 1e-5) << given["name"];
    EXPECT_LT(trokens_error(histograms.sum(1), given["summed"]), 1e-5) << given["name"];
  }
}

TEST(Trokens, CorrectedHistogramsFavourTheNearerBin) {
  const at::Tensor to_the_right = at::tensor({0.0F, 0.0F, 0.5F, 0.0F}).view({1, 2, 1, 2});
  EXPECT_EQ(displacement_histograms(to_the_right, 32, true)[0][1][0][17].item<double>(), 0.5);
  EXPECT_EQ(displacement_histograms(to_the_right, 32, false)[0][1][0][16].item<double>(), 0.5);
}

TEST(Trokens, TheHeadMatchesTheReference) {
  const Json golden = read_json_object(fixture("golden/trokens_head.json"));
  const TrokensHead head;
  const nn::NamedTensors weights =
      head.weights(64).read({.tensors = golden_weights("trokens_head")}, "", {"spatial_pos_embed"});
  const at::Tensor positions = 0.95 * golden_uniform("track_start", {256, 2}) +
                               (0.05 * golden_uniform("track_step", {8, 256, 2})).cumsum(0);
  const Trajectories paths{.positions = positions.to(at::kFloat).unsqueeze(0),
                           .visible = golden_uniform("visibility", {1, 8, 256}) > -0.6};
  const auto sampled = [&](const at::Tensor& tokens) {
    return tokens[0].index_select(1, golden_tensor(golden["points"]).to(at::kLong)).slice(2, 0, 8);
  };
  EXPECT_LT(trokens_error(sampled(head.within_trajectories({weights}, paths)), golden["intra"]), 1e-4);
  EXPECT_LT(trokens_error(sampled(TrokensHead::between_trajectories({weights}, paths)), golden["inter"]),
            1e-4);
  const auto output =
      head({weights}, golden_uniform("patch_features", {1, 8, 16, 16, 768}).to(at::kFloat), paths);
  EXPECT_LT(trokens_error(sampled(output.tokens), golden["tokens"]), 1e-4);
  EXPECT_LT(trokens_error(frame_descriptors(output.tokens)[0], golden["frame_descriptor"]), 1e-4);
  EXPECT_LT(
      trokens_error(TrokensHead::class_logits({weights}, output.class_token)[0], golden["class_logits"]),
      1e-4);
}

TEST(Trokens, APointThatIsNowhereCountsAsHiddenAndOutside) {
  const TrokensHead head{.width = 8, .heads = 2, .frames = 2, .cells = 4, .points = 3, .intra_motion = false};
  const nn::NamedTensors weights = head.weights(0).draw(0);
  const at::Tensor patches = golden_uniform("patches", {1, 2, 2, 2, 8}).to(at::kFloat);
  const Trajectories paths{.positions = golden_uniform("positions", {1, 2, 3, 2}).to(at::kFloat),
                           .visible = at::ones({1, 2, 3}, at::kBool)};
  paths.positions[0][1][2] = NAN;
  const at::Tensor nowhere = head({weights}, patches, paths).tokens;
  EXPECT_TRUE(displacement_histograms(paths.positions, 32, true).isfinite().all().item<bool>());
  paths.positions[0][1][2] = 9;
  paths.visible[0][1][2] = false;
  EXPECT_TRUE(head({weights}, patches, paths).tokens.equal(nowhere));
}

}  // namespace
}  // namespace reelmark::test
