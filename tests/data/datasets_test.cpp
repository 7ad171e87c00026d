#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::test {
namespace {

class Lists : public ::testing::Test {
 protected:
  Dataset csv(std::string_view text) const {
    here.write("list/clips.csv", text);
    return read_csv_dataset(here.toml("annotations = 'list/clips.csv'"));
  }

  Dataset ucf(std::string_view train) const {
    here.write("classInd.txt", "1 JumpingJack\r\n2 JumpRope\r\n");
    here.write("trainlist02.txt", train);
    here.write("testlist02.txt", "JumpingJack/c.avi\r\n\r\n");
    return read_ucf101_dataset(here.toml("annotations = '.'\nvideos = '.'\nfold = 2"));
  }

  static Names summary(const Dataset& dataset) {
    Names lines;
    for (const Video& video : dataset.videos) {
      lines.push_back(fmt::format("{} {} {}", video.id, video.label, name_of(video.split)));
    }
    return lines;
  }

  Scratch here;
};

TEST_F(Lists, CsvReadsTheSameHoweverItWasSaved) {
  for (const char* text : {
           "path,label,split\na/1.mp4,10,train\nb.mp4,9,test\n",
           "\xEF\xBB\xBFpath,label,split\r\na/1.mp4,10,train\r\nb.mp4,9,test",
           "path,label,split\ra/1.mp4,10,train\rb.mp4,9,test\r",
           "sep=;\nPath;Label;Split\na\\1.mp4;10;Train\n;;\nb.mp4;9;TEST\n",
           "My clips\n\nsplit\tpath\tnote\tlabel\ntrain\ta/1.mp4\tx, y\t10\n\ntest\tb.mp4\t\t9\n",
           ",path, label, split,,\n0,\"a/1.mp4\", \"10\", train ,,\n1,b.mp4\xC2\xA0,9,test\n",
       }) {
    const Dataset dataset = csv(text);
    EXPECT_EQ(summary(dataset), (Names{"a/1.mp4 1 train", "b.mp4 0 test"})) << text;
    EXPECT_EQ(dataset.classes, (Names{"9", "10"}));
    EXPECT_EQ(dataset.videos[0].path, here / "list/a/1.mp4");
  }
}

TEST_F(Lists, CsvHasSegmentsIdsAndUnlabelledRows) {
  const Dataset dataset =
      csv("path,label,id,start,end\na.mp4,x,,1.50,3\na.mp4,,mine,3,4\na.mp4,x,,4,\na.mp4,x,,,\n");
  EXPECT_EQ(summary(dataset),
            (Names{"a.mp4#1.5-3 0 test", "mine -1 test", "a.mp4#4- 0 test", "a.mp4 0 test"}));
  EXPECT_EQ(dataset.videos[0].segment, (Segment{.start = 1.5, .end = 3}));
}

TEST_F(Lists, MalformedCsvNamesTheLineAndCause) {
  const std::vector<std::pair<std::string, Names>> cases = {
      {"clip,label\na,b\n", {"clips.csv:1", "'path' column"}},
      {"path,label,Label\n", {"clips.csv:1", "'label' appears twice"}},
      {"path,label\n", {"clips.csv", "empty below its header"}},
      {"path,label,split\na,x,test\nb,x\n", {"clips.csv:3", "2 cells"}},
      {"path,label\na,x,y\n", {"clips.csv:2", "3 cells"}},
      {"path,label\n,x\n", {"clips.csv:2", "path is empty"}},
      {"path,split\na,dev\n", {"clips.csv:2", "'dev'"}},
      {"path\na\nb\na\n", {"clips.csv:4", "twice", "clips.csv:2"}},
      {"path,start,end\na,2,1\n", {"clips.csv:2", "not after start"}},
      {"path;start\na;1,5\n", {"clips.csv:2", "'1,5'"}},
      {"path,end\na,nan\n", {"clips.csv:2", "'nan'"}},
      {"path,label\n\"a,x\nb,y\n", {"clips.csv:2", "quote"}},
      {"path,label\na,caf\xE9\n", {"clips.csv:2", "UTF-8"}}};
  for (const auto& [text, parts] : cases)
    EXPECT_TRUE(mentions(message_of<InputError>([&] { csv(text); }), parts));
}

TEST_F(Lists, Ucf101NumbersClassesAsClassIndDoes) {
  EXPECT_EQ(summary(ucf("JumpRope/a.avi 2\r\nJumpingJack/b.avi 1 \r\n")),
            (Names{"JumpRope/a.avi 1 train", "JumpingJack/b.avi 0 train", "JumpingJack/c.avi 0 test"}));
  EXPECT_TRUE(
      mentions(message_of<InputError>([&] { ucf("\nJump/a.avi 1"); }), {"trainlist02.txt:2", "'Jump'"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { ucf("\r\n"); }), {"trainlist02.txt", "empty"}));
  EXPECT_TRUE(
      mentions(message_of<InputError>([&] { ucf("a.avi 1"); }), {"trainlist02.txt:1", "Class/video.avi"}));
}

}  // namespace
}  // namespace reelmark::test
