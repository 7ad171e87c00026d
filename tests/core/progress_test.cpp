#include "core/progress.hpp"

#include <spdlog/spdlog.h>

#include "core/net/secrets.hpp"
#include "core/pattern.hpp"
#include "core/periodic.hpp"
#include "core/progress_text.hpp"
#include "helpers/program.hpp"
#include "helpers/terminal.hpp"

namespace reelmark::test {
namespace {

// Two nested steps, and a short one now and then. It logs at the first line of input, and ends at the second.
void run_nested_steps() {
  std::ignore = std::system("stty -echo");  // NOLINT(bugprone-command-processor)
  start_logging(0);
  const Periodic display(0.02, show_progress);
  Progress rows("evaluating", "rows", 12);
  Progress steps("線形プローブ e\u0301\t🎬 of 動画モデル on a dataset whose name is long enough to be cut",
                 "steps", 4000);
  const Periodic brief(0.01, [] {
    const Progress unseen("brief");
    show_progress();
  });
  rows.update(3);
  steps.update(3000, "loss 0.125");
  std::getchar();
  spdlog::warn("first");
  spdlog::info("second\nof two lines");
  std::getchar();
}

TEST(Progress, BarsFitATerminalThatIsResizedAndLeaveNoTrace) {
  Terminal terminal(200, run_nested_steps);
  const Pattern inner(R"(線形プローブ.* \[(#+)( +)\] (3000/4000 steps|75%), 0:\d\d left.*)");
  for (const int columns : {200, 40, 80}) {
    terminal.resize(columns);
    const std::size_t cells = columns / 6;
    Names bars;
    terminal.wait_until([&] {
      bars = terminal.lines();
      const std::optional<Names> parts = bars.size() == 2 ? inner.match(bars[1]) : std::nullopt;
      return parts && (*parts)[1].size() == cells * 3 / 4 && (*parts)[1].size() + (*parts)[2].size() == cells;
    });
    SCOPED_TRACE(terminal.screen());
    EXPECT_LT(terminal.width_of_line(0), columns);
    EXPECT_LT(terminal.width_of_line(1), columns);
    EXPECT_TRUE(bars[0].starts_with("evaluating ["));
    EXPECT_EQ(
        occurrences(bars[1], "e\u0301?🎬 of 動画モデル on a dataset whose name is long enough to be cut ["),
        columns == 200 ? 1 : 0);
    if (columns < 200) {
      EXPECT_GE(terminal.width_of_line(1), columns - 2) << "the name was cut too short";
    }
  }

  terminal.type("\n");
  const std::string messages = R"([\d:]{8} warning: first\n[\d:]{8} info: second\nof two lines)";
  const Pattern above_bars(messages + R"(\nevaluating \[.*\n線形.*)");
  terminal.wait_until([&] { return above_bars.match(terminal.screen()).has_value(); });
  terminal.type("\n");
  EXPECT_EQ(terminal.finish(), 0);
  EXPECT_TRUE(Pattern(messages).match(terminal.screen())) << terminal.screen();
}

TEST(Progress, TextsGiveTheRateOfThisRunAndFitAnyWidth) {
  const StepState resumed{.activity = "downloading",
                          .unit = "bytes",
                          .done = 1'500'000'000,
                          .total = 3'900'000'000,
                          .first = 1'000'000'000,
                          .seconds = 1000};
  EXPECT_EQ(running_text(resumed), "downloading: 1.5/3.9 GB, 0.5 MB/s, 1:20:00 left");
  EXPECT_EQ(running_text({.activity = "loading", .seconds = 61}), "loading: 1:01 so far");
  EXPECT_EQ(running_text({.activity = "listing", .unit = "files", .done = 30, .seconds = 4}),
            "listing: 30 files, 7.5/s, 0:04 so far");
  EXPECT_EQ(finished_text({.activity = "evaluating", .unit = "rows", .done = 2, .total = 2, .seconds = 9}),
            "evaluating: 2 rows in 9.00 s, 4.5 s each");
  for (std::size_t columns = 1; columns < 100; ++columns)
    EXPECT_LE(bar_text(resumed, columns).size(), columns);
}

TEST(Log, EachOtherRankHasAFileOnlyOnceItHasSomethingToSay) {
  const Scratch out;
  for (const int rank : {1, 2}) {
    Terminal terminal(80, [&] {
      start_logging(rank);
      spdlog::warn("every rank says this");
      if (rank == 2) warn_from_any_rank("early");
      keep_log_in(out.path());
      if (rank == 2) {
        const GroupLog leader;
        spdlog::info("epoch 1");
      }
      flush_log();
    });
    EXPECT_EQ(terminal.finish(), 0);
    EXPECT_EQ(terminal.lines().size(), rank - 1) << terminal.screen();
    EXPECT_EQ(fs::is_empty(out.path()), rank == 1);
  }
  const std::string text = read_text(out / "rank-logs/2.log");
  EXPECT_TRUE(Pattern(R"(\S+ warning: rank 2: early\n\S+ info: rank 2: epoch 1\n)").match(text)) << text;
}

TEST(Log, HidesTheKeysOfACommandLineAndNothingElse) {
  const auto shown = [](const std::string& word) { return redacted(word, secrets_in_arguments({word})); };
  for (const auto& [word, expected] : std::vector<std::pair<std::string, std::string>>{
           {"HF_TOKEN=hf_abcdefghij", "HF_TOKEN=[key]"},
           {"--set=models.m.api_key=sk-abcdefghij", "--set=models.m.api_key=[key]"},
           {"models.m.api_key_env=sk-abcdefghij", "models.m.api_key_env=[key]"},
           {"models.m.extra_body={top_k = 1, password = 'open sesame'}",
            "models.m.extra_body={top_k = 1, password = '[key]'}"},
           {"models.m.extra_body.user=abcdefghijklmnopqrstuvwx1", "models.m.extra_body.user=[key]"},
           {"m=http://me:pw@localhost/v1?code=abc#net", "m=http://[key]@localhost/v1?code=[key]#net"}})
    EXPECT_EQ(shown(word), expected);
  for (const std::string word : {"models.m.api_key_env=OPENAI_API_KEY", "models.m.max_tokens=100000000",
                                 "keyframes=run/epoch_10.pth", "models.monkey={weights = 'epoch_100.pth'}",
                                 "models.m.extra_body.chat_template_kwargs.enable_thinking=false"})
    EXPECT_EQ(shown(word), word);
}

}  // namespace
}  // namespace reelmark::test
