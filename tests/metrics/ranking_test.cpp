#include "metrics/ranking.hpp"

#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

Matrix matrix_of(const Json& rows) {
  Matrix matrix(rows.size(), rows[0].size());
  for (std::size_t row = 0; row < rows.size(); ++row)
    std::ranges::copy(rows[row].get<std::vector<float>>(), matrix.row(row).begin());
  return matrix;
}

TEST(Ranking, MapIsScikitLearnsWithTiesAndAnEmptyClass) {
  const Json expected = read_json_object(fixture("finetune/rankings.json"));
  const Metric map = multi_label_map(matrix_of(expected["scores"]), matrix_of(expected["truth"]));
  EXPECT_NEAR(map.value, expected["map"].get<double>(), 1e-12);
  EXPECT_LT(map.low, map.value - 0.03);
  EXPECT_GT(map.low, map.value - 0.25);
}

TEST(Ranking, EqualScoresRankInTheGallerysOrder) {
  const std::vector<float> scores = {0.5, 0.9, 0.5, 0.1};
  const std::vector labels = {0, 0, 1, 1};
  EXPECT_EQ(rank_gallery(scores, labels, 1).first_match, 2);
  EXPECT_DOUBLE_EQ(rank_gallery(scores, labels, 1).average_precision, (1.0 / 3 + 2.0 / 4) / 2);
  EXPECT_EQ(rank_gallery(scores, labels, 7).first_match, -1);
}

}  // namespace
}  // namespace reelmark::test
