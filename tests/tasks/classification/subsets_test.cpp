#include "tasks/classification/subsets.hpp"

#include "data/formats/builtin.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

// NumPy: r = RandomState(99999), then for each class r.shuffle(videos), keeping 3.
TEST(Subsets, SeveresAreNumPysShuffles) {
  Dataset dataset{.classes = Names(3)};
  for (int video = 0; video < 22; ++video) dataset.videos.push_back({.label = video < 2 ? 2 : video % 2});
  EXPECT_EQ(severe_subset(dataset, dataset.labelled(Split::test), 7, 99999),
            (std::vector<std::size_t>{16, 6, 12, 7, 5, 9, 1, 0}));
}

TEST(Subsets, SeveresAreThoseOfItsOwnCode) {
  const fs::path data = published_annotations();
  if (!fs::exists(data)) GTEST_SKIP() << "needs REELMARK_TEST_ANNOTATIONS";
  const Scratch here;
  const auto expect_oracle = [&](const Dataset& dataset, const char* oracle, std::size_t size) {
    const auto picks = TrainingSubset(Options(here.toml("train_samples = 1000")), "severe").videos(dataset);
    const std::string text = read_text(data / "subsets" / oracle);
    const std::vector<std::string_view> lines = lines_of(text);
    ASSERT_EQ(picks.size(), size);
    for (std::size_t i = 0; i < size; ++i) {
      const Video& video = dataset.videos[picks[i]];
      ASSERT_EQ(fmt::format("{} {}", fs::path(video.id).replace_extension(".avi").string(), video.label),
                lines[i]);
    }
  };
  const auto lists = [&](const char* name) {
    return here.toml(fmt::format("videos = '.'\nannotations = {}", to_text((data / name).string())));
  };
  expect_oracle(read_ucf101_dataset(lists("ucf101")), "ucf101_1000_seed99999.txt", 1010);
  expect_oracle(finegym_format().read(lists("finegym")), "gym99_1000_seed99999.txt", 1089);
}

TEST(Subsets, AreExactBalancedAndNested) {
  Dataset dataset{.classes = {"few", "many", "more"}};
  for (int i = 0; i < 42; ++i) dataset.videos.push_back({.label = i < 2 ? 0 : 1 + i % 2});
  const Videos all = dataset.labelled(std::nullopt);
  const auto sizes = [&](const Videos& videos) {
    const auto classes = by_class(dataset, videos);
    return Videos{classes[0].size(), classes[1].size(), classes[2].size()};
  };
  const Videos twelve = balanced_subset(dataset, all, 12, 0);
  EXPECT_EQ(sizes(twelve), (Videos{2, 5, 5}));
  EXPECT_TRUE(std::ranges::includes(twelve, balanced_subset(dataset, all, 7, 0)));
  EXPECT_NE(balanced_subset(dataset, all, 12, 1), twelve);

  const std::vector<Videos> folds = stratified_folds(dataset, all, 2, 0);
  EXPECT_EQ(sizes(folds[0]), (Videos{1, 10, 10}));
  Videos both;
  std::ranges::merge(folds[0], folds[1], std::back_inserter(both));
  EXPECT_EQ(both, all);
}

}  // namespace
}  // namespace reelmark::test
