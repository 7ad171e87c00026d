#pragma once

#include <numeric>

#include "cli/classified.hpp"

// V-JEPA 2's released classifier on real clips of Something-Something v2, against transformers' logits.
namespace reelmark::test {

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
    for (auto [name, probability] : top_probabilities(outcomes, 0)) {
      std::string plain = name;
      std::erase_if(plain, [](char letter) { return letter == '[' || letter == ']'; });
      const double wanted = expected.at(std::stoul(to_plain_text(numbers.at(plain)))) / total;
      // The top class has nearly all of the probability, so the others are held to a share of their own.
      EXPECT_NEAR(probability, wanted, std::min(0.02, 0.25 * wanted)) << name;
    }
  }
};

}  // namespace reelmark::test
