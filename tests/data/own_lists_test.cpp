#include "data/audit.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

class OwnLists : public ::testing::Test {
 protected:
  // Each video as "id|class|split".
  Names read(const std::string& keys) const {
    const Dataset dataset = read_csv_dataset(here.toml(keys));
    Names lines;
    for (const Video& video : dataset.videos) {
      lines.push_back(fmt::format("{}|{}|{}", video.id,
                                  video.label == unlabelled ? "" : dataset.classes[video.label],
                                  name_of(video.split)));
    }
    return lines;
  }

  Names listed(const std::string& text, const std::string& keys = "") const {
    here.write("a.csv", text);
    return read("annotations = 'a.csv'\n" + keys);
  }

  std::string refusal(const std::string& text, const std::string& keys = "") const {
    return message_of<InputError>([&] { listed(text, keys); });
  }

  Scratch here;
};

TEST_F(OwnLists, LabelsInEitherNormalisationAreOneClass) {
  EXPECT_EQ(listed("path,label\na,cafe\u0301\nb,caf\u00e9\nc,\u1112\u1161\u11ab\nd,\ud55c\ne,cafe\n"),
            (Names{"a|caf\u00e9|test", "b|caf\u00e9|test", "c|\ud55c|test", "d|\ud55c|test", "e|cafe|test"}));
}

TEST_F(OwnLists, FewShotListsSettleTheirLabelsToo) {
  here.write("test.list", "cafe\u0301/a\ncaf\u00e9/b\nRun/c\nrun/d\n");
  const auto classes = [&](const std::string& keys) {
    return read_few_shot_dataset(here.toml("annotations = 'test.list'\n" + keys)).classes;
  };
  EXPECT_TRUE(mentions(message_of<InputError>([&] { classes(""); }), {"test.list:4", "similar_labels"}));
  EXPECT_EQ(classes("similar_labels = 'merge'"), (Names{"caf\u00e9", "Run"}));
}

TEST_F(OwnLists, LabelsThatLookAlikeAreAskedAbout) {
  for (const auto& [first, second] : {std::pair<std::string, std::string>("Run", "run"),
                                      {"\u00c9p\u00e9e", "\u00e9p\u00e9e"},
                                      {"1", "1.0"}}) {
    const std::string text = fmt::format("path,label\na,{}\nb,{}\n", first, second);
    EXPECT_TRUE(mentions(refusal(text), {"a.csv:3", first, second, "similar_labels"}));
    EXPECT_EQ(listed(text, "similar_labels = 'merge'")[1], "b|" + first + "|test");
    EXPECT_EQ(listed(text, "similar_labels = 'keep'")[1], "b|" + second + "|test");
  }
  EXPECT_EQ(listed("path,label\na,12345678901234567890\nb,12345678901234567891\n").size(), 2);
}

TEST_F(OwnLists, APlaceholderForNoLabelIsAskedAbout) {
  const std::string text = "path,label\na,1\nb,-1\n";
  EXPECT_TRUE(mentions(refusal(text), {"a.csv:3", "unlabelled = \"-1\""}));
  EXPECT_TRUE(mentions(refusal("path,label\na,NaN\n"), {"'NaN'", "unlabelled"}));
  EXPECT_EQ(listed(text, "unlabelled = -1"), (Names{"a|1|test", "b||test"}));
  EXPECT_EQ(listed(text, "unlabelled = false"), (Names{"a|1|test", "b|-1|test"}));
}

TEST_F(OwnLists, AColumnThatMayBeMeantIsAskedAbout) {
  const std::string text = "path,label,start_time,End Time\na,x,1,2.5\n";
  EXPECT_TRUE(
      mentions(refusal(text), {"a.csv:1", "columns.start = \"start_time\"", "columns.start = false"}));
  EXPECT_TRUE(mentions(refusal(text, "columns.start = 'start_time'"), {"columns.end = \"end time\""}));
  EXPECT_EQ(listed(text, "columns = {start = 'start_time', end = 'End Time'}"), Names{"a#1-2.5|x|test"});
  EXPECT_EQ(listed(text, "columns = {start = false, end = false}"), Names{"a|x|test"});
  EXPECT_TRUE(mentions(refusal(text, "columns.start = 'start_tim'"), {"did you mean 'start_time'"}));
  EXPECT_TRUE(mentions(refusal("path,StopTime\na,1\n"), {"columns.end"}));
  EXPECT_TRUE(mentions(refusal("path,Labels\na,x\n"), {"columns.label"}));
  EXPECT_TRUE(mentions(refusal("path,subset\na,train\nb,test\n"), {"columns.split = \"subset\""}));
  EXPECT_EQ(listed("clip,label,verb\na,x,y\n", "columns = {path = 'clip', label = 'verb'}"),
            Names{"a|y|test"});
}

