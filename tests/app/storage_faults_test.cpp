#include "app/disturbed.hpp"

namespace reelmark::test {
namespace {

void flip_a_bit(const fs::path& file, double place) {
  std::string bytes = read_bytes(file);
  bytes[static_cast<std::size_t>(place * static_cast<double>(bytes.size() - 1))] ^= 4;
  write_atomically(file, bytes);
}

TEST_F(Disturbed, AFullDiskIsNamedAndLosesNothing) {
  const Json expected = undisturbed();
  for (const Fault& fault : {Fault{"full", "/features/", 9},
                             {"full", "/rows/"},
                             {"full", "/trained/", 4},
                             {"full", "/outcomes/"}}) {
    const Finished finished = with(fault);
    EXPECT_EQ(finished.code, 1) << fault.on;
    EXPECT_TRUE(mentions(finished.log, {"No space left on device"}));
    EXPECT_EQ(files_under(here.path(), ".part").size(), 0);
  }
  expect_same_scores(run()["results"], expected);
  EXPECT_EQ(work_of(results())[1], 0);
}

// The limit strikes inside HDF5, at a different write for each size.
TEST_F(Disturbed, AFeatureFileThatOutgrowsTheDiskIsNamedWithoutACrash) {
  const std::string extract = command("extract job.toml --only probe --set shard_seconds=600");
  for (const char* folder : {"cache/features", "runs/job/features"}) {
    for (const int blocks : {16, 24, 32}) {
      const Finished finished = shell(here, fmt::format("ulimit -f {}; {}", blocks, extract));
      EXPECT_EQ(finished.code, 1) << finished.log;
      EXPECT_TRUE(mentions(finished.log, {"cannot write", folder, ".h5: File too large"}));
      EXPECT_EQ(files_under(here / folder, ".h5").size() + files_under(here.path(), ".part").size(), 0);
    }
    EXPECT_EQ(shell(here, extract).code, 0);
    fs::remove_all(here / "runs");
  }
}

TEST_F(Program, OutputThatCannotBeWrittenIsAFailure) {
  const Finished finished = shell(here, command("--version") + " >/dev/full");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"standard output: No space left on device"}));
}

TEST_F(Disturbed, AFolderThatCannotBeWrittenIsFoundBeforeAnyWork) {
  for (const std::string flag : {"--cache", "--out"}) {
    const Finished finished = reelmark("run job.toml " + flag + " /proc/self", 2);
    EXPECT_EQ(finished.code, 2);
    EXPECT_TRUE(mentions(finished.log, {"cannot write", "/proc/self"}));
    EXPECT_EQ(occurrences(finished.log, "features:"), 0);
  }
}

TEST_F(Disturbed, DamageToTheCacheIsMadeGoodInTheSameRun) {
  const Json expected = undisturbed();
  const std::vector<std::function<void(const fs::path&)>> harms = {
      [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); },
      [](const fs::path& file) { flip_a_bit(file, 0.01); },
      [](const fs::path& file) { flip_a_bit(file, 0.99); }, [](const fs::path& file) { fs::remove(file); }};
  for (std::size_t i = 0; i < harms.size(); ++i) {
    fs::remove_all(here / "cache");
    fs::copy(here / "calm/cache", here / "cache", fs::copy_options::recursive);
    // A training that has saved its state, and has yet to finish.
    if (i % 2 == 0) {
      fs::remove_all(here / "cache/trained");
      with({"kill", "state.safetensors", 3});
    }
    for (const char* kind : {"features", "lengths", "scores"}) {
      for (const char* ending : {".h5", ".index"}) harms[i](files_under(here / "cache" / kind, ending).at(0));
    }
    for (const char* ending : {".safetensors", ".memo", ".row"})
      std::ranges::for_each(files_under(here / "cache", ending), harms[i]);
    const Finished verified = reelmark("cache verify");
    EXPECT_EQ(verified.code, i < 3 ? 1 : 0) << verified.out;
    expect_same_scores(run("", 1 + static_cast<int>(i % 2))["results"], expected);
    EXPECT_LE(work_of(results())[1], 1);
  }
}

TEST_F(Disturbed, TwoJobsShareACache) {
  const Json expected = undisturbed();
  const Finished both = shell(here, command("run job.toml --out other --threads 1") + " & " +
                                        command("run job.toml --threads 1") + " && wait $!");
  EXPECT_EQ(both.code, 0) << both.log;
  expect_same_scores(results()["results"], expected);
  expect_same_scores(read_json_object(here / "other/results.json")["results"], expected);
}

TEST_F(Disturbed, APruneDuringARunCostsOnlyTime) {
  const Json expected = undisturbed();
  const std::string prune = command("cache prune --max-size 0 --grace 0");
  for (const Fault& fault : {Fault{prune, "/features/", 20}, {prune, "/rows/", 2}, {prune, "/scores/", 9}}) {
    fs::remove_all(here / "cache");
    const Finished finished = with(fault, "", 2);
    EXPECT_TRUE(mentions(finished.log, {"computing what is lost"}));
    EXPECT_EQ(finished.code, 0);
    expect_same_scores(results()["results"], expected);
  }
}

TEST_F(Disturbed, ASecondJobOnTheSameFolderIsRefused) {
  const Finished first =
      with({command("run job.toml") + " 2>second; echo exit $? >>second", "video"}, "--only probe");
  EXPECT_EQ(first.code, 0);
  EXPECT_TRUE(mentions(read_text(here / "second"), {"runs/job is in use by another job (process", "exit 2"}));

  // Where locks do not reach across hosts, the owner's pulse decides.
  here.write("runs/job/status.json", R"({"state": "running", "host": "elsewhere", "process": 7})");
  const Finished beside = shell(
      here, "while sleep 0.2; do date +%N >runs/job/.owner; done & " + command("run job.toml") + "; kill $!");
  EXPECT_TRUE(mentions(beside.log, {"process 7 on elsewhere"}));
  EXPECT_EQ(run("--only probe")["work"]["rows_reused"], 2);
}

TEST_F(Disturbed, AFileSystemWithoutLocksServesAndStillHasOneOwner) {
  const Fault fault{.action = command("run job.toml") + " 2>second", .on = "video"};
  const Finished first =
      shell(here, "NO_LOCKS=1 " + fault.variables() + command("run job.toml --only probe"));
  EXPECT_EQ(first.code, 0) << first.log;
  EXPECT_TRUE(mentions(read_text(here / "second"), {"in use by another job"}));
}

TEST_F(Disturbed, AVideoThatIsStillBeingWrittenIsNotCached) {
  const Json expected = undisturbed("--only episodes");
  fs::copy_file(here / "north/000.mp4", here / "sound.mp4");
  const Finished finished = with({"cp west/000.mp4 north/000.mp4", "north/000.mp4"}, "--only episodes");
  EXPECT_EQ(finished.code, 1);
  EXPECT_TRUE(mentions(finished.log, {"north/000.mp4: changed while it was being read"}));
  fs::rename(here / "sound.mp4", here / "north/000.mp4");
  expect_same_scores(run("--only episodes")["results"], expected);
  EXPECT_EQ(work_of(results()), (std::vector{1, 1, 47}));
}

}  // namespace
}  // namespace reelmark::test
