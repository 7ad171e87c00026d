#include "app/classified.hpp"
#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

class ClassifyTask : public Program {
 protected:
  ClassifyTask() { fs::copy(fixture("classifiers/vjepa2"), here / "vjepa"); }

  // Runs the shipped job on one video, listed once for each label.
  Finished classify(const Names& labels, const std::string& flags = "", int ranks = 1) const {
    std::string list = "id,path,label\n";
    for (const std::string& label : labels)
      list += fmt::format("{0},{1},{0}\n", label, fixture("frames").string());
    here.write("clips.csv", list);
    return shell(here, "CLIPS=$PWD/clips.csv " +
                           command(fmt::format("run {} --out runs/job --model v=vjepa {}",
                                               shell_word(source_folder() / "jobs/classify.toml"), flags),
                                   ranks));
  }
};

TEST_F(ClassifyTask, GivesTheProbabilitiesOfTransformersProcessorAndModel) {
  const Finished finished = classify({"crane", "hurling sport", "Moving Something Down"}, "", 2);
  ASSERT_EQ(finished.code, 0) << finished.log;
  const Json row = results()["results"][0];
  const Json found = outcomes(row);
  // transformers ranks them first, second and last of seven.
  EXPECT_EQ(found["places"], Json::array({0, 1, 6}));
  EXPECT_NEAR(row["metrics"]["accuracy"]["value"].get<double>(), 1.0 / 3, 1e-9);
  EXPECT_NEAR(row["metrics"]["top5"]["value"].get<double>(), 2.0 / 3, 1e-9);
  Json expected = read_json_object(fixture("classifiers/vjepa2_on_frames.json"));
  expected["hurling sport"] = expected["Hurling (sport)"];
  const auto top = top_probabilities(found, 0);
  EXPECT_EQ(top.size(), 5);
  for (const auto& [name, probability] : top)
    EXPECT_NEAR(probability, expected.at(name).get<double>(), 0.002) << name;
}

TEST_F(ClassifyTask, MatchesByNumberAndNamesWhatItCannotMatch) {
  ASSERT_EQ(classify({"3", "1"}).code, 0);
  EXPECT_EQ(outcomes(results()["results"][0])["places"], Json::array({0, 6}));
  const Finished unknown = classify({"Waving", "Skiing", "CRANE"});
  EXPECT_EQ(unknown.code, 2);
  EXPECT_TRUE(mentions(unknown.log, {"2 labels", "'Skiing'", "'CRANE'", "classes"}));
  EXPECT_TRUE(mentions(classify({"1", "7"}).log, {"'7'", "from 0 to 6"}));
}

TEST_F(ClassifyTask, NewNamesGiveANewRowFromTheSameProbabilities) {
  keeps_rows = true;
  ASSERT_EQ(classify({"crane"}).code, 0);
  Json config = read_json_object(here / "vjepa/config.json");
  std::swap(config["id2label"]["3"], config["id2label"]["1"]);
  here.write("vjepa/config.json", to_text(config));
  ASSERT_EQ(classify({"crane"}).code, 0);
  EXPECT_EQ(outcomes(results()["results"][0])["places"], Json::array({6}));
  EXPECT_EQ(work_of(results()), (std::vector{0, 0, 1}));

  const std::string named = "--set evaluations.classify.classes=names.txt";
  here.write("names.txt", "a\nb\nc\n");
  EXPECT_TRUE(mentions(classify({"c"}, named).log, {"names 3 classes", "has 7"}));
  here.write("names.txt", "a\nb\nc\nd\ne\nf\ng\n");
  ASSERT_EQ(classify({"c"}, named).code, 0);
  EXPECT_EQ(outcomes(results()["results"][0])["places"], Json::array({1}));
}

TEST_F(ClassifyTask, AModelWithoutAClassifierIsRefused) {
  const Finished finished = classify({"1"}, "--model v=" + shell_word(fixture("models/dinov2")));
  EXPECT_EQ(finished.code, 2);
  EXPECT_TRUE(mentions(finished.log, {"needs a checkpoint with a classifier", "linear"}));
}

TEST_F(ClassifyTask, TheShippedSsv2JobShowsThePublishedFigure) {
  here.write("data/ssv2/labels/labels.json", R"({"Moving something up": "0", "Waving": "1"})");
  here.write("data/ssv2/labels/train.json", R"([{"id": "1", "template": "Waving"}])");
  here.write("data/ssv2/labels/validation.json", R"([{"id": "2", "template": "Moving [something] up"}])");
  const fs::path videos = here / "data/ssv2/20bn-something-something-v2";
  fs::create_directories(videos);
  for (const char* id : {"1", "2"}) fs::copy(fixture("frames"), videos / id);
  const Finished finished =
      shell(here, "REELMARK_DATA=$PWD/data " +
                      command(fmt::format("run {} --out runs/job --model vjepa=vjepa",
                                          shell_word(source_folder() / "jobs/classify-ssv2.toml"))));
  ASSERT_EQ(finished.code, 0) << finished.log;
  EXPECT_EQ(outcomes(results()["results"][0])["places"], Json::array({3}));
  EXPECT_TRUE(mentions(finished.out, {"72.39", "not the published videos", "our settings"}));
}

using ClassifyFinetuned = OnStripes;

// DINOv2 and V-JEPA 2 go through finetuning here too.
TEST_F(ClassifyFinetuned, ItsFileScoresAsItsOwnTestDid) {
  for (const char* weights : {"models/r2plus1d", "models/dinov2", "classifiers/vjepa2"}) {
    SCOPED_TRACE(weights);
    const std::string data = "[datasets.clips]\nformat = 'csv'\nannotations = 'clips.csv'\n";
    here.write("job.toml", data + fmt::format(R"([models.m]
weights = '{}'
frames = 4
resize = 28
crop = 28
clips = 2
[evaluations.e]
task = 'finetune'
epochs = 2
clips_per_epoch = 1
batch_size = 8
)",
                                              fixture(weights).string()));
    const Json tuned = run()["results"][0];
    const Json expected = outcomes(tuned);
    fs::copy_file(here / "runs/job" / to_plain_text(tuned["weights_file"]), here / "tuned.safetensors",
                  fs::copy_options::overwrite_existing);
    here.write("job.toml",
               data + "[models.m]\nweights = 'tuned.safetensors'\n[evaluations.e]\ntask = 'classify'\n");
    const Json found = outcomes(run()["results"][0]);
    EXPECT_EQ(found["places"], expected["places"]);
    EXPECT_EQ(found["predictions"], expected["predictions"]);
  }
}

TEST_F(ClassifyFinetuned, AnotherTestPrecisionDoesNotTrainAgain) {
  write_job("[evaluations.e]\ntask = 'finetune'\nepochs = 1\nclips_per_epoch = 1\n");
  const Json first = run()["results"][0];
  for (const std::string precision : {"bf16", "fp16"}) {
    const Finished finished = reelmark("run job.toml --set models.tiny.precision=" + precision);
    ASSERT_EQ(finished.code, 0) << finished.log;
    EXPECT_EQ(occurrences(finished.log, "epoch 1 of 1"), 0);
    EXPECT_EQ(results()["results"][0]["precision"], precision);
    EXPECT_EQ(results()["results"][0]["weights_file"], first["weights_file"]);
  }
  EXPECT_EQ(occurrences(reelmark("run job.toml --set evaluations.e.precision=bf16").log, "epoch 1 of 1"), 1);
}

}  // namespace
}  // namespace reelmark::test