TEST_F(OwnLists, OtherColumnsNeedNoSetting) {
  EXPECT_EQ(listed("path,label,label_id,gender,weekend,restarted,start_time,video\na,x,3,f,no,no,,b\n"),
            Names{"a|x|test"});
}

TEST_F(OwnLists, AToolboxListNeedsNoHeader) {
  for (const char* text :
       {"my clip 1.mp4 2\nb.mp4 11\n", "my clip 1.mp4,2\r\n\r\nb.mp4, 11", "my clip 1.mp4\t2\nb.mp4\t11\n",
        "\"my clip 1.mp4\" 2\nb.mp4  11 \n", "my clip 1.mp4::2\nb.mp4::11\n",
        "\"my clip 1.mp4\";\"2\";\n;;\n\"b.mp4\";\"11\";\n"})
    EXPECT_EQ(listed(text), (Names{"my clip 1.mp4|2|test", "b.mp4|11|test"})) << text;
  EXPECT_EQ(listed("a.mp4,pour tea\nb.mp4,stir\n"), (Names{"a.mp4|pour tea|test", "b.mp4|stir|test"}));
  EXPECT_EQ(listed("a.mp4\nb c.webm\n"), (Names{"a.mp4||test", "b c.webm||test"}));
}

TEST_F(OwnLists, AFolderOfFramesMayComeWithTheirCount) {
  fs::create_directories(here / "take 7");
  EXPECT_EQ(listed("some/folder-1 163 1\ntake 7 122 2\n"), (Names{"some/folder-1|1|test", "take 7|2|test"}));
  EXPECT_EQ(listed("take 7 2\n"), Names{"take 7|2|test"});
}

TEST_F(OwnLists, FurtherColumnsWithoutAHeaderAreNotGuessed) {
  for (const std::string line :
       {"b.mp4 1 3", "b 163 1 3", "b.mp4,x,3", "b.mp4,train", "b.mp4 x train", "b.mp4 x 3"}) {
    EXPECT_TRUE(mentions(refusal("a.mp4 1\n" + line), {"a.csv:2", "one class number"})) << line;
    EXPECT_TRUE(mentions(refusal(line), {"a.csv:1", "header"})) << line;
  }
}

TEST_F(OwnLists, SeveralListsAreTheSplitsThatTheirNamesSay) {
  here.write("k400_train_list.txt", "a.mp4 0\n");
  here.write("val.csv", "b.mp4 0\n");
  here.write("testlist01.txt", "c.mp4 0\n");
  here.write("more.csv", "d.mp4 0\n");
  EXPECT_EQ(read("annotations = ['k400_train_list.txt', 'val.csv']"),
            (Names{"a.mp4|0|train", "b.mp4|0|test"}));
  EXPECT_EQ(read("annotations = ['val.csv', 'testlist01.txt']"), (Names{"b.mp4|0|val", "c.mp4|0|test"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read("annotations = ['val.csv', 'more.csv']"); }),
                       {"more.csv has no 'split' column"}));
}

TEST_F(OwnLists, AVideoFolderHasItsMetadataInEachSplit) {
  here.write("hub/train/metadata.csv", "file_name,label\n1.mp4,pour\n");
  here.write("hub/test/metadata.jsonl",
             "{\"file_name\": \"1.mp4\", \"label\": \"stir\", \"boxes\": [1]}\n{\"file_name\": \"2.mp4\", "
             "\"label\": null}");
  EXPECT_EQ(read("annotations = 'hub'"),
            (Names{"test/1.mp4|stir|test", "test/2.mp4||test", "train/1.mp4|pour|train"}));
  EXPECT_EQ(read_csv_dataset(here.toml("annotations = 'hub'")).videos[2].path, here / "hub/train/1.mp4");
  EXPECT_EQ(read("annotations = 'hub/train'"), Names{"1.mp4|pour|test"});
}

TEST_F(OwnLists, APathIsFoundInEitherNormalisation) {
  const fs::path file = here.write("cafe\u0301.mp4", "");
  here.write("a.csv", "path\ncaf\u00e9.mp4\n");
  EXPECT_EQ(read_csv_dataset(here.toml("annotations = 'a.csv'")).videos[0].path, file);
}

}  // namespace
}  // namespace reelmark::test
