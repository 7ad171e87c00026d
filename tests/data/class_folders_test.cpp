#include "data/formats/builtin.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

class ClassFolders : public ::testing::Test {
 protected:
  // Each video as "id|class|split|group".
  static Names lines_for(const Dataset& dataset) {
    Names lines;
    for (const Video& video : dataset.videos) {
      lines.push_back(fmt::format("{}|{}|{}|{}", video.id,
                                  video.label == unlabelled ? "" : dataset.classes[video.label],
                                  name_of(video.split), video.group));
    }
    return lines;
  }

  Names read(const Names& files, const std::string& keys = "") const {
    for (const std::string& file : files) here.write("d/" + file, "");
    const Dataset dataset = folders_format().read(here.toml("videos = 'd'\n" + keys));
    fs::remove_all(here / "d");
    return lines_for(dataset);
  }

  std::string refusal(const Names& files, const std::string& keys = "") const {
    const std::string message = message_of<InputError>([&] { read(files, keys); });
    fs::remove_all(here / "d");
    return message;
  }

  Names listed(const std::string& file, const std::string& text, const std::string& keys = "") const {
    here.write(file, text);
    return lines_for(read_csv_dataset(here.toml(fmt::format("annotations = '{}'\n{}", file, keys))));
  }

  Scratch here;
};

TEST_F(ClassFolders, AreReadAsPeopleUnpackThem) {
  EXPECT_EQ(
      read({"set/videos/a b/10.MOV", "set/videos/a b/9.wmv", "set/videos/a b/._9.wmv", "set/videos/a b/9.srt",
            "set/videos/a b/thumbs/9.jpg", "set/videos/c/Thumbs.db", "set/videos/c/1.mp4", "set/README.md",
            "__MACOSX/set/videos/c/1.mp4", "set/videos/.ipynb_checkpoints/1.mp4", "set/videos/loose.mp4"}),
      (Names{"set/videos/a b/9.wmv|a b|test|", "set/videos/a b/10.MOV|a b|test|",
             "set/videos/c/1.mp4|c|test|", "set/videos/loose.mp4||test|"}));
}

TEST_F(ClassFolders, HaveSplitsAboveOrWithinThem) {
  EXPECT_EQ(
      read({"Train/a/1.mp4", "Train/b/1.mp4", "dev/b/1.mp4", "test/1.mp4"}),
      (Names{"Train/a/1.mp4|a|train|", "Train/b/1.mp4|b|train|", "dev/b/1.mp4|b|val|", "test/1.mp4||test|"}));
  EXPECT_EQ(read({"a/train/1.mp4", "a/test/2.mp4", "b/train/1.mp4"}),
            (Names{"a/train/1.mp4|a|train|", "b/train/1.mp4|b|train|", "a/test/2.mp4|a|test|"}));
  EXPECT_EQ(read({"train_256/videos/a/1.mp4", "train_256/videos/b/1.mp4", "val_256/videos/a/2.mp4"}),
            (Names{"train_256/videos/a/1.mp4|a|train|", "train_256/videos/b/1.mp4|b|train|",
                   "val_256/videos/a/2.mp4|a|val|"}));
  EXPECT_EQ(read({"train/a/1.mp4", "train/b/1.mp4", "val/a/2.mp4", "test/a/3.mp4"}, "scored_split = 'val'"),
            (Names{"train/a/1.mp4|a|train|", "train/b/1.mp4|b|train|", "val/a/2.mp4|a|test|",
                   "test/a/3.mp4||test|"}));
}

TEST_F(ClassFolders, AreNeverConfusedWithSplitsOrSubjects) {
  for (const auto& [train, test] :
       {std::pair<std::string, std::string>{"TrainSet", "TestSet"}, {"train_videos", "test_data"}}) {
    EXPECT_EQ(read({train + "/a/1.mp4", train + "/b/1.mp4", test + "/a/2.mp4"})[2],
              test + "/a/2.mp4|a|test|");
  }
  const Names files = {"ann/hop/1.mp4", "ann/run/1.mp4", "bob/hop/1.mp4", "bob/run/1.mp4"};
  EXPECT_TRUE(mentions(refusal(files), {"class_level", "2, if 'hop' is"}));
  EXPECT_EQ(read(files, "class_level = 2")[1], "ann/run/1.mp4|run|test|ann");
  EXPECT_EQ(read(files, "class_level = 1")[1], "ann/run/1.mp4|ann|test|run");
  EXPECT_EQ(read({"train/a/ann/1.mp4", "train/a/bob/1.mp4", "train/b/1.mp4", "test/a/ann/2.mp4",
                  "test/b/2.mp4"})[3],
            "test/a/ann/2.mp4|a|test|ann");
}

TEST_F(ClassFolders, MayBeNamedLikeSplits) {
  EXPECT_EQ(read({"bus/1.mp4", "train/1.mp4"}), (Names{"bus/1.mp4|bus|test|", "train/1.mp4|train|test|"}));
  EXPECT_EQ(read({"dog training/1.mp4", "weight training/1.mp4"})[0],
            "dog training/1.mp4|dog training|test|");
  EXPECT_EQ(read({"crash test/1.mp4", "dog training/1.mp4"})[0], "crash test/1.mp4|crash test|test|");
  EXPECT_EQ(read({"train/bus/1.mp4", "train/train/1.mp4", "test/train/2.mp4"})[2],
            "test/train/2.mp4|train|test|");
}

