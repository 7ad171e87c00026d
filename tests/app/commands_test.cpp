#include "app/stripes.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class Commands : public OnStripes {
 protected:
  Json inspect(const std::string& arguments) const {
    return Json::parse(reelmark("inspect --json " + arguments).out);
  }
};

TEST_F(Commands, EachHasHelp) {
  EXPECT_TRUE(mentions(reelmark("--help").out, {"run", "extract", "inspect"}));
  EXPECT_TRUE(mentions(reelmark("run --help").out, {"reelmark run JOB.toml", "--model", "--threads"}));
  EXPECT_TRUE(mentions(reelmark("extract -h").out, {"reelmark extract JOB.toml", "--cache"}));
  EXPECT_TRUE(mentions(reelmark("inspect --help").out, {"reelmark inspect FILE", "--json"}));
}

TEST_F(Commands, InspectDescribesVideosAndCheckpoints) {
  const Json video = inspect("east/000.mp4 --set frames=2 --set stride=5 --set clips=2");
  EXPECT_EQ(to_text({video["frames"], video["width"], video["height"], video["codec"]}),
            R"([24,96,64,"mpeg4"])");
  EXPECT_EQ(to_text(video["clips"]), "[[0,5],[15,20]]");
  EXPECT_EQ(inspect(shell_word(fixture("frames")))["frames"], 12);

  const Json checkpoint = inspect(shell_word(fixture("models/videomae")));
  EXPECT_EQ(checkpoint["architecture"], "videomae");
  EXPECT_EQ(checkpoint["prefix"], "videomae.");
  EXPECT_EQ(to_text(checkpoint["ignored"]), R"(["classifier.bias","classifier.weight"])");
  EXPECT_EQ(reelmark("inspect clips.csv").code, 2);
}

TEST_F(Commands, AnExportScoresAsItsVideosDo) {
  const Json direct = run()["results"];
  EXPECT_EQ(reelmark("extract job.toml").out, "runs/job/features/tiny/clips.h5\n");
  const Json file = inspect("runs/job/features/tiny/clips.h5");
  EXPECT_EQ(to_text(file["features"]), "[48,2,64]");
  EXPECT_EQ(file["recipe"]["view"], direct[0]["view"]);

  here.write(
      "job.toml",
      fmt::format("[datasets.d]\nformat = 'features'\nannotations = 'runs/job/features/tiny/clips.h5'\n{}",
                  both_tasks));
  const Json imported = run("", 2);
  EXPECT_EQ(work_of(imported), (std::vector{0, 0, 0}));
  for (const int i : {0, 1, 2}) EXPECT_EQ(imported["results"][i]["metrics"], direct[i]["metrics"]);
}

// The expected values come from Pillow and the Python models: see view_of() in tools/fixtures/networks.py.
TEST_F(Commands, ExtractAgreesWithPythonFromPicturesToFeatures) {
  here.write("clips.csv", fmt::format("id,path,label,split\nwaves,{},sea,val\n", fixture("frames").string()));
  here.write("job.toml", fmt::format(R"([models]
r2plus1d.weights = '{0}/r2plus1d/model.safetensors'
videomae.weights = '{0}/videomae'
dinov2 = {{weights = '{0}/dinov2', steps = true}}
[views.six]
frames = 4
stride = 2
clips = 2
crops = 3
resize = 28
crop = 24
filter = "bilinear"
antialias = true
[datasets.d]
format = "csv"
annotations = "clips.csv"
)",
                                     fixture("models").string()));
  const Finished finished = reelmark("extract job.toml");
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json expected = read_json_object(fixture("models/expected.json"));
  for (const std::string name : {"r2plus1d", "videomae", "dinov2"}) {
    const auto views = read_hdf5<Floats3>(here / "runs/job/features" / name / "d.six.h5", "features").at(0);
    const std::vector<std::vector<float>> theirs = expected[name];
    ASSERT_EQ(views.size(), 6);
    for (std::size_t view = 0; view < 6; ++view) {
      const float scale = std::ranges::max(theirs[view]);
      for (std::size_t i = 0; i < theirs[view].size(); ++i)
        EXPECT_NEAR(views[view].at(i), theirs[view][i], 1e-5 * scale) << name;
    }
  }

  const fs::path file = here / "runs/job/features/dinov2/d.six.h5";
  EXPECT_EQ(read_hdf5<Names>(file, "ids"), Names{"waves"});
  EXPECT_EQ(read_hdf5<Names>(file, "classes"), Names{"sea"});
  EXPECT_EQ(read_hdf5<Names>(file, "split"), Names{"val"});
  EXPECT_EQ(read_hdf5<std::vector<int>>(file, "labels"), std::vector{0});
  // The first crop of the two clips shares the frames 4 and 6.
  const Floats3 steps = read_hdf5<std::vector<Floats3>>(file, "steps").at(0);
  EXPECT_NEAR(steps[0][2][0], steps[3][0][0], 1e-5);
  EXPECT_NEAR((steps[5][0][1] + steps[5][1][1] + steps[5][2][1] + steps[5][3][1]) / 4,
              expected["dinov2"][5][1].get<double>(), 1e-5);
}

TEST_F(Commands, BgrSwapsTheChannelsThatTheNetworkSees) {
  if (shell(here, "ffmpeg -version").code != 0) GTEST_SKIP() << "needs ffmpeg";
  fs::create_directory(here / "swapped");
  shell(here, fmt::format("ffmpeg -i {} -vf colorchannelmixer=rr=0:rb=1:bb=0:br=1 swapped/%d.png",
                          shell_word(fixture("frames/%d.png"))));
  here.write("clips.csv", fmt::format("path\n{}\nswapped\n", fixture("frames").string()));
  write_job("[views.rgb]\n[views.bgr]\nchannels = 'bgr'\n");
  ASSERT_EQ(reelmark("extract job.toml").code, 0);
  const auto rgb = read_hdf5<Floats3>(here / "runs/job/features/tiny/clips.rgb.h5", "features");
  const auto bgr = read_hdf5<Floats3>(here / "runs/job/features/tiny/clips.bgr.h5", "features");
  EXPECT_EQ(bgr[0], rgb[1]);
  EXPECT_NE(bgr[0], rgb[0]);
}

TEST_F(Program, TheManualsKeysAreThoseThatTheProgramPrints) {
  EXPECT_EQ(reelmark("keys").out, read_text(source_folder() / "docs/keys.md"))
      << "run: reelmark keys > docs/keys.md";
  EXPECT_TRUE(mentions(reelmark("keys knn").out, {"| `neighbours` | A whole number from 1 | `200` |"}));
  const Finished misspelt = reelmark("keys knm");
  EXPECT_EQ(misspelt.code, 2);
  EXPECT_TRUE(mentions(misspelt.log, {"did you mean 'knn'"}));
}

}  // namespace
}  // namespace reelmark::test
