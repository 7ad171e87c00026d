// fixtures/formats/videos-1 has what Reelmark 0.1 cached for the videos of VideoCache. It ran out of
// memory in one view of starved.mkv.
#include <thread>

#include "helpers/faults.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class VideoCache : public Program {
 protected:
  VideoCache() {
    fs::copy(fixture("formats/videos-1/data"), here.path(), fs::copy_options::recursive);
    fs::copy_file(fixture("cases/mov-clean-aperture/phone.mov"), here / "cropped.mov");
    fs::copy(fixture("cases/frames-beside-flow/v_Slide_g01_c01"), here / "beside_flow");
    here.write("large.y4m", large_video());
    // Over 64 frames, of which a sample of the bytes leaves some out.
    fs::create_directory(here / "long");
    for (int frame = 0; frame < 100; ++frame)
      fs::copy_file(here / fmt::format("beside_flow/img_{:05}.jpg", frame % 12 + 1),
                    here / fmt::format("long/{}.jpg", frame));
  }

  // 400 grey frames of 32 KiB, each a little lighter or darker than the last.
  static std::string large_video() {
    std::string bytes = "YUV4MPEG2 W256 H128 F25:1 Cmono\n";
    for (int frame = 0; frame < 400; ++frame)
      bytes += "FRAME\n" + std::string(std::size_t{256} * 128, static_cast<char>(frame));
    return bytes;
  }

  // Frame 99, which the view `spread` takes, lies between two of the 64 sampled blocks.
  void edit_large_video(const std::string& name = "large.y4m") const {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // File times tick coarsely.
    here.write(name, large_video().replace(32 + 99 * (6 + 32768) + 6, 16384, 16384, '\xFF'));
  }

  void list(const Names& videos) const {
    here.write("clips.csv", fmt::format("path,label,split\n{},a,test\n", fmt::join(videos, ",a,test\n")));
  }

  // Returns the log's line on the features.
  std::string extract(const std::string& arguments = "") const {
    const Finished finished = reelmark("extract job.toml " + arguments);
    EXPECT_EQ(finished.code, 0) << finished.log;
    const std::size_t at = finished.log.find("features: ");
    return at == std::string::npos
               ? finished.log
               : finished.log.substr(at + 10, finished.log.find(" to compute", at) - at - 10);
  }

  Floats3 features(const std::string& view) const {
    return read_hdf5<Floats3>(here / fmt::format("runs/job/features/tiny/clips.{}.h5", view), "features");
  }

  // The folders of the recipes depend on FFmpeg's version, so a run shows where the old shards belong.
  void take_old_cache() const {
    list({"constant.mp4"});
    extract();
    fs::remove_all(here / "cache/identities");
    for (const fs::path& folder : fs::directory_iterator(here / "cache/features")) {
      const bool is_timed = read_json_object(folder / "recipe.json")["view"].contains("fps");
      fs::remove_all(folder);
      fs::copy(fixture("formats/videos-1") / (is_timed ? "timed" : "spread"), folder);
    }
    // Its name says when it was written, which must be after the videos were.
    here.write("cache/identities/" + unique_name() + ".memo",
               read_bytes(fixture("formats/videos-1/videos.memo")));
  }

  void expect_features_of_a_new_cache() const {
    const Floats3 spread = features("spread");
    const Floats3 timed = features("timed");
    extract("--cache new");
    for (const auto& [view, kept] : {std::pair{"spread", spread}, {"timed", timed}}) {
      const Floats3 computed = features(view);
      ASSERT_EQ(kept.size(), computed.size());
      for (std::size_t video = 0; video < kept.size(); ++video) {
        for (std::size_t i = 0; i < kept[video][0].size(); ++i)
          ASSERT_NEAR(kept[video][0][i], computed[video][0][i], 1e-4) << view << ", video " << video;
      }
    }
  }
};

TEST_F(VideoCache, AnEditAnywhereInALargeFileOrFolderIsSeen) {
  list({"large.y4m", "long"});
  EXPECT_EQ(extract(), "0 cached, 4");
  const Floats3 before = features("spread");
  edit_large_video();
  std::string picture = read_bytes(here / "long/2.jpg");
  picture[picture.find("JFIF") + 8] ^= 1;
  here.write("long/2.jpg", picture);
  EXPECT_EQ(extract(), "0 cached, 4");
  EXPECT_NE(features("spread")[0], before[0]);

  here.write("large.y4m", large_video());
  EXPECT_EQ(extract(), "4 cached, 0");
  EXPECT_EQ(features("spread")[0], before[0]);
}

