#include "helpers/files.hpp"
#include "models/probe_file.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/attentive/probe_choice.hpp"
#include "tasks/attentive/probe_training.hpp"
#include "video/sampling.hpp"

namespace reelmark::test {
namespace {

TEST(VjepaSegments, HaveTheAuthorsFrames) {
  const Json cases = read_json_object(fixture("attentive/expected.json"))["frames"];
  ASSERT_EQ(cases.size(), 52);
  for (const Json& each : cases) {
    const Json& protocol = each["protocol"];
    const View view{.frames = protocol[1],
                    .sampling = View::Sampling::stride,
                    .rate = protocol[2],
                    .clips = protocol[0],
                    .starts = View::Starts::segments};
    EXPECT_EQ(Json(sample_frames(view, {each["count"].get<std::size_t>(), 30})), each["indices"])
        << each["count"] << protocol;
  }
}

// The authors draw each clip's start on its own, from 0 up to the segment's length less the clip's.
TEST(VjepaSegments, StartAnywhereInTheirOwnPartInTraining) {
  const View view{.frames = 4,
                  .sampling = View::Sampling::stride,
                  .rate = 2,
                  .clips = 2,
                  .starts = View::Starts::segments};
  std::set<std::pair<std::size_t, std::size_t>> starts;
  for (int i = 0; i < 200; ++i) {
    const std::vector<std::size_t> frames =
        joined_training_frames(view, {22, 30}, RandomStream(0, "frames", i));
    EXPECT_EQ(frames[3] - frames[0], 7);
    starts.emplace(frames[0], frames[4]);
  }
  EXPECT_EQ(starts.size(), 9);
  EXPECT_EQ(*starts.begin(), (std::pair<std::size_t, std::size_t>(0, 11)));
  EXPECT_EQ(*starts.rbegin(), (std::pair<std::size_t, std::size_t>(2, 13)));
}

TEST(Lanes, GiveEachVideoOnceAnEpochAndKeepItOnOneRank) {
  const Lanes lanes(103, 10, 7);
  ASSERT_EQ(lanes.steps_per_epoch(), 11);
  EXPECT_EQ(lanes.batch_size(10), 3);
  std::map<std::size_t, std::size_t> rank_of;
  std::set<std::vector<std::size_t>> orders;
  for (std::size_t epoch = 0; epoch < 3; ++epoch) {
    std::vector<std::size_t> alone;
    for (const Lanes::Place& place : lanes.share(epoch, 0, 1)) alone.push_back(place.item);
    EXPECT_EQ(std::set(alone.begin(), alone.end()).size(), 103);
    std::vector<std::size_t> shared(103);
    for (std::size_t rank = 0; rank < 4; ++rank) {
      for (const Lanes::Place& place : lanes.share(epoch, rank, 4)) {
        shared.at(place.number - epoch * 103) = place.item;
        EXPECT_EQ(rank_of.try_emplace(place.item, rank).first->second, rank);
      }
    }
    EXPECT_EQ(shared, alone);
    orders.insert(alone);
  }
  EXPECT_EQ(orders.size(), 3);
}

TEST(ProbeRecipe, SuitsAnyNumberOfVideosByDefault) {
  const ProbeRecipe recipe;
  for (const auto& [videos, batch, epochs] :
       {std::array{1, 1, 100}, {100, 15, 15}, {9537, 251, 10}, {170'000, 256, 10}}) {
    EXPECT_EQ(recipe.batch_size_for(videos), batch);
    EXPECT_EQ(recipe.epochs_for(videos), epochs);
  }
}

// Probe k is right on the videos of fold k alone, so only a choice that saw a video's label could get it
// right.
TEST(ProbeChoice, NoVideoHelpsToChooseItsOwnProbe) {
  std::vector<Matrix> probabilities;
  std::vector<int> groups;
  for (int video = 0; video < 20; ++video) {
    groups.push_back(video < 4 ? 3 : video);
    Matrix& each = probabilities.emplace_back(5, 2);
    for (int probe = 0; probe < 5; ++probe) each.row(probe)[probe == groups.back() % 5 ? 0 : 1] = 1;
  }
  const std::vector<int> labels(20, 0);
  EXPECT_EQ(best_probe(probabilities, labels), 3);
  const std::vector<std::size_t> chosen = best_probes_on_other_folds(probabilities, labels, groups);
  for (int video = 0; video < 20; ++video) EXPECT_EQ(chosen[video], groups[video] % 5 == 3 ? 4 : 3) << video;
}

TEST(ProbeChoice, EqualHitsGoToTheSurerProbe) {
  Matrix video(2, 2);
  video.values = {0.6F, 0.4F, 0.9F, 0.1F};
  EXPECT_EQ(best_probe(std::array{video}, std::array{0}), 1);
}

class ProbeFiles : public ::testing::Test {
 protected:
  // Meta's probe, with each key under each of the prefixes.
  void write(const Names& prefixes, nn::NamedTensors tensors = {}) const {
    const std::string own = "classifiers.0.module.";
    for (const auto& [key, tensor] : nn::open_checkpoint(fixture("attentive/probe.pt")).tensors) {
      for (const std::string& prefix : prefixes) tensors[prefix + key.substr(own.size())] = tensor;
    }
    nn::write_safetensors(here / "probe", {.tensors = tensors});
  }
  ProbeFile open(const std::string& keys = "") const {
    return ProbeFile::open(ProbeOptions(Options(here.toml("probe = 'probe'\nprobe_heads = 4\n" + keys))));
  }

  Scratch here;
};

TEST_F(ProbeFiles, AWholeGridNeedsAChoice) {
  Names prefixes;
  for (int i = 0; i < 12; ++i) prefixes.push_back(fmt::format("classifiers.{}.module.", i));
  write(prefixes);
  EXPECT_TRUE(
      mentions(message_of<InputError>([&] { open(); }), {"has 12 probes", "probe_index, from 0 to 11"}));
  const ProbeFile probe = open("probe_index = 10");
  EXPECT_EQ(probe.prefix, prefixes[10]);
  EXPECT_EQ((std::array{probe.shape.width, probe.shape.depth, probe.shape.classes}),
            (std::array<std::int64_t, 3>{40, 2, 3}));
}

TEST_F(ProbeFiles, OnlyTheProjectionThatVjepa1NeverAppliesMayBeLeftOver) {
  const std::string block = "classifier.module.pooler.cross_attention_block.";
  write({"classifier.module."}, {{block + "xattn.proj.weight", at::ones({40, 40})}});
  EXPECT_EQ(open().prefix, "classifier.module.");
  write({"classifier.module."}, {{block + "gamma", at::ones({40})}});
  EXPECT_TRUE(mentions(message_of<InputError>([&] { open(); }), {"gamma' has no place"}));
}

}  // namespace
}  // namespace reelmark::test
