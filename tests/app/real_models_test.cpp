// Released checkpoints from the hub, on real videos. Each test is skipped if either is missing.
#include <numeric>

#include "app/classified.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

// V-JEPA 2's released classifier on a clip of Something-Something v2, against transformers' logits.
class RealVjepa : public Program {
 protected:
  static constexpr const char* model = "facebook/vjepa2-vitl-fpc16-256-ssv2";
  static constexpr const char* clip = "videos/class5_0.webm";

  void SetUp() override {
    if (!fs::exists(folder() / clip)) GTEST_SKIP() << "needs the clips in " << folder();
    if (const auto cause = why_hub_lacks(here, model)) GTEST_SKIP() << *cause;
    here.write("clips.csv", fmt::format("path,label\n{},Closing something\n", (folder() / clip).string()));
    here.write("job.toml", fmt::format("include = ['{}']\n[models.vjepa]\nweights = 'hf:{}'\n"
                                       "[datasets.mine]\nannotations = 'clips.csv'\n",
                                       (source_folder() / "jobs/classify.toml").string(), model));
  }

  static fs::path folder() { return real_videos() / "ssv2"; }

  static void expect_transformers_probabilities(const Json& outcomes) {
    std::vector<double> expected;
    const std::string lines = read_text(folder() / "expected.jsonl");
    for (const std::string_view line : lines_of(lines)) {
      if (line.find(clip) != std::string_view::npos) Json::parse(line)["logits"].get_to(expected);
    }
    ASSERT_EQ(expected.size(), 174);
    for (double& value : expected) value = std::exp(value);
    const double total = std::accumulate(expected.begin(), expected.end(), 0.0);
    const Json numbers = read_json_object(folder() / "something-something-v2-labels.json");
    EXPECT_EQ(outcomes["places"], Json::array({0}));
    for (const auto& [name, probability] : top_probabilities(outcomes, 0)) {
      std::string plain = name;
      std::erase_if(plain, [](char letter) { return letter == '[' || letter == ']'; });
      const double wanted = expected.at(std::stoul(to_plain_text(numbers.at(plain)))) / total;
      // The top class has nearly all of the probability, so the others are held to a share of their own.
      EXPECT_NEAR(probability, wanted, std::min(0.02, 0.25 * wanted)) << name;
    }
  }
};

TEST_F(RealVjepa, ClassifiesAClipAsTransformersDoes) {
  expect_transformers_probabilities(outcomes(run()["results"][0]));
}

class RealImageModels : public Program {
 protected:
  // Each library's own preprocessing made the expected features, so this tests the default views too.
  void expect_released_features(const std::string& file, std::size_t count) {
    here.write("clips.csv",
               fmt::format("id,path,label,split\nwaves,{},sea,val\n", fixture("frames").string()));
    here.write("job.toml", "datasets.d = {format = 'csv', annotations = 'clips.csv'}");
    const Json released = read_json_object(fixture(file));
    ASSERT_EQ(released.size(), count);
    for (const auto& [model, values] : released.items()) {
      if (const auto cause = why_hub_lacks(here, model)) GTEST_SKIP() << *cause;
      const Finished finished = reelmark("extract job.toml --model m=hf:" + model);
      ASSERT_EQ(finished.code, 0) << finished.log;
      const auto ours = read_hdf5<Floats3>(here / "runs/job/features/m/d.h5", "features").at(0).at(0);
      const std::vector<float> theirs = values;
      ASSERT_EQ(ours.size(), theirs.size());
      float error = 0;
      for (std::size_t i = 0; i < ours.size(); ++i) error = std::max(error, std::abs(ours[i] - theirs[i]));
      EXPECT_LT(error / std::ranges::max(theirs), 1e-4) << model;
    }
  }
};

TEST_F(RealImageModels, ResNet50GivesTheFeaturesOfTransformersAndTimm) {
  expect_released_features("resnets/released.json", 2);
}

TEST_F(RealImageModels, VitGivesTheFeatureOfTransformers) {
  expect_released_features("backbones/released.json", 1);
}

using RealDinov2 = Program;

TEST_F(RealDinov2, GivesTheManualsFigures) {
  const fs::path clips = real_videos() / "actions/clips.csv";
  if (!fs::exists(clips)) GTEST_SKIP() << "needs " << clips;
  if (const auto cause = why_hub_lacks(here, "facebook/dinov2-small")) GTEST_SKIP() << *cause;
  const Finished finished =
      shell(here, fmt::format("CLIPS={} ", shell_word(clips)) +
                      command(fmt::format("run {} --out runs/job --model dino=hf:facebook/dinov2-small",
                                          shell_word(source_folder() / "jobs/my-videos.toml"))));
  ASSERT_EQ(finished.code, 0) << finished.log;
  const std::string manual = read_text(source_folder() / "docs/attentive.md");
  const Json rows = results()["results"];
  // Another processor's rounding may change one of the probe's 50 videos, or a few of 50,000 queries.
  const std::vector<std::pair<std::string, double>> figures = {
      {"72.0", 2.01}, {"53.03", 0.05}, {"72.29", 0.05}};
  ASSERT_EQ(rows.size(), figures.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& [figure, tolerance] = figures[i];
    EXPECT_TRUE(mentions(manual, {fmt::format("| {:.1f} |", std::stod(figure))}));
    EXPECT_NEAR(100 * rows[i]["metrics"]["accuracy"]["value"].get<double>(), std::stod(figure), tolerance);
  }
}

}  // namespace
}  // namespace reelmark::test
