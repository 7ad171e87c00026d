#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <thread>
#include "app/commands/commands.hpp"
#include "metrics/scorers/scoring.hpp"
#include "report/results/row.hpp"
#include "report/texts.hpp"

namespace reelmark::app {
namespace {

constexpr int score_format = 1;

std::string score_usage() {
  std::string text = R"(Usage: reelmark score TASK --truth FILE --predictions FILE [options]

Scores a prediction file as the benchmark's own evaluator does. What the file omits is counted and
warned of. If the evaluator leaves that out of its mean, or the file is empty, the exit code is 1.

Examples:
  reelmark score activitynet --truth activity_net.v1-3.min.json --predictions mine.json
  reelmark score ava --truth ava_val_v2.2.csv --label-map labels.pbtxt --predictions mine.csv

Tasks:
)";
  for (const std::string& task : scorer_names()) {
    text += "    " + task;
    if (evaluators_of(task).size() > 1)
      text += fmt::format("; --evaluator {}", fmt::join(evaluators_of(task), "|"));
    if (!corrections_of(task).empty())
      text += fmt::format("; --correct {}", fmt::join(corrections_of(task), "|"));
    text += '\n';
  }
  return text;
}

Json report_of(const ScoreRequest& request, const Scorecard& card) {
  return {{"format", score_format},
          {"task", request.task},
          {"evaluator", card.evaluator},
          {"correct", request.corrections},
          {"status", card.is_partial ? "partial" : "ok"},
          {"primary_metric", card.metrics[0].name},
          {"metrics", to_json(card.metrics)},
          {"counts", card.counts},
          {"breakdowns", card.breakdowns},
          {"warnings", card.warnings}};
}

RunSummary score_files(const Names& arguments, const Group& world) {
  namespace po = boost::program_options;
  ScoreRequest request{.threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U)};
  Names truth;
  bool as_json = false;
  bool without_intervals = false;
  bool allows_partial = false;
  // Boost would cut a std::filesystem::path at its first space, so the value is parsed as a string.
  const auto file = [](std::filesystem::path& path) {
    return po::value<std::string>()->value_name("FILE")->notifier(
        [&](const std::string& name) { path = name; });
  };
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("truth", po::value(&truth)->value_name("FILE"),
      "The official annotations. Repeatable, where they come in parts");
  add("predictions", file(request.predictions), "The submission");
  add("split", po::value(&request.split)->value_name("train|val|test"),
      "Where the truth has splits. Default: val");
  add("evaluator", po::value(&request.evaluator)->value_name("NAME"),
      "Default: the official one. For benchcheck, the reader of replies");
  add("correct", po::value(&request.corrections)->value_name("NAME"),
      "Correct this defect of the evaluator. Repeatable");
  add("label-map", file(request.label_map), "For ava: the classes that are scored, or all");
  add("exclude", file(request.exclude), "For ava: the excluded timestamps");
  add("mode", po::value(&request.mode)->value_name("first|strided"), "For tapvid. Default: first");
  add("blind", file(request.blind), "For benchcheck: the blind run's file");
  add("all", po::bool_switch(&request.per_video), "Give every break-down, also by video, track or question");
  add("no-intervals", po::bool_switch(&without_intervals), "Leave out the resampling of videos");
  add("allow-partial", po::bool_switch(&allows_partial),
      "Exit with 0 even if the figures cover only part of the truth");
  add("json", po::bool_switch(&as_json), "Print one JSON object");
  const CommandArguments parsed(arguments, "task", score_usage(), options);
  if (parsed.help()) return {.text = *parsed.help()};
  if (!world.is_root()) return {};

  request.task = parsed.operand();
  request.truth.assign(truth.begin(), truth.end());
  request.intervals = !without_intervals;
  const Scorecard card = score(request);
  for (const std::string& warning : card.warnings) spdlog::warn("{}", warning);
  const Json report = report_of(request, card);
  const bool fails = card.is_partial && !allows_partial;
  if (fails) {
    spdlog::error(
        "{}: these figures are not the benchmark's, as predictions are missing; --allow-partial accepts them",
        request.predictions.string());
  }
  return {.text = as_json ? to_text(report, 2) + '\n' : score_text(report, request.per_video ? SIZE_MAX : 20),
          .code = fails ? ExitCode::failed : ExitCode::done};
}

}  // namespace

Command score_command() {
  return {.name = "score",
          .summary = "Score a prediction file as the benchmark's evaluator does",
          .run = score_files};
}

}  // namespace reelmark::app
