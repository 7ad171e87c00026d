#include "data/folds.hpp"

#include <set>

#include "core/indices.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

using VideoSets = std::vector<std::vector<std::size_t>>;

TEST(Folds, ARecordingIsAGroupAFileOrACopy) {
  const Dataset dataset{.classes = {"a", "b"},
                        .videos = {{.path = "long.mp4", .segment = {0, 1}, .label = 0, .group = "ann"},
                                   {.path = "./long.mp4", .segment = {1, 2}, .label = 1},
                                   {.path = "other.mp4", .label = 1, .group = "ann"},
                                   {.path = "v_Lunges_g01_c01.avi", .label = 0},
                                   {.path = "v_Lunges_g01_c02.avi", .label = 0},
                                   {.path = "copy.avi", .label = 0},
                                   {.path = "unread.avi", .label = 0}}};
  EXPECT_EQ(recordings_of(dataset, indices_below(7)), (VideoSets{{0, 1, 2}, {3, 4}, {5}, {6}}));
  const std::vector<Digest> contents = {{}, {}, {}, digest_of("x"), digest_of("y"), digest_of("y"), {}};
  EXPECT_EQ(recordings_of(dataset, indices_below(7), contents), (VideoSets{{0, 1, 2}, {3, 4, 5}, {6}}));
}

TEST(Folds, KeepRecordingsWholeAndSpreadEveryClass) {
  Dataset dataset{.classes = {"common", "rare", "few"}};
  for (const auto& [label, recordings] : {std::pair(0, 40), {1, 2}, {2, 5}}) {
    for (int recording = 0; recording < recordings; ++recording) {
      for (int clip = 0; clip <= recording % 4; ++clip)
        dataset.videos.push_back({.label = label, .group = fmt::format("{} {}", label, recording)});
    }
  }
  const VideoSets recordings = recordings_of(dataset, indices_below(dataset.videos.size()));
  std::set<VideoSets> deals;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const VideoSets folds = deal_folds(dataset, recordings, 5, seed);
    deals.insert(folds);
    std::map<std::string, std::set<std::size_t>> folds_of_group;
    std::array<std::array<int, 5>, 3> sizes{};
    for (std::size_t fold = 0; fold < folds.size(); ++fold) {
      for (const std::size_t video : folds[fold]) {
        folds_of_group[dataset.videos[video].group].insert(fold);
        ++sizes.at(dataset.videos[video].label).at(fold);
      }
    }
    EXPECT_EQ(folds_of_group.size(), 47);
    for (const auto& [group, own] : folds_of_group) EXPECT_EQ(own.size(), 1) << group;
    EXPECT_EQ(sizes[0], (std::array{20, 20, 20, 20, 20}));
    EXPECT_EQ(std::ranges::count(sizes[1], 0), 3);
    EXPECT_EQ(std::ranges::count(sizes[2], 0), 0);
  }
  EXPECT_EQ(deals.size(), 10);
}

}  // namespace
}  // namespace reelmark::test
