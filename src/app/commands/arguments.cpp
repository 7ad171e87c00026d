#include <sstream>

#include "app/commands/commands.hpp"
#include "app/shipped.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/json.hpp"

namespace reelmark::app {

namespace po = boost::program_options;

Arguments::Arguments(const Names& arguments, const std::string& operand, const std::string& usage,
                     po::options_description options, std::size_t most) {
  options.add_options()("help,h", "Show this help");
  po::variables_map values;
  Names operands;
  try {
    // No abbreviations: a later flag would change what one means.
    const auto parsed =
        po::command_line_parser(arguments)
            .options(options)
            .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
            .run();
    operands = po::collect_unrecognized(parsed.options, po::include_positional);
    po::store(parsed, values);
    po::notify(values);
  } catch (const po::unknown_option& error) {
    Names known;
    for (const auto& option : options.options()) known.push_back("--" + option->long_name());
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    fail<InputError>("unknown option {}; {}", name, suggestion(name, known));
  } catch (const po::error& error) {
    throw InputError(error.what());
  }
  if (values.contains("help")) {
    std::ostringstream text;
    text << usage << '\n' << options;
    help_ = text.str();
  } else if (!operands.empty() && operands.size() <= most) {
    operands_ = operands;
  } else {
    fail<InputError>("expected {}{}, but got {}; see --help", most == 1 ? "one " : "", operand,
                     operands.size());
  }
}

std::string default_cache() { return environment("REELMARK_CACHE").value_or(".reelmark-cache"); }

double quantity(std::string_view flag, const std::string& text, const std::map<std::string, double>& units,
                std::string_view example) {
  const std::size_t end = std::min(text.size(), text.find_first_not_of("0123456789."));
  const std::optional<double> number = parse_number<double>(text.substr(0, end));
  const auto unit = units.find(lower_case(trimmed(text.substr(end))));
  if (number == 0 && end == text.size()) return 0;
  if (!number || unit == units.end()) fail<InputError>("{} {}: expected such as {}", flag, text, example);
  return *number * unit->second;
}

RunSummary reading_results(const std::function<RunSummary()>& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    fail<InputError>("the results are not as Reelmark writes them: {}", error.what());
  }
}

namespace {

struct JobArguments {
  RunOptions run;
  std::optional<std::string> help;
};

JobArguments parse_job_arguments(const Names& arguments, const std::string& usage,
                                 const po::options_description& own) {
  RunOptions run;
  std::string out;
  std::string cache = default_cache();
  std::string part = "1/1";
  const auto set_threads = [&](int threads) { run.threads = threads; };
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("model", po::value(&run.models)->value_name("NAME=WEIGHTS"),
      "Add a model: a checkpoint file, a folder, a quoted glob, hf:owner/name, or a server's URL#MODEL. "
      "Repeatable");
  add("only", po::value(&run.only)->value_name("NAME"),
      "Keep only this evaluation, dataset or model. Repeatable");
  add("skip", po::value(&run.skip)->value_name("NAME"),
      "Leave out this evaluation, dataset or model. Repeatable");
  add("part", po::value(&part)->value_name("I/N"),
      "Of each glob's checkpoints, keep every N-th from the I-th, as a job array does");
  add("set", po::value(&run.overrides)->value_name("KEY=VALUE"),
      "Override a dotted key of the job. Repeatable");
  add("out", po::value(&out)->value_name("DIR"), "Where the output goes. Default: runs/<job name>");
  add("cache", po::value(&cache)->value_name("DIR"),
      "The feature cache. Default: $REELMARK_CACHE, else .reelmark-cache");
  add("device", po::value(&run.device)->value_name("auto|cpu|cuda"),
      "Default: auto, which takes GPUs where there are any");
  add("threads", po::value<int>()->value_name("N")->notifier(set_threads),
      "For each rank. Default: its share of the cores");
  for (const auto& option : own.options()) options.add(option);
  const Arguments parsed(arguments, "job file", usage, options);
  if (parsed.help()) return {.help = parsed.help()};

  if (run.device != "auto" && run.device != "cpu" && run.device != "cuda") {
    fail<InputError>("--device {}: expected auto, cpu or cuda", run.device);
  }
  if (run.threads && (*run.threads < 1 || *run.threads > 1024))
    fail<InputError>("--threads {}: expected 1 to 1024", *run.threads);
  const std::size_t slash = std::min(part.size(), part.find('/'));
  run.part = parse_number<std::size_t>(part.substr(0, slash)).value_or(0) - 1;
  run.parts = parse_number<std::size_t>(part.substr(std::min(part.size(), slash + 1))).value_or(0);
  if (run.part >= run.parts) fail<InputError>("--part {}: expected I/N, with I from 1 to N", part);
  run.job = find_job(parsed.operand());
  run.out = out.empty() ? "runs" / run.job.stem() : std::filesystem::path(out);
  run.cache = cache;
  return {.run = run};
}

}  // namespace

double stuck_seconds_in(const Names& arguments) {
  po::options_description switches;
  switches.add_options()("json", "");
  try {
    return stuck_seconds_of(parse_job_arguments(arguments, "", switches).run);
  } catch (const std::runtime_error&) {
    return default_stuck_seconds;  // The command reports the mistake, once the ranks have met.
  }
}

RunSummary run_with_job(const Names& arguments, const std::string& usage, const Group& world,
                        const std::function<RunSummary(const RunOptions&, const Group&)>& action,
                        const po::options_description& own) {
  const JobArguments parsed = parse_job_arguments(arguments, usage, own);
  return parsed.help ? RunSummary{.text = *parsed.help} : action(parsed.run, world);
}

}  // namespace reelmark::app
