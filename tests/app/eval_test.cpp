#include <highfive/highfive.hpp>

#include "helpers/program.hpp"
#include "reelmark/data/dataset.hpp"
#include "video/synthetic.hpp"

namespace reelmark::test {
namespace {

class Eval : public Program {
 protected:
  // Copies generated videos to where `place` says, given a video's class and its number in that class.
  void lay_out(int classes, const std::function<std::string(int, int)>& place) const {
    const Dataset made = read_csv_dataset(
        here.toml("annotations = " + to_text(write_synthetic_videos(here / "made", 6, 0).string())));
    std::map<int, int> numbers;
    for (const Video& video : made.videos) {
      const std::string path = video.label < classes ? place(video.label, numbers[video.label]++) : "";
      if (!path.empty()) here.write(path + video.path.extension().string(), read_bytes(video.path));
    }
  }

  Json evaluate(const std::string& arguments, int ranks = 1) {
    last = reelmark("eval --out runs/job " + arguments, ranks);
    if (last.code != 0) throw std::runtime_error(last.log);
    return results()["results"];
  }

  std::string refusal(const std::string& arguments) const {
    const Finished finished = reelmark("eval " + arguments);
    return finished.code == 2 ? finished.log : fmt::format("exit {}", finished.code);
  }

  // Runs the command on the last line of a message.
  Finished follow(const std::string& message) const {
    const std::string advice = message.substr(message.rfind("\n  reelmark ") + 12);
    return reelmark(advice.substr(0, advice.find('\n')));
  }

  static std::string features(const std::string& name) { return shell_word(fixture("own_features/" + name)); }

  static constexpr const char* tiny =
      " tiny=random --set 'models.tiny={architecture = \"r2plus1d_18\", config.width = 8, frames = 4, stride "
      "= 1, "
      "clips = 1, resize = 32, crop = 32}'";
  Finished last;
};

TEST_F(Eval, LeavingOutEachRecordingGivesScikitLearnsPredictions) {
  const Json expected = read_json_object(fixture("own_features/expected.json"));
  for (const int ranks : {1, 3}) {
    const Json rows =
        evaluate(features("lists.pt") +
                     " --skip few_shot --set evaluations.knn.folds=15 --set 'evaluations.linear={folds = "
                     "15, standardise = true, weight_decay = 0.1}'",
                 ranks);
    ASSERT_EQ(rows.size(), 2);
    for (const Json& row : rows) {
      EXPECT_EQ(outcomes(row)["predictions"], expected[row["task"].get<std::string>()]) << row["task"];
      EXPECT_EQ(row["counts"]["scored"], 30);
      EXPECT_EQ(row["counts"]["train"], 28);
    }
  }
}

TEST_F(Eval, CrossValidatesAFolderWithoutSplitsAndSavesAJobThatRepeatsIt) {
  lay_out(
      3, [](int label, int i) { return fmt::format("my data/c{}/take{}{}_clip{}", label, label, i / 2, i); });
  const Json rows = evaluate(std::string("'my data'") + tiny, 2);
  EXPECT_TRUE(mentions(last.out, {"my_data has 18 labelled videos in 3 classes", "5-fold",
                                  "clips of 9 recordings", "Episodes are 3-way", "runs/job/job.toml"}));
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0]["settings"]["folds"], 5);
  EXPECT_EQ(rows[3]["settings"]["shots"], 2);  // A class has three recordings.
  EXPECT_EQ(rows[3]["settings"]["draw"], "recordings");
  const Json folds = outcomes(rows[0])["folds"];
  for (std::size_t i = 0; i < 18; i += 2) EXPECT_EQ(folds[i], folds[i + 1]);
  EXPECT_EQ(outcomes(rows[1])["folds"], folds);

