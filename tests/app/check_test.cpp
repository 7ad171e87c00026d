#include "app/on_stand_ins.hpp"
#include "app/stripes.hpp"

namespace reelmark::test {
namespace {

std::string texts_of(const Json& report, const std::string& severity) {
  std::string texts;
  for (const Json& problem : report["problems"]) {
    if (problem["severity"] == severity) texts += to_plain_text(problem["text"]) + '\n';
  }
  return texts;
}

TEST_F(OnStripes, CheckListsEveryProblemInOnePass) {
  here.write("east/000.mp4", "not a video");
  fs::remove(here / "west/001.mp4");
  here.write("copy.mp4", read_bytes(here / "north/000.mp4"));
  here.write("clips.csv",
             read_text(here / "clips.csv") + "copy.mp4,north,test\nx.mp4,north,tset\ny.mp4,north,trian\n");
  std::string weights = read_bytes(fixture("models/r2plus1d/model.safetensors"));
  here.write("sweep/1.safetensors", weights.substr(0, 1000));
  here.write("sweep/2.safetensors", "");
  here.write("sweep/3.safetensors", weights.replace(weights.size() - 4000, 4000, 4000, '\xff'));
  write_job(std::string(both_tasks) +
            "[evaluations.typo]\ntask = 'knn'\nneigbours = 3\n[models.sweep]\nweights = 'sweep/*'\n"
            "[datasets.absent]\nformat = 'csv'\nannotations = 'absent.csv'\n");

  for (const int ranks : {1, 2}) {
    const Finished finished = reelmark("check job.toml --json", ranks);
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(
        texts_of(Json::parse(finished.out), "error"),
        {"east/000.mp4: ", "west/001.mp4: ", "copy.mp4", "clips.csv:51", "clips.csv:52", "1.safetensors",
         "2.safetensors", "NaN", "did you mean 'neighbours'", "absent.csv does not exist"}));
  }
  EXPECT_FALSE(fs::exists(here / "runs"));
}

TEST_F(OnStandIns, CheckNamesEveryMissingWeightAndTheListThatIsAbsent) {
  std::string weights = read_bytes(fixture("models/r2plus1d/model.safetensors"));
  for (const std::string key : {"layer1.0.conv1.1.bias", "layer4.1.conv2.1.bias"})
    weights[weights.find(key)] = 'L';
  here.write("two.safetensors", weights);
  const fs::path lists = here / "data/finegym/annotations";
  fs::rename(lists / "gym99_train_element_v1.0.txt", lists / "gym99_train_element_v1.1.txt");
  fs::rename(lists / "gym99_val_element.txt", lists / "GYM99_VAL_ELEMENT.TXT");
  here.write(lists / "gym99_categories.txt", "Categories\n");
  const Json report =
      Json::parse(shipped("check", "severe.toml", {}, "--json --only gym99 --model cnn=two.safetensors").out);
  EXPECT_TRUE(
      mentions(texts_of(report, "error"), {"'layer1.0.conv1.1.bias' is missing",
                                           "'layer4.1.conv2.1.bias' is missing", "gym99_categories.txt:1"}));
  EXPECT_TRUE(mentions(texts_of(report, "warning"),
                       {"has no gym99_train_element_v1.0.txt", "test split has 7 videos"}));
}

TEST_F(OnStripes, CheckTellsWhatIsCachedAndWhatItWillCost) {
  write_job(
      "[evaluations.probe]\ntask = 'knn'\n"
      "[evaluations.tuned]\ntask = 'finetune'\nepochs = 2\nclips_per_epoch = 1\n");
  const auto check = [&](const std::string& flags) {
    return Json::parse(reelmark("check job.toml --json " + flags).out);
  };
  const Json before = check("");
  EXPECT_EQ(before["ok"], true);
  EXPECT_EQ(before["features"][0]["missing"], 48);
  EXPECT_EQ(before["features"][0]["bytes"], 48 * 2 * 64 * 4);
  const double forward = before["features"][0]["flops"].get<double>() / (48 * 2);
  EXPECT_GT(forward, 1e6);
  // Two epochs, each tried on three clips of the test videos, and the tests of the last and the best.
  EXPECT_DOUBLE_EQ(before["plan"][1]["flops"].get<double>(), forward * (2 * (32 * 3 + 16 * 3) + 2 * 16 * 2));

  run();
  const Finished after = reelmark("check job.toml");
  EXPECT_EQ(after.code, 0);
  EXPECT_TRUE(mentions(after.out, {"plan: 2 rows", "cached", "0 errors"}));
  EXPECT_EQ(check("")["total"]["flops"], 0);
  EXPECT_EQ(check("--device cuda")["total"], before["total"]);  // A GPU's features are others.

  fs::remove(here / "west/001.mp4");
  const Json lenient = check("--set max_failed=0.1");
  EXPECT_EQ(lenient["ok"], true);
  EXPECT_TRUE(mentions(texts_of(lenient, "warning"), {"west/001.mp4"}));
}

}  // namespace
}  // namespace reelmark::test
