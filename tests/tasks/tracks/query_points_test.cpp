#include "tasks/tracks/query_points.hpp"

#include "helpers/golden.hpp"
#include "models/tracker.hpp"

namespace reelmark::test {
namespace {

using Rows = std::vector<std::vector<int>>;

Json expected(const std::string& part) { return read_json_object(fixture("points/expected.json")).at(part); }

Size size_of(const Json& example) { return {.height = example["height"], .width = example["width"]}; }

Rows rows_of(const std::vector<QueryPoint>& points) {
  Rows rows;
  for (const QueryPoint& point : points) rows.push_back({point.frame, point.x, point.y, point.cluster});
  return rows;
}

TEST(QueryPoints, AgreeWithPyTorchAndScikitLearn) {
  const nn::NamedTensors tokens = nn::read_safetensors(fixture("points/tokens.safetensors"));
  const Json examples = expected("videos");
  ASSERT_FALSE(examples.empty());
  for (const Json& example : examples) {
    const std::string name = example["tokens"];
    EXPECT_EQ(rows_of(semantic_points(tokens.at(name).to(at::kFloat), size_of(example), example["count"])),
              example["points"].get<Rows>())
        << name << " " << example["height"];
  }
}

// Rectangles are symmetric, so many pixels are equally near a centre.
TEST(QueryPoints, BreakTiesAsScikitLearnDoes) {
  const Json examples = expected("rectangles");
  ASSERT_FALSE(examples.empty());
  for (const Json& example : examples) {
    const Size size = size_of(example);
    const std::vector<std::uint8_t> mask(static_cast<std::size_t>(size.height) * size.width, 1);
    Rows found;
    for (const Pixel pixel : spread_over(mask.data(), size, 16)) found.push_back({pixel.y, pixel.x});
    EXPECT_EQ(found, example["points"].get<Rows>()) << size.height << " x " << size.width;
  }
}

TEST(QueryPoints, FormOneClusterFromBlankOrSingleTokens) {
  for (const at::Tensor& tokens : {at::zeros({2, 4, 4, 8}), at::ones({2, 1, 1, 8})}) {
    EXPECT_EQ(rows_of(semantic_points(tokens, {.height = 1, .width = 2})),
              (Rows{{0, 0, 0, 0}, {0, 1, 0, 0}}));
  }
}

TEST(QueryPoints, OnAGridKeepThePredictorsMargin) {
  // Corner to corner, this is twice the predictor's width and the same height.
  const Size native = {.height = 384, .width = 1023};
  EXPECT_TRUE(tracker_grid(2, TrackerSettings().resolution, native)
                  .equal(at::tensor({16, 8, 1008, 8, 16, 376, 1008, 376}).view({4, 2}).to(at::kFloat)));
  EXPECT_TRUE(
      tracker_grid(1, TrackerSettings().resolution, native).equal(at::tensor({512.0F, 192.0F}).view({1, 2})));
}

}  // namespace
}  // namespace reelmark::test
