#include "data/published_splits.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

class FewShotLists : public ::testing::Test {
 protected:
  FewShotLists() { fs::create_directories(here / "v"); }

  Dataset read(const std::string& annotations, const std::string& more = "") const {
    return read_few_shot_dataset(
        here.toml(fmt::format("annotations = '{}'\nvideos = 'v'\n{}", annotations, more)));
  }

  Names listed(const std::string& annotations, const std::string& more = "") const {
    const Dataset dataset = read(annotations, more);
    Names lines;
    for (const Video& video : dataset.videos) {
      lines.push_back(fmt::format("{}|{}|{}", name_of(video.split), dataset.classes[video.label], video.id));
    }
    return lines;
  }

  std::string refusal(const std::string& annotations, const std::string& more = "") const {
    return message_of<InputError>([&] { read(annotations, more); });
  }

  // Where one line of a list leads, among these files and those written before.
  std::string found(const std::string& line, const Names& files) const {
    for (const std::string& file : files) here.write("v/" + file, "");
    here.write("one/test.list", line);
    return read("one").videos[0].path.lexically_relative(here / "v").string();
  }

  Scratch here;
};

TEST_F(FewShotLists, CmnReadsTheSameHoweverItWasSaved) {
  here.write("cmn/train.list", "Pouring a, b (c)/51958\n");
  for (const char* text : {"air drumming/-VtLx-mcPds_000012_000022\nrun/a.b_[1]\n",
                           "\xEF\xBB\xBF"
                           "air drumming/-VtLx-mcPds_000012_000022\r\nrun/a.b_[1]",
                           "\n air drumming\\-VtLx-mcPds.MP4 \t\n\n \nrun/a.b_[1].avi\r"}) {
    here.write("cmn/test.list", text);
    EXPECT_EQ(listed("cmn"),
              (Names{"train|Pouring a, b (c)|51958", "test|air drumming|-VtLx-mcPds", "test|run|a.b_[1]"}));
  }
  EXPECT_EQ(listed("cmn/train.list"), Names{"train|Pouring a, b (c)|51958"});
}

TEST_F(FewShotLists, TrxNeedsAFoldOnlyAmongSeveral) {
  here.write("trx/vallist03.txt", "a/1");
  here.write("trx/testlist03.txt", "b/2");
  EXPECT_EQ(listed("trx"), (Names{"val|a|1", "test|b|2"}));
  here.write("trx/testlist07.txt", "c/3");
  EXPECT_TRUE(mentions(refusal("trx"), {"vallist03.txt", "testlist07.txt", "set fold"}));
  EXPECT_EQ(listed("trx", "fold = 7"), Names{"test|c|3"});
  EXPECT_TRUE(mentions(refusal("trx", "fold = 1"), {"job.toml:3", "testlist01.txt"}));
}

TEST_F(FewShotLists, MoloClassesAreNamedByFolderOrNumber) {
  here.write("molo/train_few_shot.txt", "train0/7\ntrain1/8\n");
  here.write("molo/test_few_shot.txt", "test0/9\n");
  EXPECT_EQ(listed("molo"), (Names{"train|train0|7", "train|train1|8", "test|test0|9"}));
  here.write("molo/train_few_shot.txt", "train0//videos/run/a.avi\ntrain1//videos/hop/b.avi\n");
  here.write("molo/test_few_shot.txt", "test0//val_256/sit/-514AQUrSow.mkv\n");
  EXPECT_EQ(listed("molo"), (Names{"train|run|a", "train|hop|b", "test|sit|-514AQUrSow"}));
  here.write("molo/train_few_shot.txt", "train0//videos/a.avi\ntrain1//videos/b.avi\n");
  EXPECT_EQ(listed("molo"), (Names{"train|train0|a", "train|train1|b", "test|test0|-514AQUrSow"}));
}

TEST_F(FewShotLists, TrokensJsonHasNumbersOrText) {
  here.write("ssv2/train_few_shot.json", R"([{"id": "7", "label": "0", "template": "x"}])");
  here.write("ssv2/test_few_shot.json",
             "\xEF\xBB\xBF"
             R"([{"id": 9, "label": 0}, {"id": "10", "label": 18.0}])");
  EXPECT_EQ(listed("ssv2"), (Names{"train|train0|7", "test|test0|9", "test|test18|10"}));
  EXPECT_EQ(read("ssv2").videos[0].path, here / "v/7.webm");
}

