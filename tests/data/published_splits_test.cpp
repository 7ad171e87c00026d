#include "data/published_splits.hpp"

#include <algorithm>
#include <set>

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

using Indices = std::vector<std::size_t>;

TEST(Overlap, NamesSharedClassesAndFootage) {
  const Dataset dataset = {.classes = {"run", "hop", "sit"},
                           .videos = {{.id = "a", .path = "x/1.mp4", .segment = {0, 2}, .label = 0},
                                      {.id = "b", .path = "x/1.mp4", .segment = {2, 4}, .label = 1},
                                      {.id = "c", .path = "x/./1.mp4", .segment = {1, 3}, .label = 2},
                                      {.id = "d", .label = 0},
                                      {.id = "e"},
                                      {.id = "f"}}};
  EXPECT_EQ(find_overlap(dataset, Indices{0, 4}, Indices{1, 5}), std::nullopt);
  EXPECT_EQ(find_overlap(dataset, Indices{0}, Indices{2}), "1 video ('c')");
  EXPECT_EQ(find_overlap(dataset, Indices{0}, Indices{3}), "1 class ('run')");
  EXPECT_EQ(find_overlap(dataset, Indices{0, 1, 3, 4}, Indices{0, 1, 3, 4}),
            "2 classes ('run', 'hop') and 4 videos ('a', 'b', 'd', ...)");
}

TEST(Overlap, IsKnownBetweenTheTwoSsv2Splits) {
  EXPECT_EQ(published_split_names(),
            (Names{"ssv2_small", "ssv2_full", "kinetics100_cmn", "kinetics100_molo", "ucf101", "hmdb51"}));
  EXPECT_TRUE(mentions(published_overlap("ssv2_full", "ssv2_small").value(), {"7 of the 24", "568"}));
  EXPECT_TRUE(mentions(published_overlap("ssv2_small", "ssv2_full").value(), {"9 of the 24"}));
  EXPECT_EQ(published_overlap("ssv2_full", "ssv2_full"), std::nullopt);
}

std::string verdict(const Dataset& dataset) {
  const std::optional<SplitMatch> match = match_published_split(dataset);
  return match ? fmt::format("{} {}: {}", match->name, match->exact ? "exact" : "inexact", match->note)
               : "none";
}

TEST(Fingerprints, DoNotMatchAnUnrelatedList) {
  Dataset dataset{.classes = {"a", "b"}};
  EXPECT_EQ(verdict(dataset), "none");
  // Numbered as SSv2's are, so some ids are among its own.
  for (int id = 0; id < 30'000; ++id) dataset.videos.push_back({.id = std::to_string(id), .label = id % 2});
  EXPECT_EQ(verdict(dataset), "none");
}

TEST(Fingerprints, ABadCellOfTheFileIsNamedWithItsLine) {
  const Scratch here;
  const std::string start = "# A title\nname,split,videos,hash_sum,sample_1,sample_2,sample_3,sample_4\n";
  const auto read = read_fingerprints(here.write("a.csv", start + "mine,val,12,ffffffffffffffff,1,2,3,a0\n"));
  EXPECT_EQ(read.at(0).name, "mine");
  EXPECT_EQ(read.at(0).classes.at(0).sum, UINT64_MAX);
  EXPECT_EQ(read.at(0).classes.at(0).sample, (std::array<std::uint32_t, 4>{1, 2, 3, 160}));
  const fs::path bad = here.write("b.csv", start + "mine,val,12,0g,1,2,3,4\n");
  EXPECT_TRUE(
      mentions(message_of<InputError>([&] { read_fingerprints(bad); }), {"b.csv:3: hash_sum is '0g'"}));
}

class PublishedLists : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(published_lists())) GTEST_SKIP() << "REELMARK_TEST_SPLITS names no folder";
  }

  Dataset read(const std::string& folder) const {
    return read_few_shot_dataset(
        here.toml(fmt::format("annotations = '{}'\nvideos = '.'", (published_lists() / folder).string())));
  }

  Scratch here;
};

