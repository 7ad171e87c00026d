#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class BadInput : public OnStripes {
 protected:
  void expect_refusal(const std::string& arguments, const Names& parts) const {
    const Finished finished = reelmark(arguments);
    EXPECT_EQ(finished.code, 2) << arguments;
    EXPECT_TRUE(mentions(finished.log, parts));
    EXPECT_EQ(finished.out, "");
    EXPECT_FALSE(fs::exists(here / "cache/features")) << "refused only after the work began";
  }

  void spoil_three_videos() const {
    fs::remove(here / "east/000.mp4");
    fs::resize_file(here / "west/002.mp4", 2000);
    here.write("north/001.mp4", "<html>404</html>");
  }
};

TEST_F(BadInput, Arguments) {
  expect_refusal("", {"Usage"});
  expect_refusal("rum job.toml", {"did you mean 'run'?"});
  expect_refusal("run", {"one job file"});
  expect_refusal("run absent.toml", {"absent.toml", "No such file"});
  expect_refusal("run job.toml --thread 2", {"did you mean '--threads'?"});
  expect_refusal("run job.toml --threads 0", {"--threads 0"});
  expect_refusal("run job.toml --device cuda", {"--device cuda"});
  expect_refusal("run job.toml --model mine", {"NAME=WEIGHTS"});
  expect_refusal("run job.toml --model ../up=random", {"no slash"});
  expect_refusal("run job.toml --only prob", {"--only prob", "did you mean 'probe'?"});
  expect_refusal("run job.toml --skip tiny", {"nothing to do"});
  expect_refusal("run job.toml --out clips.csv/out", {"cannot write to clips.csv/out"});
}

TEST_F(BadInput, Jobs) {
  write_job("[evaluations.e]\ntask = 'few_shot'\nshot = 5\n");
  expect_refusal("run job.toml", {"job.toml:15: evaluations.e.shot: unknown key; did you mean 'shots'?"});
  write_job("[evaluations.e]\ntaks = 'few_shot'\n");
  expect_refusal("run job.toml", {"job.toml:14", "did you mean 'task'?"});
  write_job("[evaluations.e]\ntask = 'linear'\nview = 'dense'\n");
  expect_refusal("run job.toml", {"job.toml:15: evaluations.e.view", "'dense'"});
  write_job("");
  expect_refusal("run job.toml", {"no [evaluations]"});
  expect_refusal("extract job.toml --set 'datasets.clips.videos=${UNSET_ROOT}/v'",
                 {"datasets.clips.videos", "UNSET_ROOT is not set"});
  expect_refusal("extract job.toml --set models.tiny.crop=64", {"models.tiny", "larger than resize"});
  here.write("loop.toml", "include = ['loop.toml']");
  expect_refusal("run loop.toml", {"loop.toml:1", "includes itself"});
}

TEST_F(BadInput, TooFewClassesOrVideos) {
  expect_refusal("run job.toml --set evaluations.episodes.ways=9", {"job.toml:15", "8 classes", "9 ways"});
  expect_refusal("run job.toml --set evaluations.episodes.queries=2", {"'east' has 6 videos", "shots = 5"});
  expect_refusal("run job.toml --set evaluations.episodes.split=val", {"clips.csv", "'val'"});
  expect_refusal("run job.toml --set evaluations.probe.train_samples=33", {"train_samples", "only 32"});
}

TEST_F(BadInput, Weights) {
  std::string weights = read_bytes(fixture("models/r2plus1d/model.safetensors"));
  weights.replace(weights.find("layer3.1.conv2.1.bias"), 6, "layerX");
  here.write("broken.safetensors", weights);
  expect_refusal("run job.toml --model b=broken.safetensors",
                 {"broken.safetensors", "'layer3.1.conv2.1.bias' is missing"});
  expect_refusal("run job.toml --model b=absent.safetensors", {"models.b.weights", "does not exist"});
  expect_refusal("run job.toml --model 'b=epoch_*'", {"nothing matches"});
  expect_refusal("run job.toml --model b=random", {"need an architecture"});
}

TEST_F(BadInput, OverMaxFailedNamesEveryVideoAndKeepsTheRest) {
  spoil_three_videos();
  const Finished finished = reelmark("run job.toml", 2);
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"east/000.mp4: No such file",
                                      "west/002.mp4: ", "north/001.mp4: ", "3 of 48", "max_failed"}));
  EXPECT_EQ(results()["results"][0]["status"], "failed");
  EXPECT_EQ(results()["results"][0]["metrics"], Json::object());
  EXPECT_EQ(results()["failed_videos"].size(), 3);

  write_synthetic_videos(here / "sound", 6, 0);
  EXPECT_EQ(work_of(run("--set datasets.clips.videos=sound")), (std::vector{3, 3, 45}));
}

