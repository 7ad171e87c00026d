#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

// Two of the test videos are copies of training videos.
class WithLeak : public OnStripes {
 protected:
  WithLeak() {
    fs::copy_file(here / "north/000.mp4", here / "copy1.mp4");
    fs::copy_file(here / "east/001.mp4", here / "copy2.mp4");
    here.write("clips.csv", read_text(here / "clips.csv") + "copy1.mp4,north,test\ncopy2.mp4,east,test\n");
    write_job("[evaluations.e]\ntask = 'knn'\n");
  }
};

TEST_F(WithLeak, RunRefusesWhatCheckCallsAnError) {
  const Names parts = {"2 test videos share the same content", "'copy1.mp4' and 'north/000.mp4' (train)",
                       "datasets.clips.allow_leaks = true"};
  const Finished checked = reelmark("check job.toml");
  EXPECT_EQ(checked.code, 2);
  EXPECT_TRUE(mentions(checked.out, parts));
  EXPECT_TRUE(mentions(checked.out, {"1 error, 0 warnings"}));
  for (const int ranks : {1, 2}) {
    const Finished refused = reelmark("run job.toml", ranks);
    EXPECT_EQ(refused.code, 2);
    EXPECT_TRUE(mentions(refused.log, parts));
  }
  EXPECT_FALSE(fs::exists(here / "runs/job/results.json"));
  EXPECT_FALSE(fs::exists(here / "cache/features"));
}

TEST_F(WithLeak, AnAllowedLeakIsMarkedEverywhereAndItsCachedRowStaysRefused) {
  keeps_rows = true;
  const std::string allowed = " job.toml --set datasets.clips.allow_leaks=true";
  EXPECT_EQ(reelmark("check" + allowed).code, 0);
  for (const bool reused : {false, true}) {
    const Finished finished = reelmark("run" + allowed);
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_TRUE(mentions(finished.out, {"leak", "2 videos"}));
    const Json row = results()["results"][0];
    EXPECT_EQ(row.contains("reused"), reused);
    EXPECT_EQ(row["leak"]["videos"], 2);
    EXPECT_EQ(row["leak"]["published"], false);
  }
  EXPECT_TRUE(mentions(read_text(here / "runs/job/results.csv"), {"leak.videos"}));
  EXPECT_TRUE(mentions(read_text(here / "runs/job/report.html"), {"tiny (leak)"}));
  EXPECT_EQ(reelmark("run job.toml").code, 2);
}

TEST_F(WithLeak, OnlyRowsThatCanLearnFromTheCopyAreRefused) {
  write_job("[evaluations.e]\ntask = 'few_shot'\nepisodes = 10\n");
  EXPECT_EQ(reelmark("check job.toml").code, 0);
  EXPECT_FALSE(run()["results"][0].contains("leak"));
  const Finished pooled = reelmark("run job.toml --set evaluations.e.split=all");
  EXPECT_EQ(pooled.code, 2);
  EXPECT_TRUE(mentions(pooled.log, {"'copy1.mp4' and 'north/000.mp4'", "allow_leaks"}));
}

TEST_F(WithLeak, AFeatureFileCarriesItsLeak) {
  const std::string file = trimmed(reelmark("extract job.toml").out);
  here.write(
      "job.toml",
      fmt::format("[datasets.f]\nformat = 'features'\nannotations = '{}'\n[evaluations.e]\ntask = 'knn'\n",
                  file));
  const Finished refused = reelmark("run job.toml");
  EXPECT_EQ(refused.code, 2);
  EXPECT_TRUE(mentions(refused.log, {"2 test videos share the same content", "datasets.f.allow_leaks"}));
}

TEST_F(Program, ACollapsedModelsFeaturesAreNoLeak) {
  {
    HighFive::File file(here / "f.h5", HighFive::File::Overwrite);
    Names ids;
    Names splits;
    std::vector<int> labels;
    for (int row = 0; row < 20; ++row) {
      ids.push_back(std::to_string(row));
      splits.emplace_back(row < 10 ? "train" : "test");
      labels.push_back(row % 2);
    }
    file.createDataSet("ids", ids);
    file.createDataSet("split", splits);
    file.createDataSet("labels", labels);
    file.createDataSet("features", std::vector(20, std::vector<float>{1, 2}));
  }
  here.write("job.toml",
             "[datasets.f]\nformat = 'features'\nannotations = 'f.h5'\n[evaluations.e]\ntask = 'knn'\n");
  EXPECT_EQ(run()["results"][0]["metrics"]["accuracy"]["value"], 0.5);
}

TEST_F(Program, APublishedSplitsOwnOverlapIsOnlyMarked) {
  const auto write = [&](int train, int test) {
    Names ids;
    Names splits;
    std::vector<int> labels;
    std::vector<std::vector<float>> features;
    for (int row = 0; row < train + test; ++row) {
      ids.push_back(std::to_string(row));
      splits.emplace_back(row < train ? "train" : "test");
      labels.push_back(row % 2);
      features.push_back({1, static_cast<float>(row)});
    }
    features.back() = features[1];
    HighFive::File file(here / "f.h5", HighFive::File::Overwrite);
    file.createAttribute("benchmark", std::string("vault"));
    file.createDataSet("ids", ids);
    file.createDataSet("split", splits);
    file.createDataSet("labels", labels);
    file.createDataSet("features", features);
  };
  here.write("job.toml",
             "[datasets.f]\nformat = 'features'\nannotations = 'f.h5'\n[evaluations.e]\ntask = 'knn'\n");
  write(1074, 446);
  const Finished finished = reelmark("run job.toml");
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_TRUE(mentions(finished.out, {"1 video, as published"}));
  const Json row = results()["results"][0];
  EXPECT_EQ(row["leak"]["published"], true);
  EXPECT_EQ(row["benchmark"]["as_published"], true);
  write(1000, 400);
  EXPECT_EQ(run()["results"][0]["leak"]["published"], true);
  write(1076, 446);
  EXPECT_EQ(reelmark("run job.toml").code, 2);
}

}  // namespace
}  // namespace reelmark::test
