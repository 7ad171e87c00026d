#include "app/commands/commands.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"
#include "report/results/gate.hpp"
#include "report/texts.hpp"
#include "store/feature_comparison.hpp"
#include "store/feature_file.hpp"

namespace reelmark::app {
namespace {

constexpr const char* compare_usage = R"(Usage: reelmark compare BASE [NEW] [options]

Gives the differences between two models on the same videos or episodes, with intervals that hold
together at 95 %. Two runs are paired by their models' names. Within one run, the latest checkpoint
is set against the previous. Of two feature files, it tells how far they and their recipes differ.

Examples:
  reelmark compare runs/monday runs/tuesday
  reelmark compare runs/nightly --base-model best --min-drop 0.5% --fail-on-regression
  reelmark compare ours.h5 theirs.h5

Exit codes: 0 done; 2 bad input, or nothing to pair. With --fail-on-regression: 3 a regression;
1 the new results are stale, or none was found but a row that was due has failed or cannot be paired.
)";

Json compare_paths(const Names& paths, const Gate& gate) {
  const auto files = static_cast<std::size_t>(std::ranges::count_if(paths, [](const std::string& path) {
    return std::filesystem::is_regular_file(path) && is_hdf5_file(path);
  }));
  if (files == 2) return compare_feature_files(paths[0], paths[1]);
  if (files == 1) throw InputError("a feature file can be compared only with another");
  const std::vector<StoredRun> base = read_runs(paths[0]);
  Json report =
      paths.size() == 1 ? compare_runs(base, base, gate) : compare_runs(base, read_runs(paths[1]), gate);
  report["stale"] = stale_runs(paths.back());
  return report;
}

ExitCode gate_exit_code(const Json& report) {
  if (report["kind"] != "runs")
    throw InputError("--fail-on-regression is for runs: feature files have no scores");
  if (!report["stale"].empty()) return ExitCode::failed;
  if (report["regression"] == true) return ExitCode::regression;
  return std::ranges::any_of(report["unpaired"], [](const Json& row) { return row["was_due"] == true; })
             ? ExitCode::failed
             : ExitCode::done;
}

RunSummary compare(const Names& arguments, const Group& world) {
  namespace po = boost::program_options;
  Gate gate;
  std::string min_drop = "0";
  bool fail_on_regression = false;
  bool as_json = false;
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("base-model", po::value(&gate.base_model)->value_name("NAME"),
      "A model's name, or latest, previous or best");
  add("new-model", po::value(&gate.new_model)->value_name("NAME"), "Likewise");
  add("metric", po::value(&gate.metric)->value_name("NAME"), "Default: each row's primary metric");
  add("min-drop", po::value(&min_drop)->value_name("RATE"),
      "A smaller drop is no regression. One point is 0.01 or 1%");
  add("fail-on-regression", po::bool_switch(&fail_on_regression), "Exit with 3 if there is one");
  add("may-be-first", po::bool_switch(&gate.may_be_first), "A model with none before it is no error");
  add("json", po::bool_switch(&as_json), "Print one JSON object");
  const CommandArguments parsed(arguments, "one or two runs, or two feature files", compare_usage, options,
                                2);
  if (parsed.help()) return {.text = *parsed.help()};
  gate.min_drop = quantity("--min-drop", min_drop, {{"", 1}, {"%", 0.01}}, "0.01 or 1%");
  if (gate.min_drop > 1) fail<InputError>("--min-drop {0}: is over 100 %; for points, write {0}%", min_drop);
  // A user who writes 0.5 probably means 0.5 %. As a fraction, it would let nearly every regression pass.
  if (gate.min_drop >= 0.2 && !min_drop.ends_with('%'))
    fail<InputError>("--min-drop {0}: write {0}% for {0} points, or {1:g}% for {1:g}", min_drop,
                     100 * gate.min_drop);
  if (!world.is_root()) return {};
  const Progress progress("comparing");
  return reading_results([&] {
    const Json report = compare_paths(parsed.operands(), gate);
    return RunSummary{.text = as_json ? to_text(report, 2) + '\n' : comparison_text(report),
                      .code = fail_on_regression ? gate_exit_code(report) : ExitCode::done};
  });
}

}  // namespace

Command compare_command() {
  return {.name = "compare", .summary = "Set two models or feature files against each other", .run = compare};
}

}  // namespace reelmark::app
