#include "metrics/tsne.hpp"

#include <cmath>
#include <numeric>

#include "core/indices.hpp"
#include "core/random.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

std::vector<std::size_t> ten_nearest(const Matrix& points, std::size_t own) {
  std::vector<std::size_t> others = indices_below(points.rows);
  std::erase(others, own);
  std::ranges::sort(others, {}, [&](std::size_t other) {
    double squares = 0;
    for (std::size_t axis = 0; axis < points.columns; ++axis)
      squares += std::pow(points.row(own)[axis] - points.row(other)[axis], 2);
    return squares;
  });
  others.resize(10);
  return others;
}

// tools/fixtures/tsne.py gives divergences from 0.387 to 0.403, and from 0.625 to 0.665 of the neighbours.
TEST(Tsne, DoesAsWellAsScikitLearnAndTheSameEachTime) {
  const Json given = read_json_object(fixture("finetune/rankings.json"))["features"];
  Matrix features(150, 6);
  Matrix directions(150, 6);
  for (std::size_t i = 0; i < features.rows; ++i) {
    const std::vector<float> row = given[i];
    const float length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0F));
    std::ranges::copy(row, features.row(i).begin());
    std::ranges::transform(row, directions.row(i).begin(), [&](float value) { return value / length; });
  }
  const Embedding embedding = tsne(features);
  EXPECT_NEAR(embedding.divergence, 0.395, 0.025);
  double kept = 0;
  for (std::size_t i = 0; i < features.rows; ++i) {
    const std::vector<std::size_t> after = ten_nearest(embedding.points, i);
    for (const std::size_t other : ten_nearest(directions, i))
      kept += static_cast<double>(std::ranges::count(after, other)) / 1500;
  }
  EXPECT_GT(kept, 0.62);
  EXPECT_EQ(tsne(features).points.values, embedding.points.values);
}

TEST(Tsne, WideNoisyFeaturesKeepTheirClassesAndBothAxes) {
  constexpr std::size_t classes = 40;
  RandomStream random(0, "features");
  Matrix features(400, 128);
  for (std::size_t i = 0; i < features.rows; ++i) {
    for (float& value : features.row(i)) value = static_cast<float>(3.5 * (random.uniform() - 0.5));
    features.row(i)[i % classes] += 5;
  }
  const Matrix points = tsne(features).points;
  std::array<std::vector<float>, 2> axes;
  std::size_t alike = 0;
  for (std::size_t i = 0; i < points.rows; ++i) {
    for (const std::size_t axis : {0, 1}) axes.at(axis).push_back(points.row(i)[axis]);
    alike += ten_nearest(points, i)[0] % classes == i % classes ? 1 : 0;
  }
  for (const std::vector<float>& axis : axes) EXPECT_GT(std::ranges::max(axis) - std::ranges::min(axis), 1);
  EXPECT_GT(alike, points.rows / 2);
}

TEST(Tsne, EqualOrZeroFeaturesGiveFinitePoints) {
  for (const float value : {0.0F, 3.0F}) {
    Matrix features(8, 3);
    std::ranges::fill(features.values, value);
    for (const float place : tsne(features).points.values) EXPECT_TRUE(std::isfinite(place));
  }
}

}  // namespace
}  // namespace reelmark::test
