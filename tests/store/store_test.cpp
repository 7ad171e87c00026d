#include <cmath>

#include "core/bytes.hpp"
#include "helpers/files.hpp"
#include "helpers/hdf5.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_export.hpp"
#include "store/identity.hpp"

namespace reelmark::test {
namespace {

class Store : public ::testing::Test {
 protected:
  void write_shard(const std::string& video, const std::vector<float>& values) const {
    Matrix array(values.size() / 2, 2);
    array.values = values;
    ShardWriter writer(here.path(), 60);
    writer.add({.video = digest_of(video), .arrays = {{"features", array}}});
    writer.flush();
  }

  FeatureIndex index() const { return {here.path(), "features", FeatureIndex::Mode::update}; }

  std::vector<float> stored(const std::string& video) const {
    std::vector<float> values;
    index().read(std::vector{digest_of(video)},
                 [&](std::size_t, const Matrix& array) { values = array.values; });
    return values;
  }

  fs::path feature_file(const std::function<void(HighFive::File&)>& add_arrays,
                        const std::vector<int>& labels = {0, 2}) const {
    HighFive::File file((here / "f.h5").string(), HighFive::File::Overwrite);
    file.createDataSet("ids", Names{"a", "b"});
    file.createDataSet("labels", labels);
    file.createDataSet("split", Names{"train", "test"});
    add_arrays(file);
    return here / "f.h5";
  }

