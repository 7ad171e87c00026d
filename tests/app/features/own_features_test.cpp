#include "app/features/own_features.hpp"

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "store/npy.hpp"

namespace reelmark::test {
namespace {

class OwnFeatures : public ::testing::Test {
 protected:
  OwnFeatures() { fs::copy(fixture("own_features"), here.path(), fs::copy_options::recursive); }

  Setting keys_for_files(const Names& files, const std::string& keys = "") const {
    return here.toml(fmt::format("[datasets.d]\nannotations = {}\n{}", to_text(files), keys))
        .at("datasets")
        .at("d");
  }

  // The files must hold the fixture's features and labels.
  Dataset read(const Names& files, const std::string& keys = "") const {
    SCOPED_TRACE(files[0]);
    const Setting settings = keys_for_files(files, keys);
    Dataset dataset = features_format().read(settings);
    const Matrix features = read_own_features(settings);
    EXPECT_EQ(features.rows, 30);
    for (std::size_t row = 0; row < features.rows; ++row) {
      EXPECT_EQ(Json(features.row(row).first(6)), expected["features"][row]);
      EXPECT_EQ(dataset.videos[row].label, expected["labels"][row]);
    }
    return dataset;
  }

  std::string refusal(const Names& files, const std::string& keys = "") const {
    return message_of<InputError>([&] {
      features_format().read(keys_for_files(files, keys));
      read_own_features(keys_for_files(files, keys));
    });
  }

  void save(const std::string& file, std::vector<std::size_t> shape, const std::vector<float>& values) const {
    here.write(file, "");
    write_npy(here / file,
              {.shape = std::move(shape),
               .bytes = {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}});
  }

  static std::ptrdiff_t count_in(const Dataset& dataset, Split split) {
    return std::ranges::count(dataset.videos, split, &Video::split);
  }