  fs::copy(here / "runs/job/job.toml", here / "job.toml");
  const Json again = run();
  EXPECT_EQ(again["work"]["features_computed"], 0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(again["results"][i]["hashes"], rows[i]["hashes"]);
    EXPECT_EQ(again["results"][i]["metrics"], rows[i]["metrics"]);
  }
}

TEST_F(Eval, ExportedFeaturesKeepTheirRecordings) {
  lay_out(2, [](int label, int i) { return fmt::format("d/c{}/person{}/{}", label, i / 2, i); });
  const Json direct = evaluate(std::string("d --only knn --set datasets.d.class_level=1") + tiny);
  EXPECT_TRUE(mentions(last.out, {"3-fold"}));
  const Finished exported = reelmark("extract runs/job/job.toml --out exported");
  const Json from_file = evaluate(trimmed(exported.out) + " --only knn");
  EXPECT_EQ(outcomes(from_file[0])["folds"], outcomes(direct[0])["folds"]);
  EXPECT_EQ(from_file[0]["metrics"], direct[0]["metrics"]);
}

TEST_F(Eval, ScoresTheValidationSplitIfNoTestVideoHasALabel) {
  lay_out(3, [](int label, int i) {
    if (i == 5) return fmt::format("d/test/{}", label);
    return i < 3 + label / 2 ? fmt::format("d/train/c{}/{}", label, i)
                             : fmt::format("d/val/c{}/{}", label, i);
  });
  const Json rows = evaluate(std::string("d") + tiny);
  EXPECT_TRUE(mentions(last.out, {"The validation split is scored, with 5 videos", "10 training videos",
                                  "2-way", "enough for 1 shot", "leave out 1 class"}));
  ASSERT_EQ(rows.size(), 3);
  const Json scored = outcomes(rows[0]);
  for (const std::string id : scored["ids"]) EXPECT_TRUE(id.starts_with("val/"));
  EXPECT_EQ(rows[2]["counts"]["scored"], 4);
  EXPECT_TRUE(mentions(reelmark("report runs/job").out,
                       {"Scored on the validation split", "Intervals are over episodes"}));
}

TEST_F(Eval, FindsListsAndHuggingFaceFolders) {
  std::map<std::string, std::string> lists;
  lay_out(2, [&](int label, int i) {
    const std::string split = i < 4 ? "train" : "validation";
    lists["hub/data/" + split + "/metadata.jsonl"] +=
        to_text({{"file_name", fmt::format("{}{}.mp4", label, i)}, {"label", label}}) + '\n';
    lists["lists/" + split + ".csv"] += fmt::format("../hub/data/{}/{}{}.mp4 {}\n", split, label, i, label);
    return fmt::format("hub/data/{}/{}{}", split, label, i);
  });
  for (const auto& [file, text] : lists) here.write(file, text);
  const Json first = evaluate(std::string("hub --only knn") + tiny)[0];
  for (const std::string data : {"lists", "lists/train.csv lists/validation.csv"}) {
    const Json row = evaluate(data + tiny + " --only knn")[0];
    EXPECT_TRUE(mentions(last.out, {"lists has 12", "The validation split is scored, with 4 videos"}));
    EXPECT_EQ(row["hashes"]["data"], first["hashes"]["data"]);
  }
}

TEST_F(Eval, FindsFeaturesAndTheirLabels) {
  evaluate(features("features.npy") + " --only knn");
  EXPECT_TRUE(mentions(last.out, {"The labels are those in labels.npy", "30 labelled videos in 3 classes"}));
  const Json first = evaluate(features("dino") + " --only knn")[0];
  EXPECT_TRUE(mentions(last.out, {"The test split is scored, with 12 videos"}));
  const Json listed = evaluate(features("features.npy") + ' ' + features("table.csv") + " --only knn")[0];
  EXPECT_EQ(outcomes(listed)["predictions"], outcomes(first)["predictions"]);
}

