// What a job asks of a shared file system must grow no faster than the job needs. strace counts the calls.
#include <thread>

#include "app/sweep.hpp"
#include "helpers/hdf5.hpp"

namespace reelmark::test {
namespace {

class Calls {
 public:
  explicit Calls(const fs::path& folder) {
    for (const fs::path& file : fs::directory_iterator(folder)) {
      std::istringstream text(read_bytes(file));
      for (std::string line; std::getline(text, line);) lines_.push_back(line);
    }
  }

  // The calls whose names begin with `name`, on paths that contain `path`.
  std::size_t count(std::string_view name, std::string_view path) const {
    return matching(name, path).size();
  }

  std::size_t bytes_read(std::string_view path) const {
    std::size_t bytes = 0;
    for (const std::string& line : matching("read(", path))
      bytes += std::stoul(line.substr(line.rfind('=') + 1));
    return bytes;
  }

 private:
  Names matching(std::string_view name, std::string_view path) const {
    Names found;
    std::ranges::copy_if(lines_, std::back_inserter(found), [&](const std::string& line) {
      return line.starts_with(name) && line.find(path) != std::string::npos;
    });
    return found;
  }

  Names lines_;
};

class FileSystem : public OnASweep {
 protected:
  void SetUp() override {
    if (shell(here, "strace -o /dev/null true && ffmpeg -version").code != 0)
      GTEST_SKIP() << "needs strace and ffmpeg";
  }

  Calls traced(const std::string& arguments, int ranks = 1) const {
    fs::remove_all(here / "calls");
    fs::create_directory(here / "calls");
    const Finished finished =
        shell(here, "strace -ff --seccomp-bpf -qq -y -s0 -e %file,getdents64,read -o calls/of " +
                        command(arguments + " --threads 1", ranks));
    EXPECT_EQ(finished.code, 0) << finished.log;
    return Calls(here / "calls");
  }

  // Replaces the job's evaluations, and takes the videos from UCF-101's lists, so that their tree is walked.
  void write_sweep(const std::string& evaluation) const {
    std::map<std::string, std::string> lists;
    int label = 0;
    for (const fs::path& first : files_under(here.path(), "/000.mp4")) {
      const std::string name = first.parent_path().filename();
      lists["classInd.txt"] += fmt::format("{} {}\n", ++label, name);
      for (int i = 0; i < 6; ++i)
        lists[i < 4 ? "trainlist01.txt" : "testlist01.txt"] += fmt::format("{}/{:03}.mp4\n", name, i);
    }
    for (const auto& [name, text] : lists) here.write(name, text);
    const std::string job = read_text(here / "job.toml");
    here.write("job.toml", job.substr(0, job.find("format")) +
                               "format = 'ucf101'\nannotations = '.'\n[evaluations.e]\n" + evaluation);
    checkpoint(3, 1.02F);
  }

  // Lists ten segments of 8 frames, which are spread over the recording.
  void list_segments(const std::string& path, int frames) const {
    std::string list = "path,label,split,start,end\n";
    for (int first = 0; first < frames; first += frames / 10)
      list += fmt::format("{},a,test,{},{}\n", path, first / 25.0, (first + 8) / 25.0);
    here.write("clips.csv", list);
    write_job("frame_rate = 25\n");
  }

  void record(const std::string& output, int frames) const {
    fs::create_directories((here / output).parent_path());
    ASSERT_EQ(
        shell(here, fmt::format("ffmpeg -v error -f lavfi -i testsrc2=s=320x240:r=25 -frames:v {} -q:v 3 {}",
                                frames, output))
            .code,
        0);
  }

  // The times of frames that were written a moment ago are not relied on.
  static void let_frames_settle() { std::this_thread::sleep_for(std::chrono::milliseconds(2100)); }