TEST_F(ClassFolders, MayHoldFoldersOfFrames) {
  EXPECT_EQ(read({"a/v1/1.jpg", "a/v1/2.jpg", "b/v1/1.png"}), (Names{"a/v1|a|test|", "b/v1|b|test|"}));
}

TEST_F(ClassFolders, FollowLinksButNotInCircles) {
  here.write("elsewhere/1.mp4", "");
  here.write("d/a/1.mp4", "");
  fs::create_directory_symlink("../elsewhere", here / "d/b");
  fs::create_directory_symlink("../..", here / "d/a/up");
  fs::create_symlink("gone.mp4", here / "d/a/2.mp4");
  EXPECT_EQ(read({}), (Names{"a/1.mp4|a|test|", "a/2.mp4|a|test|", "b/1.mp4|b|test|"}));
}

TEST_F(ClassFolders, SayWhatWasFoundAndWhatWasExpected) {
  EXPECT_TRUE(
      mentions(refusal({"a/1.txt", "a/2.txt", "b.zip"}), {"2 .txt files, 1 .zip file", "CLASS/video.mp4"}));
  EXPECT_TRUE(mentions(refusal({"1.mp4", "2.mp4"}), {"2 files", "in no class folder"}));
  EXPECT_TRUE(mentions(refusal({"a/1.mp4", "a/2.mp4"}), {"only one class folder"}));
  EXPECT_TRUE(mentions(refusal({"train/1.mp4", "test/2.mp4"}), {"in no class folder"}));
  EXPECT_TRUE(mentions(refusal({"cat/1.jpg", "dog/1.jpg"}), {"CLASS/VIDEO/0001.jpg"}));
  EXPECT_TRUE(
      mentions(refusal({"train/a/1.mp4", "train/b/1.mp4", "holdout/a/2.mp4"}), {"'train' beside 'holdout'"}));
  EXPECT_TRUE(mentions(refusal({"train/Run/1.mp4", "train/b/1.mp4", "test/run/2.mp4"}), {"similar_labels"}));
  EXPECT_TRUE(mentions(refusal({"a/1.mp4", "b/1.mp4"}, "group_pattern = '('"), {"not a regular expression"}));
  EXPECT_TRUE(mentions(refusal({"a/1.mp4", "b/1.mp4"}, "group_pattern = 'a/(.)'"), {"'b/1.mp4'"}));
}

TEST_F(ClassFolders, GroupTheClipsOfOneRecording) {
  for (const auto& [name, recording] : std::map<std::string, std::string>{
           {"talk_clip3.mp4", "talk"},
           {"My Film-Scene-012.mp4", "My Film"},
           {"cam1_2024_segment_07.flv", "cam1_2024"},
           {"-VtLx-mcPds_000012_000022.mp4", "-VtLx-mcPds"},
           {"April_09_brush_hair_u_nm_np1_ba_goo_0.avi", "April_09_brush_hair"},
           {"talk_clip3_rgb.mp4", "talk"},
           {"v_Lunges_g01_c02_rgb.mp4", "v_Lunges_g01"},
           {"clip3.mp4", ""},
           {"Jump_clip3.mp4", ""},
           {"video_part2.mp4", ""},
           {"IMG_0042.mov", ""},
           {"paperclip3.mp4", ""}}) {
    EXPECT_EQ(read({"jump/" + name, "run/1.mp4"})[0], fmt::format("jump/{}|jump|test|{}", name, recording));
  }
  const Names files = {"a/ann/1.mp4", "a/bob/talk_clip1.mp4", "b/videos/1.mp4"};
  EXPECT_EQ(read(files),
            (Names{"a/ann/1.mp4|a|test|ann", "a/bob/talk_clip1.mp4|a|test|bob", "b/videos/1.mp4|b|test|"}));
  EXPECT_EQ(read({"a/ann/1.mp4", "a/bob/1.mp4", "b/eve/1.mp4"})[2], "b/eve/1.mp4|b|test|eve");
  EXPECT_EQ(read(files, "group_pattern = false")[1], "a/bob/talk_clip1.mp4|a|test|");
  EXPECT_EQ(read(files, R"(group_pattern = '(\d)\.mp4')")[1], "a/bob/talk_clip1.mp4|a|test|1");
}

TEST_F(ClassFolders, AListsGroupInTwoSplitsMustBeSettled) {
  EXPECT_EQ(listed("a.csv", "path,label,group\n1.mp4,a,ann\n"), Names{"1.mp4|a|test|ann"});
  const std::string list = "path,label,split,group\n1.mp4,a,train,young\n2.mp4,a,test,young\n";
  EXPECT_TRUE(mentions(message_of<InputError>([&] { listed("a.csv", list); }), {"'young' is in two splits"}));
  EXPECT_EQ(listed("a.csv", list, "columns.group = false")[0], "1.mp4|a|train|");
  EXPECT_EQ(listed("a.csv", list, "columns.group = 'group'")[0], "1.mp4|a|train|young");
}

TEST_F(ClassFolders, OneMetadataFileTakesItsSplitsFromTheFolders) {
  const std::string list = "file_name,label\ndata/train/1.mp4,a\ndata/eval/1.mp4,a\n";
  EXPECT_EQ(listed("metadata.csv", list), (Names{"data/train/1.mp4|a|train|", "data/eval/1.mp4|a|test|"}));
  EXPECT_EQ(listed("metadata.csv", list, "columns.split = false")[0], "data/train/1.mp4|a|test|");
}

}  // namespace
}  // namespace reelmark::test