TEST_F(PublishedLists, AreEachKnownByName) {
  for (const auto& [folder, name] :
       std::vector<std::pair<std::string, std::string>>{{"trx/ssv2_CMN", "ssv2_small"},
                                                        {"molo/ssv2_small", "ssv2_small"},
                                                        {"molo/ssv2_full", "ssv2_full"},
                                                        {"trx/kinetics_CMN", "kinetics100_cmn"},
                                                        {"molo/kinetics100", "kinetics100_molo"},
                                                        {"trx/ucf_ARN", "ucf101"},
                                                        {"molo/ucf101", "ucf101"},
                                                        {"trx/hmdb_ARN", "hmdb51"},
                                                        {"molo/hmdb51", "hmdb51"}}) {
    EXPECT_EQ(verdict(read(folder)), name + " exact: ");
  }
}

TEST_F(PublishedLists, GiveTheSameIdsAndLabelsInEitherFormat) {
  const auto same = [](const Video& a, const Video& b) { return a.id == b.id && a.label == b.label; };
  EXPECT_TRUE(std::ranges::equal(read("trx/ssv2_CMN").videos, read("molo/ssv2_small").videos, same));
  EXPECT_TRUE(std::ranges::equal(read("trx/hmdb_ARN").videos, read("molo/hmdb51").videos, same));
}

TEST_F(PublishedLists, AreKnownInAnyOrderAndSpelling) {
  Dataset dataset = read("molo/kinetics100/test_few_shot.txt");
  std::ranges::reverse(dataset.videos);
  for (Video& video : dataset.videos) {
    video.id = fmt::format("some/folder/{}_000001_000011.webm", video.id);
    video.label = 23 - video.label;
  }
  EXPECT_EQ(verdict(dataset), "kinetics100_molo exact: train and val are absent");
}

TEST_F(PublishedLists, DeparturesAreDescribed) {
  const Dataset whole = read("trx/kinetics_CMN");
  Dataset dataset = whole;
  dataset.videos.pop_back();
  dataset.videos.front().id = "another";
  EXPECT_EQ(verdict(dataset),
            "kinetics100_cmn inexact: train has 1 of 64 classes with other videos (100 listed, 100 "
            "published); test has 1 of 24 classes with other videos (99 listed, 100 published)");
  dataset = whole;
  for (Video& video : std::span(dataset.videos).last(100)) video.split = Split::val;
  EXPECT_EQ(verdict(dataset),
            "kinetics100_cmn inexact: val has 1 class added (100 videos); test has 1 of 24 classes "
            "absent (100 videos)");
  dataset = whole;
  std::swap(dataset.videos[9800].label, dataset.videos[9900].label);
  EXPECT_TRUE(mentions(verdict(dataset), {"inexact: test has 2 of 24 classes with other videos"}));
}

TEST_F(PublishedLists, OtherUsesOfTheirVideosAreNoNearMiss) {
  Dataset dataset = read("trx/ucf_ARN");
  // UCF-101's first classification split tests on the groups 1 to 7.
  for (Video& video : dataset.videos) {
    video.split = video.id.substr(video.id.size() - 6, 2) <= "07" ? Split::test : Split::train;
  }
  EXPECT_EQ(verdict(dataset), "none");
  for (Video& video : dataset.videos) video.split = Split::test;
  EXPECT_EQ(verdict(dataset), "none");
  dataset = read("trx/ucf_ARN/testlist03.txt");
  dataset.videos.resize(150);
  EXPECT_EQ(verdict(dataset), "none");
  if (const fs::path clips = real_videos() / "actions/clips.csv"; fs::exists(clips)) {
    EXPECT_EQ(verdict(read_csv_dataset(here.toml(fmt::format("annotations = '{}'", clips.string())))),
              "none");
  }
}

TEST_F(PublishedLists, ShareTheVideosThatWeSayTheyDo) {
  const auto shared = [&](const std::string& trained_on, const std::string& tested_on) {
    std::set<std::string> trained;
    for (const Video& video : read(trained_on).videos) {
      if (video.split == Split::train) trained.insert(video.id);
    }
    return std::ranges::count_if(read(tested_on).videos, [&](const Video& video) {
      return video.split == Split::test && trained.contains(video.id);
    });
  };
  EXPECT_EQ(shared("molo/ssv2_full", "molo/ssv2_small"), 568);
  EXPECT_EQ(shared("molo/ssv2_small", "molo/ssv2_full"), 0);
  EXPECT_EQ(shared("molo/kinetics100", "trx/kinetics_CMN"), 0);
  EXPECT_EQ(shared("trx/kinetics_CMN", "molo/kinetics100"), 0);
}

}  // namespace
}  // namespace reelmark::test
