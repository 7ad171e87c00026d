#include "app/stripes.hpp"
#include "helpers/faults.hpp"

namespace reelmark::test {
namespace {

// At this size the videos are large enough to be copied.
class OnCopies : public OnStripes {
 protected:
  OnCopies() {
    write_job(
        "[evaluations.e]\ntask = 'finetune'\nepochs = 1\nclips_per_epoch = 1\nbatch_size = 8\n"
        "augment = { crop = 'centre' }\n");
  }

  Json row_of(const std::string& flags = "", int ranks = 1) const {
    return run("--set models.tiny.resize=16 --set models.tiny.crop=16 " + flags, ranks)["results"][0];
  }
  std::vector<fs::path> copies() const { return files_under(cache / "copies", ".mp4"); }

  fs::path cache = here / "cache";
};

TEST_F(OnCopies, OnlyTrainingVideosAreCopiedAndOnlyOnce) {
  const Json row = row_of("", 2);
  EXPECT_EQ(row["reduced_copies"], true);
  ASSERT_EQ(copies().size(), 32);
  const auto written = last_write_time(copies()[0]);
  EXPECT_EQ(row_of("--set evaluations.e.seed=1")["reduced_copies"], true);
  EXPECT_EQ(copies().size(), 32);
  EXPECT_EQ(last_write_time(copies()[0]), written);

  fs::remove_all(cache / "copies");
  EXPECT_EQ(row_of()["weights_file"], row["weights_file"]);
  EXPECT_EQ(copies().size(), 0);  // A finished training needs none.
}

TEST_F(OnCopies, ALostOrDamagedCopyIsMadeAgain) {
  const Json row = row_of();
  fs::remove_all(cache / "trained");
  fs::remove(copies()[0]);
  fs::resize_file(copies()[0], 0);
  for (std::size_t i = 1; i < 9; ++i) {
    std::string bytes = read_bytes(copies()[i]);
    bytes[bytes.size() / 3] ^= 1;
    here.write(copies()[i], bytes);
  }
  EXPECT_TRUE(mentions(reelmark("cache verify").out, {"9 damaged"}));
  EXPECT_EQ(row_of()["weights_file"], row["weights_file"]);
  EXPECT_EQ(copies().size(), 32);
}

TEST_F(OnCopies, DamagedWeightsAreTrainedFromCopiesAgain) {
  const Json row = row_of();
  const fs::path weights = files_under(cache / "trained", "weights.safetensors").at(0);
  std::string bytes = read_bytes(weights);
  here.write(weights, bytes.replace(bytes.size() - 8, 8, "spoiled!"));
  EXPECT_EQ(row_of()["weights_file"], row["weights_file"]);
}

TEST_F(OnCopies, TheKeyChoosesWhateverElseTheCacheHas) {
  const std::string off = "--set evaluations.e.reduced_copies=false";
  const Json originals = row_of(off);
  EXPECT_EQ(originals["reduced_copies"], false);
  EXPECT_EQ(copies().size(), 0);
  const Json by_default = row_of();
  EXPECT_NE(by_default["weights_file"], originals["weights_file"]);
  EXPECT_EQ(row_of("--set evaluations.e.reduced_copies=true")["weights_file"], by_default["weights_file"]);
  EXPECT_EQ(row_of(off)["weights_file"], originals["weights_file"]);
}

TEST_F(OnCopies, SmallVideosAreNotCopied) {
  EXPECT_EQ(row_of("--set evaluations.e.augment.crop=resized")["reduced_copies"], false);
  EXPECT_EQ(copies().size(), 0);
}

TEST_F(OnCopies, PruningRemovesThem) {
  row_of();
  for (const fs::path& folder : fs::directory_iterator(cache / "copies"))
    last_write_time(folder, fs::file_time_type::clock::now() - std::chrono::days(3));
  EXPECT_EQ(reelmark("cache prune --older-than 2d").code, 0);
  EXPECT_EQ(copies().size(), 0);
}

}  // namespace
}  // namespace reelmark::test
