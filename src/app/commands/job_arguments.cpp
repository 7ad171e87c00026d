#include "app/commands/job_arguments.hpp"

#include "reelmark/core/error.hpp"

namespace reelmark::app {

namespace po = boost::program_options;

JobArguments parse_job_flags(const Names& arguments, const std::string& usage,
                             const po::options_description& own, const std::string& operand,
                             std::size_t most) {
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
  add("out", po::value(&out)->value_name("DIR"), "Where the output goes. Default: runs/<name>");
  add("cache", po::value(&cache)->value_name("DIR"),
      "The feature cache. Default: $REELMARK_CACHE, else .reelmark-cache");
  add("device", po::value(&run.device)->value_name("auto|cpu|cuda"),
      "Default: auto, which takes GPUs where there are any");
  add("decoder", po::value(&run.decoder)->value_name("auto|cpu"),
      "Default: auto, which lets GPUs decode some of the videos. The frames are the same");
  add("threads", po::value<int>()->value_name("N")->notifier(set_threads),
      "For each rank. Default: its share of the cores");
  for (const auto& option : own.options()) options.add(option);
  const CommandArguments parsed(arguments, operand, usage, options, most);
  if (parsed.help()) return {.help = parsed.help()};

  if (run.device != "auto" && run.device != "cpu" && run.device != "cuda") {
    fail<InputError>("--device {}: expected auto, cpu or cuda", run.device);
  }
  if (run.decoder != "auto" && run.decoder != "cpu")
    fail<InputError>("--decoder {}: expected auto or cpu", run.decoder);
  if (run.threads && (*run.threads < 1 || *run.threads > 1024))
    fail<InputError>("--threads {}: expected 1 to 1024", *run.threads);
  const std::size_t slash = std::min(part.size(), part.find('/'));
  run.part = parse_number<std::size_t>(part.substr(0, slash)).value_or(0) - 1;
  run.parts = parse_number<std::size_t>(part.substr(std::min(part.size(), slash + 1))).value_or(0);
  if (run.part >= run.parts) fail<InputError>("--part {}: expected I/N, with I from 1 to N", part);
  run.out = out;
  run.cache = cache;
  return {.run = run, .operands = parsed.operands()};
}

}  // namespace reelmark::app