TEST_F(FewShotLists, TrokensCsvClassesAreNamedByFolderOrNumber) {
  const auto csv = [&](const std::string& rows) {
    here.write("k.csv", ",vid_id,vid_base_path,label_id,split\r\n" + rows);
    return listed("k.csv");
  };
  EXPECT_EQ(csv("0,a,x/run/a.avi,0,train\r\n1,b,x/hop/b.avi,0,val\r\n\r\n2,c,x/sit/c.avi,0.0,test \r\n"),
            (Names{"train|run|a", "val|hop|b", "test|sit|c"}));
  EXPECT_EQ(csv("0,a,a.mp4,0,train\n1,b,b.mp4,1,train\n2,c,c.mp4,0,test\n"),
            (Names{"train|train0|a", "train|train1|b", "test|test0|c"}));
  EXPECT_EQ(csv("0,a,a.mp4,0,train\n1,b,b.mp4,5,train\n2,c,c.mp4,3,test\n"),
            (Names{"train|0|a", "train|5|b", "test|3|c"}));
  EXPECT_TRUE(mentions(
      message_of<InputError>([&] { csv("0,a,a.mp4,0,train\n1,b,b.mp4,5,train\n2,c,c.mp4,5,test\n"); }),
      {"train and test share 1 class ('5')"}));
}

TEST_F(FewShotLists, TrokensFineGymTestsOnVal) {
  for (
      const char* text : {
          R"([{"id": "a", "label_id": 3, "new_split": "train"}, {"id": "b", "label_id": "4", "new_split": "val"},
               {"id": "c", "label_id": 5, "new_split": "test"}])",
          R"({"id": {"9": "a", "10": "b"}, "label_id": {"9": 3, "10": 4}, "new_split": {"9": "train", "10": "val"}})",
          R"({"id": ["a", "b"], "label_id": [3, 4], "new_split": ["train", "val"]})"}) {
    here.write("gym/master_few_shot.json", text);
    EXPECT_EQ(listed("gym/master_few_shot.json"), (Names{"train|3|a", "test|4|b"}));
  }
  const SplitMatch match = match_published_split(read("gym")).value();
  EXPECT_EQ(match.name, "finegym_trokens");
  EXPECT_FALSE(match.exact);
  EXPECT_TRUE(mentions(match.note, {"cannot be checked"}));
}

TEST_F(FewShotLists, MistakesAreNamedWithTheirPlace) {
  const auto message = [&](const std::string& name, const std::string& text) {
    here.write(name, text);
    return refusal(name);
  };
  EXPECT_TRUE(
      mentions(message("test.list", "a/1\n\nb 2\n"), {"test.list:3", "a class, a slash and a video"}));
  EXPECT_TRUE(
      mentions(message("test.list", "a/1\nb/1.mp4\n"), {"test.list:2", "listed twice", "test.list:1"}));
  EXPECT_TRUE(mentions(message("test.list", "\n"), {"the list is empty"}));
  EXPECT_TRUE(mentions(message("test_few_shot.json", R"([{"id": 1, "label": 0}, 5])"), {"record 2", "'id'"}));
  EXPECT_TRUE(
      mentions(message("test_few_shot.json", R"([{"id": 1, "label": "x"}])"), {"record 1", "class number"}));
  EXPECT_TRUE(mentions(message("test_few_shot.json", "[{"), {"test_few_shot.json", "line 1"}));
  EXPECT_TRUE(mentions(message("k.csv", "vid_base_path,split\na,test"), {"k.csv:1", "'label_id'"}));
  EXPECT_TRUE(mentions(message("k.csv", "vid_base_path,label_id,split\na,0,dev"), {"k.csv:2", "'dev'"}));
  EXPECT_TRUE(mentions(message("k.csv", "vid_base_path,label_id,split\n,0,test"), {"k.csv:2", "no name"}));
  EXPECT_TRUE(mentions(refusal("."), {"test.list", "test_few_shot.json", "a folder of its own"}));
  EXPECT_TRUE(mentions(refusal("v"), {"job.toml:1", "testlist03.txt"}));
}

TEST_F(FewShotLists, TestSharesNothingWithTrainOrVal) {
  here.write("a/train.list", "run/1\nhop/abcdefghijk_000001_000011\n");
  here.write("a/test.list", "run/2\nsit/abcdefghijk\n");
  EXPECT_TRUE(mentions(refusal("a"), {"train and test share 1 class ('run') and 1 video ('abcdefghijk')"}));
  here.write("b/val_few_shot.txt", "val0//videos/run/1.avi\n");
  here.write("b/test_few_shot.txt", "test3//videos/run/2.avi\n");
  EXPECT_TRUE(mentions(refusal("b"), {"val and test share 1 class ('run')"}));
}

TEST_F(FewShotLists, VideosAreFoundInThePublishersLayouts) {
  EXPECT_EQ(found("test0/12", {"20bn/12.webm", "20bn/._12.webm", "20bn/112.webm", "12/5.webm", "12.jpg"}),
            "20bn/12.webm");
  EXPECT_EQ(found("test0//videos/run/a_[1].avi", {"run/a_[1].avi"}), "run/a_[1].avi");
  EXPECT_EQ(found("x y/aaaaaaaaaaa_000001_000011", {"val/aaaaaaaaaaa.mkv"}), "val/aaaaaaaaaaa.mkv");
  EXPECT_EQ(found("test0//val_256/x_y/bbbbbbbbbbb.mkv", {"train/x y/bbbbbbbbbbb_000001_000011.mp4"}),
            "train/x y/bbbbbbbbbbb_000001_000011.mp4");
  EXPECT_EQ(found("hop/b", {"hop/b/00000001.jpg"}), "hop/b");
}

