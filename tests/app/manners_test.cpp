#include <sys/stat.h>

#include <csignal>

#include "app/stripes.hpp"
#include "core/net/mock_server.hpp"
#include "core/pattern.hpp"
#include "helpers/faults.hpp"
#include "helpers/terminal.hpp"

namespace reelmark::test {
namespace {

constexpr const char* ctrl_c = "\x03";

class Manners : public OnStripes {
 protected:
  std::string log_file() const { return read_text(here / "runs/job/run.log"); }

  // The pattern's first group.
  static std::string found_in(const std::string& text, const std::string& pattern) {
    const std::optional<Names> groups = Pattern(pattern).search(text);
    if (!groups) throw std::runtime_error(fmt::format("no {} in:\n{}", pattern, text));
    return groups->at(1);
  }

  // Saves the command that a notice gives as a script, and returns a command that runs it.
  std::string going_on(const std::string& notice) const {
    const std::string line = found_in(notice, "To go on, run this in .*:\n  (.*)");
    const fs::path script = here.write("go-on", fmt::format("#!/bin/sh\nexec {} {}\n", without_gpus, line));
    fs::permissions(script, fs::perms::owner_all);
    // The launcher sets what mpirun needs in a test, and then starts the script in its place.
    return shell_word(source_folder() / "tests/helpers/mpirun") + " ./go-on 1";
  }
};

TEST_F(Manners, TheLogHasEveryRunFromItsFirstLineToItsEndHoweverQuiet) {
  EXPECT_EQ(reelmark("run job.toml --set seed=x").code, 2);
  EXPECT_FALSE(exists(here / "runs"));

  const Finished quiet = reelmark("--quiet run job.toml --only probe");
  ASSERT_EQ(quiet.code, 0) << quiet.log;
  EXPECT_EQ(occurrences(quiet.log, "info:") + occurrences(quiet.log, "debug:"), 0) << quiet.log;
  const std::string first = log_file();
  EXPECT_TRUE(
      Pattern(R"(20\d\d-\d\d-\d\dT[\d:]{8}[+\-]\d{4} debug: Reelmark .* --quiet run job.toml --only probe)")
          .match(lines_of(first)[0]))
      << first;
  EXPECT_TRUE(mentions(first, {"info: dataset clips: 48 videos", "features: 0 cached", trimmed(quiet.out)}));
  EXPECT_TRUE(first.ends_with("exit code 0\n"));

  const Finished verbose = reelmark("run job.toml --only probe --verbose");
  const fs::path features = fs::directory_iterator(here / "cache/features")->path();
  EXPECT_TRUE(mentions(verbose.log, {"caches its features in " + features.string(), "scoring probe"}));
  EXPECT_EQ(verbose.out, quiet.out);

  const Finished refused = reelmark(
      "run job.toml --model 'm=http://127.0.0.1:1/v1?key=hush-hush#m' --set models.m.api_key=hush-hush-2 "
      "--model 'n=127.0.0.1:1/v1?key=hush-hush-3#m'");
  EXPECT_EQ(refused.code, 2);
  EXPECT_EQ(occurrences(refused.log, "debug:"), 0);
  const std::string all = log_file();
  EXPECT_TRUE(all.starts_with(first));
  EXPECT_TRUE(mentions(all, {"v1?key=[key]#m", found_in(refused.log, "(error: .*)"), "exit code 2\n"}));
  EXPECT_EQ(occurrences(all, "hush"), 0) << all;
}

TEST_F(Manners, ALogThatCannotBeWrittenLosesNoResults) {
  const fs::path log = here / "runs/job/run.log";
  fs::create_directories(log.parent_path());
  fs::create_symlink("/dev/full", log);
  const Finished full = reelmark("run job.toml --only probe");
  EXPECT_EQ(full.code, 0);
  EXPECT_EQ(occurrences(full.log, "run.log: No space left on device"), 1) << full.log;
  EXPECT_EQ(results()["results"][0]["status"], "ok");

  // Opening a pipe that no one reads never returns, as on a hung mount.
  fs::remove(log);
  ASSERT_EQ(::mkfifo(log.c_str(), 0600), 0);
  EXPECT_EQ(work_of(run("--only probe"))[2], 48);
}

TEST_F(Manners, EveryCommandTakesQuietAndVerbose) {
  for (const std::string name : {"run", "cache", "keys"})
    EXPECT_TRUE(mentions(reelmark(name + " --quiet --help").out, {"--quiet", "--verbose"})) << name;
  EXPECT_EQ(reelmark("keys --quiet --verbose").code, 2);
}

TEST_F(Manners, CtrlCUnderMpirunSaysWhatIsSavedAndHowToGoOn) {
  write_synthetic_videos(here.path(), 30, 0);
  write_job("[evaluations.\"it's\"]\ntask = 'knn'");
  here.write("job.toml", "shard_seconds = 600\n" + read_text(here / "job.toml"));
  const Fault endless_video{.action = "hang", .on = "video", .at = 5, .rank = 1};
  Terminal terminal(
      80, here,
      "LIST=clips.csv " + endless_video.variables() +
          command(R"(run job.toml --threads 1 --only "it's" --set 'datasets.clips.annotations=${LIST}')", 2));
  const auto has_shards = [&](std::size_t count) {
    return [this, count] { return files_under(here / "cache/features", ".h5").size() == count; };
  };
  terminal.wait_for("injecting");
  terminal.wait_until(has_shards(1));
  // Ctrl-C sends this signal first. Sent ahead, it gives the second rank all the time it needs to save.
  ::kill(terminal.process(), SIGCONT);
  terminal.wait_until(has_shards(2));
  terminal.type(ctrl_c);
  EXPECT_NE(terminal.finish(), 0);

  const std::string screen = terminal.screen();
  EXPECT_EQ(occurrences(screen, "stopped by a signal"), 1) << screen;
  const int saved = std::stoi(found_in(screen, R"(features: (\d+)/240\n)"));
  const Finished resumed = shell(here, going_on(screen));
  ASSERT_EQ(resumed.code, 0) << resumed.log;
  EXPECT_EQ(work_of(results()), (std::vector{240 - saved, 240 - saved, saved}));
  EXPECT_EQ(results()["provenance"]["ranks"], 2);
}

TEST_F(Manners, CtrlCInATrainingSaysWhichStepIsSaved) {
  write_job(R"([evaluations.near]
task = "knn"
[evaluations.tuned]
task = "augmented_linear"
batch_size = 8
clips_per_epoch = 1000
epochs = 100
)");
  Terminal terminal(60, here, command("run job.toml --threads 1"));
  const Pattern under_way(R"(tuned of tiny \[.* left)");
  terminal.wait_until([&] { return under_way.search(terminal.screen()).has_value(); });
  terminal.type(ctrl_c);
  EXPECT_EQ(terminal.finish(), 75);
  const std::string screen = terminal.screen();
  EXPECT_TRUE(mentions(screen, {"This is saved:", "features: 48/48\n", "rows: 1/2\n"}));
  EXPECT_EQ(occurrences(screen, "tuned of tiny ["), 0) << screen;
  const std::string step = found_in(screen, R"(  tuned of tiny: ([1-9]\d*)/400000 steps)");
  EXPECT_TRUE(mentions(log_file(), {step + "/400000 steps\nTo go on", "exit code 75"}));

  // Ctrl-C ends `tee` first, and the notice must reach the terminal all the same.
  Terminal piped(60, here, "sh -c " + shell_word("trap : INT; " + going_on(screen) + " 2>&1 | tee console"));
  piped.wait_for("resuming after step " + step);
  piped.type(ctrl_c);
  piped.finish();
  EXPECT_TRUE(mentions(piped.screen(), {"features: 48 cached", "rows: 1 cached", "To go on"}));
}

TEST_F(Manners, CtrlCInADownloadKeepsItsBytes) {
  std::atomic<bool> is_over = false;
  std::atomic<int> resumptions = 0;
  const std::string config = R"({"model_type": "dinov2"})";
  const MockServer hub([&](const std::string& request) {
    const std::string known = "X-Repo-Commit: abc\r\nETag: ";
    if (occurrences(request, "/config.json ") > 0) return MockServer::reply(200, known + "c\r\n", config);
    if (occurrences(request, "/model.safetensors ") == 0) return MockServer::reply(404);
    if (request.starts_with("HEAD")) return MockServer::reply(200, known + "w\r\nX-Linked-Size: 9000000\r\n");
    // The first download breaks off after 3 MB, and the server then falls silent.
    if (occurrences(request, "Range: bytes=3000000-") == 0) {
      const std::string whole = MockServer::reply(200, "", std::string(9'000'000, 'x'));
      return whole.substr(0, whole.size() - 6'000'000);
    }
    for (++resumptions; !is_over;) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return MockServer::reply(404);
  });
  const std::shared_ptr<void> ends_silence(nullptr, [&](void*) { is_over = true; });
  const std::string settings =
      fmt::format("HF_HUB_OFFLINE=0 HF_TOKEN=hf_hush_hush HF_ENDPOINT={} ", hub.url());
  fs::create_directories(here / "runs/job");
  Terminal terminal(80, here, settings + "HF_HUB_CACHE=hub " + command("run job.toml --model m=hf:org/net"));
  terminal.wait_for("] 3.0/9.0 MB");
  terminal.wait_until([&] { return resumptions == 1; });
  terminal.type(ctrl_c);
  EXPECT_EQ(terminal.finish(), 75);
  EXPECT_TRUE(mentions(terminal.screen(), {"  model.safetensors of hf:org/net: 3.0/9.0 MB\n"}));
  EXPECT_EQ(occurrences(log_file(), "hush"), 0);

  Terminal again(80, here, settings + going_on(terminal.screen()));
  again.wait_for("downloading model.safetensors, from byte 3000000");
}

}  // namespace
}  // namespace reelmark::test
