#include <sstream>

#include "helpers/files.hpp"
#include "report/comparison.hpp"

namespace reelmark::test {
namespace {

Json severe_row(const std::string& benchmark, const Json& metrics, const Json& samples = "all") {
  Json row = {{"model", "mine"},
              {"task", benchmark == "ucfrep" ? "repetition_count" : "finetune"},
              {"dataset", benchmark},
              {"status", "ok"},
              {"benchmark", {{"name", benchmark}, {"as_published", true}, {"fold", 1}}},
              {"recipe", {{"source", "SEVERE"}, {"changed", Json::array()}}},
              {"settings", {{"train_samples", samples}}},
              {"view", Json::object()},
              {"hashes", Json::object()},
              {"primary_metric", metrics.begin().key()}};
  for (const auto& [name, value] : metrics.items()) row["metrics"][name]["value"] = value;
  return row;
}

// These sum to 532.8 with 85 for the error, so their mean is 66.6.
Json recommended_rows() {
  return {severe_row("ssv2", {{"accuracy", 0.602}}),
          severe_row("gym99", {{"accuracy", 0.928}, {"mean_per_class", 0.889}}),
          severe_row("ucf101", {{"accuracy", 0.657}}, 1000),
          severe_row("gym99", {{"accuracy", 0.470}}, 1000),
          severe_row("fx_s1", {{"accuracy", 0.9}, {"mean_per_class", 0.801}}),
          severe_row("ub_s1", {{"accuracy", 0.95}, {"mean_per_class", 0.910}}),
          severe_row("ucfrep", {{"relative_error", 0.15}}),
          severe_row("charades", {{"map", 0.110}})};
}

std::string singly_spaced(std::string_view name, const Json& rows) {
  std::istringstream words(published_comparison(name, rows));
  return fmt::to_string(fmt::join(Names(std::istream_iterator<std::string>(words), {}), " "));
}

TEST(PublishedRows, SevereHasItsLatestFiguresAndTheMean) {
  Json rows = recommended_rows();
  EXPECT_TRUE(mentions(singly_spaced("severe", rows),
                       {"None [1] R(2+1)D-18 57.1 89.8 38.3 22.7 46.6 82.3 0.217 7.9 52.9 -",
                        "Supervised [1] R(2+1)D-18 60.8 92.1 86.6 51.3 79.0 87.1 0.132 23.5 70.9 91.4?",
                        "mine this run 60.2 92.8 65.7 47.0 90.0 / 80.1 95.0 / 91.0 0.150 11.0 66.6 -"}));
  rows[0]["status"] = "partial";
  EXPECT_TRUE(mentions(singly_spaced("severe", rows), {"11.0 66.6 * -"}));
  rows.erase(0);
  EXPECT_TRUE(mentions(singly_spaced("severe", rows), {"11.0 - -"}));
}

TEST(PublishedRows, TheBestEpochHasALineOfItsOwn) {
  Json rows = recommended_rows();
  for (Json& row : rows) {
    if (row["dataset"] == "charades") continue;
    for (const auto& [name, metric] : row["metrics"].items())
      row["best_on_test"]["metrics"][name] = metric["value"];
  }
  rows[0]["best_on_test"]["metrics"]["accuracy"] = 0.682;
  EXPECT_TRUE(mentions(singly_spaced("severe", rows),
                       {"mine this run 60.2", "mine this run, best epoch on test 68.2", "0.150 - 67.6 -"}));
}

TEST(PublishedRows, SeverePlusPlusHasATableForEachFactor) {
  Json rows = recommended_rows();
  rows.push_back(severe_row("ssv2", {{"accuracy", 0.123}}));
  rows.back()["task"] = "augmented_linear";
  EXPECT_TRUE(
      mentions(singly_spaced("severe++", rows),
               {"SIGMA [3] video ViT 81.3 95.4 94.0 89.7 70.9 63.5", "Supervised [3] R(2+1)D-18 - 91.4? 93.9",
                "mine this run - - - - 12.3 -", "UMT [3] video-text ViT 63.5 88.0 42.9 26.4 18.8 28.2",
                "MGM [3] video ViT - - MME", "CtP [3] R(2+1)D-18 88.1 26.8 86.2 79.1 88.8 56.5",
                "mine this run 92.8 / 88.9", "MoCo [3] R(2+1)D-18 41.6 0.208 80.3 41.2 8.3 11.7 34.5"}));
}

}  // namespace
}  // namespace reelmark::test