TEST_F(FewShotLists, TheClosestOfSeveralIsTaken) {
  EXPECT_EQ(found("x y/a", {"k/x_y/a.mp4", "k/z/a.mp4"}), "k/x_y/a.mp4");
  EXPECT_EQ(found("test0//videos/run/b.avi", {"videos/run/b.avi", "old/videos/run/b.avi"}),
            "videos/run/b.avi");
  EXPECT_EQ(found("test0//c.mkv", {"k/c.mkv", "k/c.mp4"}), "k/c.mkv");
  EXPECT_EQ(found("run/d", {"run/d/1.png", "run/d.avi"}), "run/d.avi");
  EXPECT_EQ(found("x/e", {"train/e.mp4", "replacement/replacement_for_corrupted_k400/e.mp4"}),
            "replacement/replacement_for_corrupted_k400/e.mp4");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { found("x/f", {"big/f.mp4", "small/f.mp4"}); }),
                       {"test.list:1", "big/f.mp4 or small/f.mp4", "set videos"}));
}

TEST_F(FewShotLists, AMissingVideoKeepsItsListedPath) {
  EXPECT_EQ(found("run/a", {"run/b.avi"}), "run/a");
  EXPECT_EQ(found("x/aaaaaaaaaaa_000001_000011", {"x/aaaaaaaaaaa_000050_000060.mp4"}),
            "x/aaaaaaaaaaa_000001_000011");
}

TEST_F(FewShotLists, LinksAreFollowedOnceAndNotUpwards) {
  here.write("disk/a.mp4", "");
  here.write("beside/b.mp4", "");
  for (const char* link : {"v/one", "v/two", "disk/loop"})
    fs::create_directory_symlink(here / "disk", here / link);
  fs::create_directory_symlink(here.path(), here / "v/up");
  fs::create_symlink(here / "gone", here / "v/broken");
  fs::create_symlink(here / "disk/a.mp4", here / "v/a.mp4");
  EXPECT_TRUE(fs::equivalent(here / "v" / found("x/a", {}), here / "disk/a.mp4"));
  EXPECT_EQ(found("x/b", {}), "x/b");
}

TEST_F(FewShotLists, FramesAreFoundBeyondTheFoldersThatAreListed) {
  for (int video = 100; video < 150; ++video) here.write(fmt::format("v/frames/{}/1.jpg", video), "");
  EXPECT_EQ(found("test0/149", {}), "frames/149");
}

TEST_F(FewShotLists, OurFineGymSplitDependsOnItsSeedAlone) {
  std::string train;
  for (int label = 0; label < 99; ++label) train += fmt::format("clip_{0} {0}\r\n", label);
  here.write("gym99_train_element_v1.0.txt", train);
  here.write("gym99_val_element.txt", "0LtLS9wROrk_E_002407_002435_A_0003_0005 0");
  const fs::path clip = here.write("v/subactions/0LtLS9wROrk_E_002407_002435_A_0003_0005.mp4", "");
  const auto gym = [&](const std::string& more) {
    return read_finegym_few_shot_dataset(here.toml("annotations = '.'\nvideos = 'v'\n" + more));
  };
  const auto classes = [](const Dataset& dataset, Split split) {
    Names names;
    for (std::size_t i = 0; i < 99; ++i) {
      if (dataset.videos[i].split == split) names.push_back(dataset.classes[dataset.videos[i].label]);
    }
    return names;
  };
  const Dataset dataset = gym("");
  // From the same shuffle in Python. Results carry the split's name, so this must never change.
  EXPECT_EQ(fmt::to_string(fmt::join(classes(dataset, Split::test), " ")),
            "1 4 11 13 16 21 32 35 45 48 56 59 64 65 66 75 76 77 78 83 92 93 97");
  EXPECT_EQ(classes(dataset, Split::train).size(), 64);
  EXPECT_EQ(dataset.videos.back().path, clip);
  EXPECT_EQ(dataset.videos.back().split, dataset.videos.front().split);
  EXPECT_NE(classes(gym("seed = 7"), Split::test), classes(dataset, Split::test));

  const SplitMatch match = match_published_split(gym("seed = 7")).value();
  EXPECT_EQ(match.name, "finegym_reelmark_seed7");
  EXPECT_FALSE(match.exact);
  EXPECT_TRUE(mentions(match.note, {"Reelmark's own", "100 clips"}));

  here.write("gym99_val_element.txt", "a 1\nb 240\n");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { gym(""); }), {"gym99_val_element.txt:2", "0 to 98"}));
}

}  // namespace
}  // namespace reelmark::test