TEST_F(Eval, ReadsTheRecordingsBesideALoneArray) {
  std::string groups;
  for (int row = 0; row < 30; ++row) groups += fmt::format("take{}\n", row / 2);
  here.write("ucf_net/groups.txt", groups);
  for (const std::string file : {"features.npy", "labels.npy"})
    fs::copy(fixture("own_features/" + file), here / "ucf_net");
  for (const std::string data :
       {"ucf_net", "ucf_net/features.npy", "ucf_net/features.npy ucf_net/labels.npy"})
    EXPECT_EQ(evaluate(data + " --only knn")[0]["settings"]["recordings"], 15) << data;
  EXPECT_TRUE(mentions(reelmark("report runs/job").out, {"5-fold CV"}));
}

TEST_F(Eval, AVideosNameNeverMakesItsFeaturesLabels) {
  for (const char* file : {"a/a3Kd-Y_9xQw", "a/archery target", "b/class_0", "b/y_1"})
    here.write(fmt::format("d/{}.pt", file), read_bytes(fixture("own_features/one_video.pt")));
  reelmark("eval d --only none");
  EXPECT_TRUE(mentions(read_text(here / "runs/d/job.toml"), {"4 labelled videos in 2 classes"}));
}

TEST_F(Eval, FindsTheVideosOfAListAndTheLabelsOfCaptions) {
  std::string list = "video,label\n";
  lay_out(2, [&](int label, int i) {
    list += fmt::format("{0}{1}.mp4,c{0}\n", label, i);
    return fmt::format("flat/videos/{}{}", label, i);
  });
  here.write("flat/labels.csv", list);
  std::string captions = "file_name,text\n";
  lay_out(2, [&](int label, int i) {
    captions += fmt::format("c{}/{}.mp4,Some stripes\n", label, i);
    return fmt::format("hub/c{}/{}", label, i);
  });
  here.write("hub/metadata.csv", captions);
  const Json listed = evaluate(std::string("flat --only knn") + tiny)[0];
  EXPECT_EQ(listed["counts"]["scored"], 12);
  EXPECT_EQ(evaluate(std::string("hub --only knn") + tiny)[0]["hashes"]["data"], listed["hashes"]["data"]);
}

TEST_F(Eval, NamesModelsAfterTheirFiles) {
  lay_out(2, [](int label, int i) { return fmt::format("d/c{}/{}", label, i); });
  for (const char* file :
       {"a/best.pt", "b/net.v2.pt", "c/net.v2.pt", "run/ck/epoch=1.pt", "run/ck/epoch=2.pt"})
    here.write(file, "");
  EXPECT_EQ(
      reelmark("eval d a/best.pt b/net.v2.pt c/net.v2.pt 'run/ck/epoch=*.pt' owner/Net-1.5 hf:owner/other@v1 "
               "--model mine=a/best.pt --only none")
          .code,
      2);
  const Json models = parse_toml(read_text(here / "runs/d/job.toml"), "", {}).to_json()["models"];
  const auto at = [&](const char* path) {
    return Json{{"weights", (fs::canonical(here.path()) / path).string()}};
  };
  EXPECT_EQ(models, (Json{{"a-best", at("a/best.pt")},
                          {"b-net_v2", at("b/net.v2.pt")},
                          {"c-net_v2", at("c/net.v2.pt")},
                          {"ck-epoch", at("run/ck/epoch=*.pt")},
                          {"Net-1_5", {{"weights", "hf:owner/Net-1.5"}}},
                          {"other", {{"weights", "hf:owner/other@v1"}}},
                          {"mine", at("a/best.pt")}}));
  // A path with a typo is not sent to the hub.
  for (const std::string model : {"a/bets", "z/best.pt", "dinov2-small"})
    EXPECT_TRUE(mentions(refusal("d " + model), {model + " does not exist", "reelmark eval DATA hf:"}));
}