  Scratch here;
};

TEST_F(Store, KeepsRaggedRowsAndTheOlderOfDuplicates) {
  write_shard("a", {1, 2, 3, 4});
  write_shard("b", {5, 6});
  write_shard("a", {7, 8});
  EXPECT_EQ(stored("a"), (std::vector<float>{1, 2, 3, 4}));
  EXPECT_EQ(stored("b"), (std::vector<float>{5, 6}));
  EXPECT_FALSE(index().contains(digest_of("c")));
  EXPECT_FALSE(FeatureIndex(here.path(), "steps", FeatureIndex::Mode::read).contains(digest_of("a")));
}

// Any other order makes HDF5 read a whole block for each row.
TEST_F(Store, ReadsRowsInTheirStoredOrder) {
  ShardWriter writer(here.path(), 60);
  for (const char* video : {"a", "b", "c"})
    writer.add({.video = digest_of(video), .arrays = {{"features", Matrix(1, 1)}}});
  writer.flush();
  std::vector<std::size_t> positions;
  index().read(std::vector{digest_of("c"), digest_of("a"), digest_of("b"), digest_of("a")},
               [&](std::size_t position, const Matrix&) { positions.push_back(position); });
  EXPECT_EQ(positions, (std::vector<std::size_t>{1, 3, 2, 0}));
}

TEST_F(Store, ClosesAShardByAge) {
  ShardWriter patient(here / "patient", 3600);
  ShardWriter hasty(here / "hasty", 0);
  for (ShardWriter* writer : {&patient, &hasty}) writer->add({.arrays = {{"features", Matrix(1, 1)}}});
  EXPECT_EQ(files_in(here / "patient", ".h5").size(), 0);
  EXPECT_EQ(files_in(here / "hasty", ".h5").size(), 1);
}

TEST_F(Store, PlansFromTheIndexAndRebuildsADamagedOne) {
  write_shard("a", {1, 2});
  index();
  const fs::path shard = files_in(here.path(), ".h5").at(0);
  const std::string sound = read_bytes(shard);
  here.write(shard, std::string(sound.size(), 'x'));
  EXPECT_TRUE(index().contains(digest_of("a"))) << "the shard should not have been opened";

  here.write(shard, sound);
  here.write(files_in(here.path(), ".index").at(0), "junk");
  EXPECT_EQ(stored("a"), (std::vector<float>{1, 2}));
}

TEST_F(Store, ForgetsTruncatedAndAlteredShards) {
  const std::vector<float> values = {123.456F, 654.321F};
  write_shard("cut", values);
  write_shard("flipped", values);
  index();
  const std::vector<fs::path> shards = files_in(here.path(), ".h5");
  fs::resize_file(shards[0], 100);
  std::string bytes = read_bytes(shards[1]);
  bytes.at(bytes.find(bytes_of(values))) ^= 1;
  here.write(shards[1], bytes);

  EXPECT_FALSE(index().contains(digest_of("cut")));
  EXPECT_TRUE(
      mentions(message_of<std::runtime_error>([&] { stored("flipped"); }), {"checksum", "was removed"}));
  EXPECT_FALSE(index().contains(digest_of("flipped")));
}

// The file is kept as it was first written. h5py reads these values from it.
TEST_F(Store, ReadsA16BitShardOfTheSecondFormat) {
  const fs::path file = fixture("formats/tokens-2/shard.h5");
  const ShardContents contents = read_shard_contents(file);
  EXPECT_EQ(contents.arrays, (Names{"grid", "tokens"}));
  const HalfMatrix tokens = HalfArray(file, "tokens").read({.row = 0, .video = contents.videos.at(0)});
  EXPECT_EQ(std::pair(tokens.rows, tokens.columns), (std::pair<std::size_t, std::size_t>(16, 40)));
  EXPECT_EQ(static_cast<double>(values_from<_Float16>(tokens.bytes).at(1)), 0.7734375);
  EXPECT_THROW(HalfArray(file, "tokens").read({.row = 0, .video = digest_of("another")}), DamagedShard);
}

TEST_F(Store, RefusesAShardFromALaterRelease) {
  write_shard("a", {1, 2});
  HighFive::File(files_in(here.path(), ".h5").at(0).string(), HighFive::File::ReadWrite)
      .getAttribute("format")
      .write(3);
  EXPECT_TRUE(mentions(message_of<InputError>([&] { index(); }), {"format 3", "upgrade"}));
}

TEST_F(Store, IdentityFollowsContentAndNotPath) {
  const auto identify = [&](const fs::path& file) {
    IdentityMemo memo(here / "cache");
    const std::vector identity = {memo.hash(std::vector{file})};
    memo.remember(identity);
    return identity[0].content;
  };
  std::string bytes(1 << 20, 'v');
  const Digest original = identify(here.write("a", bytes));
  EXPECT_EQ(identify(here / "a"), original);
  EXPECT_EQ(files_in(here / "cache/identities", ".memo").size(), 1);
  EXPECT_EQ(identify(here.write("b", bytes)), original);

  const auto modified = fs::last_write_time(here / "a");
  bytes[300'000] = 'w';
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // File times tick coarsely.
  fs::last_write_time(here.write("a", bytes), modified);
  EXPECT_NE(identify(here / "a"), original);
}

TEST_F(Store, ImportsEveryShapeOfFeatureFile) {
  const Floats3 stack = {{{1, 2}, {3, 6}}, {{0, 0}, {10, 20}}};
  const std::vector<std::function<void(HighFive::File&)>> forms = {
      [&](HighFive::File& file) { file.createDataSet("features", stack); },
      [&](HighFive::File& file) {
        file.createDataSet("features", std::vector<std::vector<double>>{{2, 4}, {5, 10}});
      },
      [&](HighFive::File& file) { file.createDataSet("steps", stack); },
      [&](HighFive::File& file) {
        file.createDataSet("steps", std::vector<Floats3>{{stack[0]}, {stack[1]}});
      }};
  for (const auto& form : forms) {
    EXPECT_EQ(read_mean_features(feature_file(form), std::vector<std::size_t>{1, 0}).values,
              (std::vector<float>{5, 10, 2, 4}));
    EXPECT_EQ(read_feature_list(here / "f.h5").classes, (Names{"0", "2"}));
  }
}

TEST_F(Store, NamesWhatIsWrongWithAFeatureFile) {
  const auto message = [&](const auto& features, const std::vector<int>& labels) {
    const fs::path file =
        feature_file([&](HighFive::File& open) { open.createDataSet("features", features); }, labels);
    return message_of<InputError>([&] {
      read_feature_list(file);
      read_mean_features(file, std::vector<std::size_t>{0, 1});
    });
  };
  using Rows = std::vector<std::vector<float>>;
  EXPECT_TRUE(mentions(message(Rows{{1}, {NAN}}, {0, 1}), {"f.h5", "/features", "NaN", "row 1"}));
  EXPECT_TRUE(mentions(message(std::vector<float>{1, 2}, {0, 1}), {"/features has shape [2]"}));
  EXPECT_TRUE(mentions(message(Rows{{1}, {2}}, {0}), {"/labels has 1 entries"}));
  EXPECT_TRUE(mentions(message(Rows{{1}, {2}}, {0, -5}), {"/labels has -5 in row 1"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read_feature_list(here.write("t.h5", "path,label")); }),
                       {"not an HDF5"}));
}

TEST_F(Store, ExportsAndImportsSeveralLabelsAVideo) {
  write_shard("a", {1, 2});
  write_shard("b", {3, 4});
  index();
  const std::vector<Action> actions = {
      {.label = 2, .when = {0, 1}}, {.label = 0}, {.label = 2, .when = {3, 4}}};
  const fs::path file = here / "out/f.h5";
  export_features(file, {.dataset = {.classes = {"x", "y", "z"},
                                     .videos = {{.id = "a", .actions = actions}, {.id = "b"}},
                                     .benchmark = "charades",
                                     .fold = 2,
                                     .multi_label = true},
                         .identities = {digest_of("a"), digest_of("b")},
                         .recipe = Json::parse(R"({"view": {"clips": 1, "crops": 1}})"),
                         .recipe_folder = here.path()});
  using Rows = std::vector<std::vector<int>>;
  EXPECT_EQ(read_hdf5<Rows>(file, "targets/multi_label"), (Rows{{1, 0, 1}, {0, 0, 0}}));
  const Dataset dataset = read_feature_list(file);
  EXPECT_EQ(dataset.benchmark, "charades");
  EXPECT_EQ(dataset.fold, 2);
  EXPECT_EQ(dataset.with_targets(Split::test).size(), 2);
  ASSERT_EQ(dataset.videos[0].actions.size(), 2);
  EXPECT_EQ(dataset.videos[0].actions[1].label, 2);
  EXPECT_TRUE(dataset.videos[1].actions.empty());
}

TEST_F(Store, ChecksMultiLabelTargetsFromElsewhere) {
  using Rows = std::vector<std::vector<double>>;
  const auto imported = [&](const auto& targets) {
    return read_feature_list(feature_file([&](HighFive::File& file) {
      file.unlink("labels");
      file.createAttribute("benchmark", 7);
      file.createDataSet("features", Rows{{1}, {2}});
      file.createDataSet("targets/multi_label", targets);
    }));
  };
  const Dataset dataset = imported(Rows{{0, 1}, {1, 1}});
  EXPECT_EQ(dataset.classes, (Names{"0", "1"}));
  EXPECT_EQ(dataset.videos[0].actions.at(0).label, 1);
  EXPECT_EQ(dataset.benchmark, "");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { imported(Rows{{0, 1}, {0.5, 1}}); }), {"0.5 in row 1"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { imported(std::vector{0, 1}); }),
                       {"/targets/multi_label", "expected [2, C]"}));
}

}  // namespace
}  // namespace reelmark::test