  Floats3 features() const {
    return read_hdf5<Floats3>(here / "runs/job/features/tiny/clips.h5", "features");
  }
};

TEST_F(FileSystem, MoreRanksAddNoListingAndNoReadOfAShardOrMemo) {
  write_sweep("task = 'knn'");
  const std::string job = "run job.toml --set shard_seconds=600 ";
  run("--cache first");  // Only the first run into a folder reads features for the report's maps.
  const Calls alone = traced(job + "--cache alone");
  const Json expected = results()["results"];
  const Calls together = traced(job, 4);
  expect_same_scores(results()["results"], expected);
  EXPECT_GT(alone.count("getdents", "/east>"), 0);
  EXPECT_EQ(together.count("getdents", "/east>"), alone.count("getdents", "/east>"));

  // Four ranks write for three checkpoints. A shard is opened once for the index, and once for its values.
  const std::size_t shards = files_under(here / "cache/features", ".h5").size();
  EXPECT_LE(shards, 4);
  EXPECT_EQ(together.count("open", ".h5"), 2 * shards);
  EXPECT_EQ(together.count("open", ".index\""), alone.count("open", ".index\""));

  const std::size_t memo_calls = traced(job).count("", "/identities");
  EXPECT_GT(memo_calls, 0);
  EXPECT_EQ(traced(job, 4).count("", "/identities"), memo_calls);
}

TEST_F(FileSystem, RanksThatPlayEpisodesOpenEachShardOnce) {
  write_sweep("task = 'few_shot'\nsplit = 'all'\nepisodes = 50\nshots = [1, 2]\nmatcher = 'otam'");
  const Json expected = run("--set shard_seconds=0")["results"];
  fs::remove_all(here / "cache/rows");
  // The rows of one setting come together, so each checkpoint's 48 shards are read for each.
  EXPECT_LE(traced("run job.toml", 3).count("open", ".h5"), 2 * 3 * 48);
  expect_same_scores(results()["results"], expected);
}

TEST_F(FileSystem, ASegmentOfAFolderCostsOnlyItsOwnFrames) {
  record("small/%d.jpg", 100);
  record("large/img_%05d.jpg", 1000);
  let_frames_settle();
  std::vector<std::size_t> calls;
  for (const auto& [folder, frames] : {std::pair<std::string, int>{"small", 100}, {"large", 1000}}) {
    list_segments(folder, frames);
    traced("extract job.toml");
    fs::remove_all(here / "cache/features");
    const Calls known = traced("extract job.toml");
    EXPECT_EQ(known.count("open", folder + "\""), 1) << "listings of " << folder;
    calls.push_back(known.count("", folder + "/"));
  }
  EXPECT_EQ(calls[1] - calls[0], 900) << "each frame's times are looked at once in a run";

  // A folder that changes during the run is listed for each segment, and must give the same frames.
  const Floats3 expected = features();
  const Fault change{.action = "touch large/more.txt", .on = "recipe.json"};
  ASSERT_EQ(shell(here, change.variables() + command("extract job.toml --threads 1 --cache other")).code, 0);
  EXPECT_EQ(features(), expected);
}

TEST_F(FileSystem, AChangeToAFolderIsSeenWithoutListingItAgain) {
  const Names changes = {"cp 0/50.jpg 0/1.jpg", "rm 1/1.jpg", "cp 2/50.jpg 2/0.jpg", "touch 3/1.jpg"};
  for (std::size_t i = 0; i < changes.size(); ++i) record(fmt::format("{}/%d.jpg", i), 100);
  let_frames_settle();
  for (std::size_t i = 0; i < changes.size(); ++i) {
    list_segments(std::to_string(i), 100);
    fs::remove_all(here / "cache");
    const Fault fault{.action = changes[i], .on = "recipe.json"};
    const Finished finished = shell(here, fault.variables() + command("extract job.toml --threads 1"));
    const bool is_harmless = changes[i].starts_with("touch");
    EXPECT_EQ(finished.code, is_harmless ? 0 : 1) << changes[i];
    EXPECT_EQ(occurrences(finished.log, "changed while it was being read") == 0, is_harmless) << finished.log;
  }
}

TEST_F(FileSystem, ASegmentOfAnAviFileCostsTheSameHoweverLongThatIs) {
  std::vector<std::size_t> bytes;
  for (const int frames : {300, 3000}) {
    const std::string name = fmt::format("{}.avi", frames);
    record(name, frames);
    list_segments(name, frames);
    traced("extract job.toml");
    fs::remove_all(here / "cache/features");
    bytes.push_back(traced("extract job.toml").bytes_read(name));
  }
  EXPECT_GT(bytes[0], 0);
  EXPECT_LT(bytes[1], bytes[0] * 3 / 2);
}

// Each rank writes the shards of one checkpoint, for both ranks.
TEST_F(OnASweep, RanksThatWriteForEachOtherLoseNothingToAFault) {
  const std::string job = "run job.toml --only episodes --threads 1 --set shard_seconds=";
  ASSERT_EQ(reelmark(job + "600 --cache calm").code, 0);
  const Json expected = results()["results"];
  for (const auto& [fault, seconds, code] : {std::tuple{Fault{"warn", "video", 20, 1}, "600", 75},
                                             {Fault{"full", "video", 20, 1}, "0.05", 1},
                                             {Fault{"full", "video", 20, 0}, "600", 1},
                                             {Fault{"kill", "rename", 8, 1}, "0.05", 137}}) {
    SCOPED_TRACE(fault.variables());
    fs::remove_all(here / "cache");
    const Finished ended = shell(here, fault.variables() + command(job + seconds, 2));
    EXPECT_EQ(ended.code, code) << ended.log;
    expect_same_scores(run("--only episodes", 3)["results"], expected);
    const std::vector<int> work = work_of(results());
    EXPECT_GE(work[2], fault.action == "warn" ? 2 * 19 : 1);
    EXPECT_EQ(work[1] + work[2], 2 * videos);
    if (fault.action == "warn") {
      EXPECT_EQ(work[1], 2 * work[0]) << "a video was saved for only one of the checkpoints";
    }
  }
}

TEST_F(OnASweep, PruningARunTakesOnlyTheFeaturesOfItsDeletedCheckpoints) {
  checkpoint(3, 1.02F);
  run("--only episodes");
  fs::remove(here / "ckpt/step_1.safetensors");
  run("--only episodes");
  // Another job's checkpoint, which is as long unused.
  checkpoint(4, 1.03F);
  ASSERT_EQ(reelmark("run job.toml --only episodes --only net/step_4 --out other").code, 0);
  const std::vector<fs::path> kept = files_under(here / "runs", "");
  const std::string prune = "cache prune --dropped-from runs/job --grace 0s --json --older-than ";
  EXPECT_EQ(Json::parse(reelmark(prune + "1h").out)["entries"].size(), 0);
  EXPECT_EQ(Json::parse(reelmark(prune + "0s").out)["entries"].size(), 1);
  EXPECT_EQ(files_under(here / "runs", ""), kept);
  EXPECT_EQ(work_of(run("--only episodes")), (std::vector{0, 0, 3 * videos}));
  checkpoint(1, 1);
  EXPECT_EQ(work_of(run("--only episodes")), (std::vector{videos, videos, 3 * videos}));
  EXPECT_EQ(reelmark("cache prune --older-than 0s --dropped-from absent").code, 2);
}

}  // namespace
}  // namespace reelmark::test
