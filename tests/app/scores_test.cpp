#include <numeric>
#include <random>

#include "helpers/hdf5.hpp"
#include "helpers/program.hpp"

namespace reelmark::test {
namespace {

double accuracy(const Json& row) { return row["metrics"]["accuracy"]["value"]; }

class Scoring : public Program {
 protected:
  void write_probe_job(const fs::path& features) const {
    here.write(
        "job.toml",
        fmt::format(
            "[datasets.d]\nformat = 'features'\nannotations = '{}'\n[evaluations.probe]\ntask = 'linear'\n",
            features.string()));
  }

  // The first `train` rows are for training, and the others for the test.
  template <class Row>
  void write_generated_job(const std::vector<Row>& features, const std::vector<int>& labels,
                           std::size_t train) const {
    std::vector<int> ids(labels.size());
    std::iota(ids.begin(), ids.end(), 0);
    Names splits(labels.size(), "test");
    std::fill_n(splits.begin(), train, "train");
    HighFive::File file((here / "generated.h5").string(), HighFive::File::Create);
    file.createDataSet("features", features);
    file.createDataSet("labels", labels);
    file.createDataSet("ids", ids);
    file.createDataSet("split", splits);
    write_probe_job(here / "generated.h5");
  }

  // A copy of a fixture with its test labels, or with its splits, changed.
  template <class T>
  void write_changed_job(const std::string& name, const std::function<void(std::vector<T>&)>& change) const {
    const fs::path copy = here.write("changed.h5", read_bytes(fixture("probes/correlated.h5")));
    auto values = read_hdf5<std::vector<T>>(copy, name);
    change(values);
    HighFive::File file(copy.string(), HighFive::File::ReadWrite);
    file.unlink(name);
    file.createDataSet(name, values);
    write_probe_job(copy);
  }
};

TEST_F(Scoring, TheProbeIsWithinAPointOfTunedScikitLearn) {
  const Json expected = read_json_object(fixture("probes/expected.json"));
  for (const std::string name : {"uneven", "correlated", "narrow"}) {
    write_probe_job(fixture("probes/" + name + ".h5"));
    const Json alone = run()["results"][0];
    EXPECT_NEAR(accuracy(alone), expected[name].get<double>(), 0.01) << name;
    const Json together = run("", 3)["results"][0];
    EXPECT_NEAR(accuracy(together), accuracy(alone), 0.001) << name;
    EXPECT_EQ(together["chosen"], alone["chosen"]) << name;
  }
}

TEST_F(Scoring, TestLabelsDoNotReachTheSearch) {
  write_probe_job(fixture("probes/correlated.h5"));
  const Json honest = run()["results"][0];
  write_changed_job<int>("labels",
                         [](std::vector<int>& labels) { std::reverse(labels.begin() + 1000, labels.end()); });
  const Json scrambled = run()["results"][0];
  EXPECT_EQ(scrambled["chosen"], honest["chosen"]);
  EXPECT_TRUE(outcomes(scrambled)["predictions"] == outcomes(honest)["predictions"]);
  EXPECT_LT(accuracy(scrambled), 0.2);
}

TEST_F(Scoring, AValidationSplitPicksTheWinner) {
  write_changed_job<std::string>("split",
                                 [](Names& splits) { std::fill_n(splits.begin() + 1000, 500, "val"); });
  const Json rows =
      run("--set 'evaluations.probe.search={learning_rate=[0.001, 0.01], weight_decay=[100, 0.001, 10]}'")
          ["results"];
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["chosen"]["weight_decay"], 0.001);
  EXPECT_EQ(to_text(rows[0]["counts"]),
            R"({"listed":1500,"failed":0,"scored":1500,"train":1000,"val":500,"train_failed":0})");
  EXPECT_GT(accuracy(rows[0]), 0.6);
}

TEST_F(Scoring, AScreenedSearchReachesTheBestPossibleAccuracy) {
  // Only the difference of the two features tells the class, so any but a weak penalty does badly.
  constexpr std::size_t train = 60'000;
  std::vector<int> labels(train + 40'000);
  std::vector<std::array<float, 2>> features(labels.size());
  std::mt19937 random(labels.size());
  std::normal_distribution<float> normal;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = static_cast<int>(i % 2);
    const float nuisance = 30 * normal(random);
    features[i] = {nuisance, nuisance + normal(random) + 2 * static_cast<float>(labels[i])};
  }
  write_generated_job(features, labels, train);
  const Json alone = run()["results"][0];
  EXPECT_NEAR(accuracy(alone), 0.8413, 0.006);  // Φ(1), within three deviations.
  EXPECT_LT(alone["chosen"]["weight_decay"], 0.02);
  const Json together = run("--set evaluations.probe.epochs=auto", 3)["results"][0];
  EXPECT_NEAR(accuracy(together), accuracy(alone), 0.001);
  EXPECT_EQ(together["chosen"], alone["chosen"]);
}

TEST_F(Scoring, BatchNoiseDoesNotSpoilAProbeOfWideFeatures) {
  // Class c lifts latent c, and each feature carries on most of the one before it.
  constexpr std::size_t train = 40'000;
  constexpr int classes = 50;
  std::vector<int> labels(train + 10'000);
  std::vector<std::array<float, 512>> features(labels.size());
  std::mt19937 random(labels.size());
  std::normal_distribution<float> normal;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    auto& row = features[i];
    labels[i] = static_cast<int>(i % classes);
    std::ranges::generate(row, [&] { return normal(random); });
    row[labels[i]] += 3;
    for (std::size_t j = 1; j < row.size(); ++j) row[j] += 0.98F * row[j - 1];
  }
  write_generated_job(features, labels, train);
  const Json row =
      run("--set 'evaluations.probe.search={standardise=[false], weight_decay=[1e-3, 1e-4]}'")["results"][0];
  EXPECT_NEAR(accuracy(row), 0.6806, 0.01);  // scikit-learn's, on these features at the better decay.
}

TEST_F(Scoring, TheDemoTellsAVideoModelFromAnImageModel) {
  ASSERT_EQ(reelmark("run --out runs/job " + shell_word(source_folder() / "jobs/demo.toml")).code, 0);
  const Json rows = results()["results"];
  ASSERT_EQ(rows[2]["model"], "video");
  EXPECT_GT(accuracy(rows[2]), 0.85);
  EXPECT_NEAR(accuracy(rows[3]), 0.5, 0.17);  // Three deviations of a coin over 80 videos.
}

TEST_F(Scoring, RealClipsAreDecodedOnceForTwoListFormats) {
  const fs::path actions = real_videos() / "actions";
  if (!fs::exists(actions)) GTEST_SKIP() << "needs REELMARK_TEST_VIDEOS";
  write_job(
      fmt::format("[datasets.ucf]\nformat = 'ucf101'\nvideos = '{0}'\nannotations = "
                  "'{0}'\n[evaluations.probe]\ntask = 'linear'\n",
                  actions.string()));
  const Json both = run("--set datasets.clips.annotations=" + shell_word(actions / "clips.csv"));
  EXPECT_EQ(work_of(both), (std::vector{150, 150, 0}));
  for (const Json& row : both["results"]) {
    EXPECT_EQ(to_text(row["counts"]),
              R"({"listed":50,"failed":0,"scored":50,"train":100,"val":0,"train_failed":0})");
  }
}

}  // namespace
}  // namespace reelmark::test