TEST_F(Eval, NeverReplacesAJobThatWasEdited) {
  evaluate(features("plain.npz") + " --only knn");
  evaluate(features("plain.npz") + " --only knn --set seed=3");
  EXPECT_FALSE(exists(here / "runs/job/job-2.toml"));
  const std::string edited = "# Mine.\n" + read_text(here / "runs/job/job.toml");
  EXPECT_TRUE(mentions(edited, {"seed = 3"}));
  here.write("runs/job/job.toml", edited);
  evaluate(features("plain.npz") + " --only knn");
  EXPECT_EQ(read_text(here / "runs/job/job.toml"), edited);
  EXPECT_TRUE(mentions(last.out, {"The job is runs/job/job-2.toml"}));
}

TEST_F(Eval, ErrorsSayWhatWasFoundWhatWasExpectedAndWhatToTry) {
  lay_out(2, [](int label, int i) { return fmt::format("videos/c{}/{}", label, i); });
  here.write("job.toml", "");
  here.write("empty/notes.docx", "");
  EXPECT_TRUE(mentions(refusal("vidoes m"), {"vidoes does not exist", "expected a folder", "'videos'"}));
  EXPECT_TRUE(mentions(refusal("videos"), {"no MODEL", "reelmark eval videos facebook/dinov2-small"}));
  EXPECT_TRUE(mentions(refusal("owner/net videos"), {"reelmark eval videos owner/net"}));
  EXPECT_TRUE(mentions(refusal("job.toml"), {"found a job file", "reelmark run job.toml"}));
  EXPECT_TRUE(mentions(refusal("empty random"), {"1 .docx file", "CLASS/video.mp4", "reelmark eval"}));
  EXPECT_TRUE(mentions(refusal(features("plain.npz") + " owner/net"), {"expected no MODEL"}));
  EXPECT_FALSE(exists(here / "runs"));
}

TEST_F(Eval, TheCommandThatAnErrorGivesWorks) {
  for (const char* file : {"layers.npz", "maps.npz"})
    EXPECT_EQ(follow(refusal(features(file) + " --only knn")).code, 0) << file;

  lay_out(2, [](int label, int i) { return fmt::format("it's/c{}/session{}_part{}", label, label, i); });
  const std::string message = refusal(std::string(R"("it's" --only knn)") + tiny);
  EXPECT_TRUE(mentions(message, {"12 videos of 2 recordings", "clips of 'session0'"}));
  EXPECT_EQ(follow(message).code, 0);

  here.write("it's/c0/broken.mp4", "not a video");
  const Finished failed = follow(message);
  EXPECT_EQ(failed.code, 1);
  const Finished allowed = follow(failed.log);
  EXPECT_EQ(allowed.code, 0);
  EXPECT_TRUE(mentions(allowed.out, {"partial", "12 of 13"}));
}

TEST_F(Eval, RefusesAFeatureFilesRecordingInTwoSplits) {
  {
    HighFive::File file((here / "own.h5").string(), HighFive::File::Create);
    file.createDataSet("features", std::vector<std::vector<float>>{{1, 0}, {0, 1}, {2, 1}, {1, 2}});
    file.createDataSet("labels", std::vector{0, 1, 0, 1});
    file.createDataSet("ids", Names{"a", "b", "c", "d"});
    file.createDataSet("split", Names{"train", "train", "test", "test"});
    file.createDataSet("groups", Names{"ann", "bob", "ann", "eve"});
  }
  EXPECT_TRUE(mentions(refusal("own.h5"), {"a source video", "from ann"}));
}

TEST_F(Eval, RefusesARecordingInTwoSplits) {
  lay_out(2, [](int label, int i) {
    return fmt::format("d/{}/c{}/take{}{}_clip{}", i < 3 ? "train" : "test", label, label, i / 2, i);
  });
  EXPECT_TRUE(
      mentions(refusal(std::string("d") + tiny), {"a source video", "take01", "group_pattern = false"}));
}

}  // namespace
}  // namespace reelmark::test
