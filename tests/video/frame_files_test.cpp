#include "video/decoding.hpp"
#include "video/folder_snapshot.hpp"

namespace reelmark::test {
namespace {

class FrameFiles : public ::testing::Test {
 protected:
  // Copies so many of the case's colour or grey pictures into the folder, numbered from `first`.
  Names add(const std::string& pattern, int count, bool is_grey = false, int first = 1) const {
    Names names;
    for (int i = 0; i < count; ++i) {
      names.push_back(fmt::format(fmt::runtime(pattern), first + i));
      fs::copy_file(beside_flow / fmt::format("{}_{:05}.jpg", is_grey ? "flow_x" : "img", i + 1),
                    here / names.back());
    }
    return names;
  }

  Names listed() const {
    Names names;
    for (const fs::path& file : frame_files(here.path())) names.push_back(file.filename());
    return names;
  }

  const fs::path beside_flow = fixture("cases/frames-beside-flow/v_Slide_g01_c01");
  Scratch here;
};

TEST_F(FrameFiles, OpticalFlowIsLeftOut) {
  add("img_{:05}.jpg", 12);
  EXPECT_EQ(frames_of({.path = beside_flow}), frames_of({.path = here.path()}));
}

TEST_F(FrameFiles, FlowOfAnyNameIsLeftOutBesideGreyFramesToo) {
  const Names frames = add("{}.jpg", 5, true);
  add("u{}.jpg", 4, true);
  add("v{}.jpg", 4, true);
  EXPECT_EQ(listed(), frames);
}

TEST_F(FrameFiles, DepthFlowInColourAndACoverAreLeftOut) {
  const Names frames = add("rgb_{}.jpg", 5);
  add("{:03}_d.jpg", 5, true);
  add("Flow{}.jpg", 4);
  add("cover.jpg", 1);
  EXPECT_EQ(listed(), frames);
}

TEST_F(FrameFiles, AFlowerIsNoFlow) {
  const Names frames = add("sunflower_{}.jpg", 5);
  add("depth_{}.jpg", 5, true);
  EXPECT_EQ(listed(), frames);
}

TEST_F(FrameFiles, AThumbnailWithANumberIsLeftOut) {
  const Names frames = add("img_{}.jpg", 5);
  add("thumb_{}.jpg", 1, false, 256);
  add("Poster{}.jpg", 1);
  EXPECT_EQ(listed(), frames);
}

TEST_F(FrameFiles, NamesMayChangeInTheCourseOfAVideo) {
  Names frames = add("{}_walk.jpg", 3);
  std::ranges::copy(add("{}_run.jpeg", 3, false, 4), std::back_inserter(frames));
  EXPECT_EQ(listed(), frames);
}

TEST_F(FrameFiles, TwoVideosInOneFolderAreRefused) {
  add("left_{}.jpg", 3);
  add("right_{}.jpg", 3);
  EXPECT_TRUE(mentions(message_of<VideoError>([&] { listed(); }), {"left_#.jpg, right_#.jpg"}));
}

TEST_F(FrameFiles, FlowAloneIsRefused) {
  add("flow_x_{}.jpg", 3, true);
  add("flow_y_{}.jpg", 3, true);
  EXPECT_TRUE(mentions(message_of<VideoError>([&] { listed(); }), {"several series"}));
}

TEST(FrameSequence, GivesBackTheNamesOrIsNone) {
  using Paths = std::vector<fs::path>;
  for (const Paths& files : {Paths{"9.jpg", "10.jpg", "11.jpg"},
                             {"v2_0095_a7.png", "v2_0100_a7.png", "v2_0105_a7.png"},
                             {"img_0.jpg", "img_1.jpg"}}) {
    const FrameSequence sequence = sequence_of(files).value();
    ASSERT_EQ(sequence.frames, files.size());
    for (std::size_t i = 0; i < files.size(); ++i) EXPECT_EQ(sequence.name(i), files[i]);
  }
  for (const Paths& files : {Paths{"1.jpg", "2.jpg", "4.jpg"},
                             {"1.jpg", "2.jpg", "3.png"},
                             {"a.jpg", "b.jpg"},
                             {"1.jpg", "02.jpg"},
                             {"99999999999999999999998.jpg", "99999999999999999999999.jpg"}})
    EXPECT_FALSE(sequence_of(files)) << files.back();
}

}  // namespace
}  // namespace reelmark::test