  Scratch here;
  const Json expected = read_json_object(fixture("own_features/expected.json"));
};

TEST_F(OwnFeatures, AreTheSameInEveryFormThatNumpyTorchAndH5pyWrite) {
  for (const char* file : {"plain.npz", "positional.npz", "dict.pt", "tuple.pt", "plain.safetensors"})
    EXPECT_EQ(read({file}).classes, (Names{"0", "1", "2"})) << file;
  for (const char* file :
       {"compressed.npz", "pandas.npz", "one_hot.npz", "lists.pt", "pickled.pkl", "plain.h5"})
    EXPECT_EQ(Json(read({file}).classes), expected["classes"]) << file;
  for (const char* labels : {"labels.npy", "table.csv"})
    EXPECT_EQ(Json(read({"features.npy", labels}).classes), expected["classes"]) << labels;
  EXPECT_EQ(read({"savetxt.txt", "features.npy"}).classes, (Names{"0", "1", "2"}));
}

TEST_F(OwnFeatures, TakeTheirSplitsFromArraysOrFromNames) {
  const Names dino = {"dino/testfeat.pth", "dino/testlabels.pth", "dino/trainfeat.pth",
                      "dino/trainlabels.pth"};
  for (const Names& files : {dino,
                             {"compressed.npz"},
                             {"splits.npz"},
                             {"groups.hdf5"},
                             {"pairs.pt"},
                             Names{"features.npy", "table.csv"}}) {
    const Dataset dataset = read(files);
    EXPECT_EQ(count_in(dataset, Split::train), 18) << files[0];
    EXPECT_EQ(count_in(dataset, Split::test), 12) << files[0];
  }
  EXPECT_EQ(count_in(read({"nested.pt"}), Split::val), 12);
  EXPECT_EQ(read({"splits.npz"}).videos[18].id, "test/0");
}

TEST_F(OwnFeatures, KeepTheirIdsAndGroups) {
  for (const char* file : {"compressed.npz", "lists.pt", "pickled.pkl"}) {
    const Video video = read({file}).videos[3];
    EXPECT_EQ(video.id + ' ' + video.group, "take1_clip1 take1") << file;
  }
  EXPECT_EQ(read({"pandas.npz"}).videos[29].group, "14");
  // Rows with one id are clips of one video.
  const Video video = read({"pandas.npz"}, "arrays.ids = 'groups'\narrays.groups = false").videos[3];
  EXPECT_EQ(video.id + ' ' + video.group, "1#2 1");
}

TEST_F(OwnFeatures, AreNotMisledByNames) {
  EXPECT_EQ(read({"protocol5.pkl"}).videos[3].group, "s1");
  const Video clip = read({"extras.npz"}).videos[3];
  EXPECT_EQ(clip.id + ' ' + clip.group, "3 1");
  // Numbers that do not just count the rows are the same video in any split.
  const Dataset numbered = read({"numbered.npz"});
  EXPECT_EQ(numbered.videos[18].split, Split::val);
  EXPECT_EQ(numbered.videos[0].group, "500");
  EXPECT_EQ(numbered.videos[18].group, "500");
}

TEST_F(OwnFeatures, MeetTheirLabelsByIdIfBothFilesHaveIds) {
  for (const char* labels : {"shuffled.csv", "shuffled.txt"}) read({"unlabelled.npz", labels});
  here.write("short.csv", "id,label\ntake0_clip0,0\n");
  EXPECT_TRUE(mentions(refusal({"unlabelled.npz", "short.csv"}), {"short.csv", "'take0_clip1' 0 times"}));
}

TEST_F(OwnFeatures, ALabelOnEachLineMayHaveAHeaderOrLookLikeOne) {
  std::string lines;
  for (const int label : expected["labels"]) lines += Names{"target", "x", "y"}[label] + '\n';
  for (const std::string header : {"", "Label\n", "# label\n"}) {
    here.write("lines.txt", header + lines);
    read({"features.npy", "lines.txt"});
  }
}

TEST_F(OwnFeatures, AskWhatTheyCannotTell) {
  EXPECT_TRUE(
      mentions(refusal({"layers.npz"}), {"'layer12_features' [30, 6]", "datasets.d.arrays.features"}));
  read({"layers.npz"}, "arrays.features = 'layer12_features'");
  EXPECT_TRUE(mentions(refusal({"maps.npz"}), {"[30, 66, 2, 2]", "datasets.d.channel_axis = -3"}));
  read({"maps.npz"}, "channel_axis = -3");
  save("steps.npy", {2, 128, 100}, std::vector<float>(25'600, 1));
  save("y.npy", {2}, {0, 1});
  EXPECT_TRUE(mentions(refusal({"steps.npy", "y.npy"}), {"channel_axis = -2"}));
  save("two.npy", {2, 2}, {1, 2, 3, 4});
  save("y.npy", {2}, {-1, 1});
  EXPECT_TRUE(mentions(refusal({"two.npy", "y.npy"}), {"y.npy, row 0", "does '-1' mean no label?"}));
}

TEST_F(OwnFeatures, NameWhatIsWrong) {
  EXPECT_TRUE(mentions(refusal({"features.npy"}), {"'features' [30, 6]", "no labels"}));
  EXPECT_TRUE(mentions(refusal({"batches.pt"}), {"batches.pt", "'labels'", "[30]", "[4, 8, 6]"}));
  EXPECT_TRUE(mentions(refusal({"plain.npz", "dino/testfeat.pth"}), {"plain.npz", "no train, val or test"}));
  EXPECT_TRUE(mentions(refusal({"plain.npz"}, "arrays.ids = 'video'"), {"no ids"}));
  EXPECT_TRUE(mentions(refusal({"series.pkl"}), {"'groups'", "pandas Series"}));
  EXPECT_TRUE(mentions(refusal({"dict.npy"}), {"numpy.savez"}));
  EXPECT_TRUE(mentions(refusal({"plain.npz", "plain.h5"}), {"both have 'labels'"}));
  save("y.npy", {2}, {0, 1});
  save("nan.npy", {2, 2}, {1, 2, 3, NAN});
  EXPECT_TRUE(mentions(refusal({"nan.npy", "y.npy"}), {"nan.npy", "NaN or infinity in row 1"}));
  save("unwritten.npy", {2, 2}, {1, 2, 0, 0});
  EXPECT_TRUE(mentions(refusal({"unwritten.npy", "y.npy"}), {"only 0 in row 1"}));
  save("cut.npy", {2, 2}, {1, 2, 3});
  EXPECT_TRUE(mentions(refusal({"cut.npy", "y.npy"}), {"cut.npy", "truncated"}));
  save("targets.npy", {2}, {0.5, 1});
  EXPECT_TRUE(mentions(refusal({"nan.npy", "targets.npy"}), {"targets.npy", "0.5 in row 0"}));
  save("targets.npy", {2, 2}, {1, 1, 0, 1});
  EXPECT_TRUE(mentions(refusal({"nan.npy", "targets.npy"}), {"row 0 is not one-hot"}));

  std::string damaged = read_bytes(here / "plain.npz");
  damaged[400] ^= 1;
  here.write("damaged.npz", damaged);
  EXPECT_TRUE(mentions(refusal({"damaged.npz"}), {"damaged.npz", "CRC"}));
  here.write("damaged.npz", damaged.substr(0, 500));
  EXPECT_TRUE(mentions(refusal({"damaged.npz"}), {"damaged.npz", "truncated"}));
}

TEST_F(OwnFeatures, MayHaveAFileForEachVideo) {
  save("tree/a/v_A_g01_c01.npy", {6}, {1, 2, 3, 4, 5, 6});
  save("tree/a/long.npy", {3, 6}, {3, 0, 0, 0, 0, 0, 0, 6, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0});
  here.write("tree/b/1.pt", read_bytes(here / "one_video.pt"));
  here.write("list.csv", "path,label\ntree/a/long.npy,a\ntree/a/v_A_g01_c01.npy,a\ntree/b/1.pt,b\n");
  for (const std::string source : {"tree", "list.csv"}) {
    const Dataset dataset = features_format().read(keys_for_files({source}));
    EXPECT_TRUE(dataset.videos[1].id.ends_with("a/v_A_g01_c01"));
    EXPECT_EQ(dataset.videos[2].label, 1);
    const Matrix features = read_own_features(keys_for_files({source}));
    EXPECT_EQ(Json(features.row(0)), Json({1, 2, 3, 0, 0, 0}));
    EXPECT_EQ(Json(features.row(1)), Json({1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(Json(features.row(2)), expected["features"][0]);
  }
  save("tree/b/2.npy", {6, 2}, std::vector<float>(12, 1));
  EXPECT_TRUE(mentions(refusal({"tree"}), {"2.npy", "2 channels; expected 6", "long.npy"}));
}

}  // namespace
}  // namespace reelmark::test