TEST_F(VideoCache, ARerunOpensNoVideo) {
  list({"large.y4m", "variable.mp4", "cropped.mov"});
  const std::string watched =
      Fault{.action = "true", .on = " file:"}.variables() + command("extract job.toml");
  EXPECT_EQ(occurrences(shell(here, watched).log, "injecting"), 1);
  EXPECT_EQ(occurrences(shell(here, watched).log, "injecting"), 0);
  EXPECT_EQ(files_in(here / "cache/identities", ".memo").size(), 2)
      << "one for the videos, and one for the model";
}

TEST_F(VideoCache, AFolderThatChangesDuringARunIsNotCached) {
  list({"long"});
  for (const char* change : {"cp long/1.jpg long/0.jpg", "rm long/50.jpg"}) {
    fs::remove_all(here / "cache");
    const Fault fault{.action = change, .on = "recipe.json"};
    const Finished finished = shell(here, fault.variables() + command("extract job.toml"));
    EXPECT_EQ(finished.code, 1) << change;
    EXPECT_TRUE(mentions(finished.log, {"long: changed while it was being read"}));
    EXPECT_EQ(files_under(here / "cache", ".h5").size(), 0);
  }
  const Fault touch{.action = "touch long long/0.jpg", .on = "recipe.json"};
  EXPECT_EQ(shell(here, touch.variables() + command("extract job.toml")).code, 0);
}

TEST_F(VideoCache, WhatTheFirstReleaseGotRightIsKept) {
  take_old_cache();
  list({"constant.mp4", "large.y4m", "long"});
  EXPECT_EQ(extract(), "6 cached, 0");
  expect_features_of_a_new_cache();

  // Once it has been matched, it is known by its content alone.
  fs::copy_file(here / "large.y4m", here / "moved.y4m");
  list({"moved.y4m"});
  EXPECT_EQ(extract(), "2 cached, 0");
  edit_large_video("moved.y4m");
  EXPECT_EQ(extract(), "0 cached, 2");
}

TEST_F(VideoCache, WhatTheFirstReleaseGotWrongIsNot) {
  take_old_cache();
  edit_large_video();
  for (const auto& [video, work] : {std::pair{"variable.mp4", "1 cached, 1"},
                                    {"cropped.mov", "0 cached, 2"},
                                    {"beside_flow", "0 cached, 2"},
                                    {"large.y4m", "0 cached, 2"},
                                    {"starved.mkv", "1 cached, 1"}}) {
    list({video});
    EXPECT_EQ(extract(), work) << video;
  }
  list({"variable.mp4", "cropped.mov", "beside_flow", "large.y4m", "starved.mkv"});
  EXPECT_EQ(extract(), "10 cached, 0");
  expect_features_of_a_new_cache();

  list({"cut.flv"});
  const Finished finished = reelmark("extract job.toml");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"cut.flv: is truncated"}));
}

TEST_F(VideoCache, TwoFilesThatTheFirstReleaseTookForOneShareNothing) {
  edit_large_video("edited.y4m");
  take_old_cache();
  list({"large.y4m", "edited.y4m"});
  EXPECT_EQ(extract(), "0 cached, 4");
}

TEST_F(VideoCache, AFoldersRateIsAskedForWhereItMatters) {
  const auto job = [&](const std::string& keys, const std::string& rows) {
    write_job("[views.only]\n" + keys);
    std::string text = read_bytes(here / "job.toml");
    here.write("job.toml", text.erase(text.find("stride = 1\n"), 11));
    here.write("clips.csv", "path,label,split,start,end\nconstant.mp4,a,test,,\n" + rows);
  };
  job("stride = 2", "long,a,test,,");
  EXPECT_EQ(extract(), "0 cached, 2");
  for (const auto& [keys, rows] : {std::pair{"fps = 5", "long,a,test,,"},
                                   {"stride = 2\nstride_fps = 10", "long,a,test,,"},
                                   {"spread = 'trokens'", "long,a,test,,"},
                                   {"stride = 2", "long,a,test,1,2"}}) {
    job(keys, rows);
    const Finished refused = reelmark("extract job.toml");
    EXPECT_EQ(refused.code, 2) << keys;
    EXPECT_TRUE(mentions(refused.log, {"dataset clips", "long is a folder", "frame_rate"}));
  }
  EXPECT_TRUE(mentions(reelmark("check job.toml").log, {"frame_rate"}));
  extract("--set datasets.clips.frame_rate=25");

  EXPECT_TRUE(mentions(reelmark("inspect long --set fps=5").log, {"set frame_rate"}));
  const Finished inspected =
      reelmark("inspect long --json --set fps=0.75 --set frames=3 --set frame_rate=25");
  EXPECT_EQ(Json::parse(inspected.out)["clips"][0], (Json{0, 33, 66}));
}

}  // namespace
}  // namespace reelmark::test