TEST_F(BadInput, UnderMaxFailedVideosAreLeftOutAndCounted) {
  spoil_three_videos();
  const Json rows = run("--set max_failed=0.0625 --set evaluations.episodes.shots=1")["results"];
  EXPECT_EQ(rows[0]["status"], "partial");
  EXPECT_EQ(to_text(rows[0]["counts"]),
            R"({"listed":16,"failed":1,"scored":15,"train":30,"val":0,"train_failed":2})");
  EXPECT_EQ(to_text(rows[1]["counts"]), R"({"listed":48,"failed":3,"scored":45})");

  // Five shots now need more videos than those classes have. The other rows are still written.
  EXPECT_EQ(reelmark("run job.toml --set max_failed=0.5").code, 1);
  EXPECT_EQ(results()["results"][1]["metrics"], rows[1]["metrics"]);
  EXPECT_TRUE(mentions(results()["results"][2]["error"], {"'east' has 5 videos"}));

  EXPECT_EQ(reelmark("extract job.toml").code, 1);
  const fs::path file = here / "runs/job/features/tiny/clips.h5";
  EXPECT_EQ(read_hdf5<Names>(file, "failed"), (Names{"east/000.mp4", "west/002.mp4", "north/001.mp4"}));
  EXPECT_EQ(read_hdf5<Floats3>(file, "features").size(), 45);
}

TEST_F(BadInput, LikelyMistakesInAListAreAskedAbout) {
  here.write("clips.csv", R"(path,label,split,end,start_frame
east/000.mp4,1,train,,0
./east/000.mp4,1.0,test,,0
west/000.mp4,nan,test,24,0
)");
  std::string command = "extract job.toml";
  for (const auto& [question, answer] :
       {std::pair("'start_frame'", "columns.start=false"),
        {"clips.csv:3: the label '1.0' looks like '1'", "similar_labels=merge"},
        {"clips.csv:4: does 'nan'", "unlabelled=false"}}) {
    const Finished asked = reelmark(command);
    EXPECT_EQ(asked.code, 2);
    EXPECT_TRUE(mentions(asked.log, {question}));
    command += fmt::format(" --set datasets.clips.{}", answer);
  }
  const Finished finished = reelmark(command);
  EXPECT_EQ(finished.code, 0);
  EXPECT_TRUE(mentions(finished.log,
                       {"east/000.mp4 (train) and ./east/000.mp4 (test)", "has only 1.0 s of the segment"}));
}

TEST_F(BadInput, ANanInAFeatureFileFailsOnlyItsRows) {
  ASSERT_EQ(reelmark("extract job.toml").code, 0);
  const fs::path file = here / "runs/job/features/tiny/clips.h5";
  Floats3 features = read_hdf5<Floats3>(file, "features");
  features[7][1][0] = NAN;
  HighFive::File(file.string(), HighFive::File::ReadWrite).getDataSet("features").write(features);
  const Finished finished = reelmark(
      "run job.toml --only probe --set \"datasets.bad={format='features', "
      "annotations='runs/job/features/tiny/clips.h5'}\"",
      2);
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"clips.h5: /features has NaN or infinity in row 7"}));
  EXPECT_EQ(results()["results"][0]["status"], "ok");
  EXPECT_EQ(results()["results"][1]["status"], "failed");
  const Finished checked = reelmark(
      "check job.toml --only probe --set \"datasets.bad={format='features', "
      "annotations='runs/job/features/tiny/clips.h5'}\"");
  EXPECT_TRUE(mentions(checked.out, {"NaN or infinity in row 7", "1 error"}));
}

TEST_F(BadInput, DamagedFramesFailAVideoUnlessAllowed) {
  std::string bytes = read_bytes(here / "east/000.mp4");
  bytes.replace(bytes.size() / 2, 300, 300, '\0');
  here.write("east/000.mp4", bytes);
  const Json allowed = run("--only episodes --set datasets.clips.allow_damaged=true");
  EXPECT_EQ(allowed["damaged_videos"][0]["id"], "east/000.mp4");
  const Finished strict = reelmark("run job.toml --only episodes");
  EXPECT_EQ(strict.code, 1);
  EXPECT_TRUE(mentions(strict.log, {"east/000.mp4", "damaged frame", "allow_damaged"}));
}

}  // namespace
}  // namespace reelmark::test
