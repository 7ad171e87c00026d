#include "store/memo_files.hpp"

#include "core/threads.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

void write_numbered_memo(const fs::path& cache, std::uint64_t number) {
  const Digest name{.high = 1, .low = number};
  write_memo(cache, {.identities = {{.stamp = name, .bytes = number}},
                     .videos = {{.stamp = name, .first_copies = number}},
                     .traits = {{.video = name, .is_cropped = 1}}});
}

TEST(MemoFiles, StayFewOverManyNightsAndLoseNoRecord) {
  const Scratch here;
  const fs::path first_release = here.write("identities/" + unique_name() + ".memo",
                                            read_bytes(fixture("formats/videos-1/videos.memo")));
  const Memos::Dated before = read_memos(here.path()).dated.at(0);
  for (std::uint64_t night = 0; night < 100; ++night) {
    write_numbered_memo(here.path(), night);
    read_memos(here.path());
    ASSERT_LE(files_in(here / "identities", ".memo").size(), 17);
  }
  const Memos after = read_memos(here.path());
  ASSERT_EQ(after.records.videos.size(), 100);
  for (std::uint64_t night = 0; night < 100; ++night) {
    EXPECT_EQ(after.records.identities.at(night).bytes, night);
    EXPECT_EQ(after.records.videos.at(night).first_copies, night);
    EXPECT_EQ(after.records.traits.at(night).video.low, night);
  }
  EXPECT_TRUE(exists(first_release));
  ASSERT_EQ(after.dated.size(), 1);
  EXPECT_EQ(after.dated[0].microseconds, before.microseconds);
}

TEST(MemoFiles, JobsThatMergeAtOnceEachSeeAllThatTheyWrote) {
  const Scratch here;
  constexpr std::uint64_t each = 60;
  parallel_for(4, 4, [&](std::uint64_t job) {
    for (std::uint64_t i = 0; i < each; ++i) {
      write_numbered_memo(here.path(), job * each + i);
      const auto is_own = [&](const VideoContent& video) { return video.stamp.low / each == job; };
      EXPECT_EQ(std::ranges::count_if(read_memos(here.path()).records.videos, is_own), i + 1);
    }
  });
  EXPECT_EQ(read_memos(here.path()).records.videos.size(), 4 * each);
}

}  // namespace
}  // namespace reelmark::test
