#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "app/commands/job_arguments.hpp"
#include "app/datasets.hpp"
#include "app/eval/data_source.hpp"
#include "app/eval/model_operands.hpp"
#include "app/eval/protocol.hpp"
#include "app/invocation.hpp"
#include "core/pattern.hpp"
#include "dist/messages.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

constexpr const char* eval_usage = R"(Usage: reelmark eval DATA [MODEL...] [options]

Gives the linear-probe, k-NN and few-shot accuracy of models on your data, with no job file to write.
The results, the report and the job that it ran go to the output folder, by default runs/<DATA>.

DATA   A folder of class folders, with or without train, val and test folders; one or more lists;
       a Hugging Face video folder; or features, which need no MODEL: .npz, .npy, .pt or HDF5,
       as whole arrays or as a file for each video.
MODEL  A checkpoint's file or folder, a quoted glob, or a hub id. NAME=MODEL names it.

Examples:
  reelmark eval videos facebook/dinov2-small
  reelmark eval train.csv val.csv mine='checkpoints/epoch_*.pth' --only knn
  reelmark eval features.npz

The exit codes are those of run.
)";

struct EvalJob {
  fs::path file;
  std::string dataset;
  std::size_t videos = 0;
  Names remarks;
};

// The run will read the dataset again, and give its warnings then.
class Silence : boost::noncopyable {
 public:
  Silence() { spdlog::set_level(spdlog::level::off); }
  ~Silence() { spdlog::set_level(level_); }

 private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

// The dataset with the splits that its files state.
Dataset read_as_stated(Json keys, const std::string& name) {
  const Silence silence;
  const std::string format = keys.value("format", "");
  if (format == "csv" || format == "folders" || format == "features") keys["scored_split"] = "test";
  const Setting job = parse_toml(job_text({{"datasets", {{name, keys}}}}), "the job", {}, false);
  const Setting& dataset = job.at("datasets").at(name);
  check_dataset(dataset);
  return dataset.at("format").pick(all_dataset_formats()).read(dataset);
}

void require_fitting_models(const DataSource& source, const Json& job, const std::string& data) {
  const bool has_features = job["datasets"][source.name]["format"] == "features";
  if (has_features && !source.models.empty()) {
    fail<InputError>(
        "{}: found features, and also the model {}; expected no MODEL, since the features are "
        "already extracted:\n  reelmark eval {}",
        data, source.models[0], shell_quoted(data));
  }
  if (!has_features && job.value("models", Json()).empty()) {
    fail<InputError>(
        "{}: found videos, and no MODEL; expected a checkpoint, a glob or a hub id. For example:\n"
        "  reelmark eval {} facebook/dinov2-small",
        data, shell_quoted(data));
  }
}

// Fills in `made` as it goes, since the advice on an error needs the dataset's name.
void make_job(const JobArguments& given, EvalJob& made) {
  DataSource source = find_data(given.operands);
  made.dataset = source.name;
  source.models.insert(source.models.end(), given.run.models.begin(), given.run.models.end());
  Json job = {{"datasets", {{source.name, source.keys}}}};
  if (source.keys["format"] != "features") job["models"] = models_table(source.models);
  const Json changed = with_overrides(job, given.run.overrides);
  for (const auto& [name, keys] : changed["datasets"].items()) {
    if (name != source.name)
      fail<InputError>("--set datasets.{}: the dataset is called {}, after DATA", name, source.name);
  }
  const Json& keys = changed["datasets"][source.name];
  const Dataset dataset = read_as_stated(keys, source.name);
  require_fitting_models(source, changed, given.operands[0]);

  made.videos = dataset.videos.size();
  const EvalProtocol protocol =
      choose_protocol(dataset, source.name, keys.value("scored_split", "") == "val");
  job["datasets"][source.name].update(protocol.dataset_keys);
  job["evaluations"] = protocol.evaluations;
  made.remarks = protocol.remarks;
  made.remarks.insert(made.remarks.begin() + 1, source.remarks.begin(), source.remarks.end());
  if (changed.contains("evaluations"))
    made.remarks.emplace_back(
        "--set has changed the evaluations, and the tables give the values that were used.");
  const fs::path out = given.run.out.empty() ? fs::path("runs") / source.name : given.run.out;
  Names comments = {"`reelmark eval` wrote this job. Copy it, change it, and give it to `reelmark run`."};
  comments.insert(comments.end(), made.remarks.begin(), made.remarks.end());
  made.file = save_job(out, job_text(with_overrides(job, given.run.overrides), comments));
}

std::string command_with(Names arguments, const std::string& assignment) {
  arguments.insert(std::ranges::find(arguments, "--"), {"--set", assignment});
  std::ranges::transform(arguments, arguments.begin(), shell_quoted);
  return fmt::format("reelmark eval {}", fmt::join(arguments, " "));
}

// Errors name the key of a job that settles them, and here the user has no job to put it in.
std::string with_advice(const std::string& error, const Names& arguments, const EvalJob& job) {
  static const Pattern key_and_value(
      R"((?:set|in|as) (the dataset's )?((?:datasets\.[^ .]+\.)?[a-z_]+(?:\.[a-z_]+)?)(?: = | to |$)("[^"]*"|-?[0-9.]*[0-9]|true|false)?)");
  if (error.find("\n  ") != std::string::npos || job.dataset.empty()) return error;
  const std::optional<Names> found = key_and_value.search(error);
  if (found && (!(*found)[1].empty() || (*found)[2].starts_with("datasets."))) {
    const std::string key = ((*found)[1].empty() ? "" : "datasets." + job.dataset + '.') + (*found)[2];
    const std::string assignment = key + '=' + ((*found)[3].empty() ? "VALUE" : (*found)[3]);
    if (std::ranges::count(arguments, assignment) == 0)
      return fmt::format("{}\nTo set it:\n  {}", error, command_with(arguments, assignment));
  }
  if (job.file.empty()) return error + "\nFor all the forms that DATA may have:\n  reelmark eval --help";
  return fmt::format(
      "{}\nThe job is {}. To find all its problems, or to set one of its keys:\n  reelmark check {}\n  {}",
      error, job.file.string(), shell_quoted(job.file), command_with(arguments, "KEY=VALUE"));
}

void advise_on_bad_videos(const EvalJob& job, const Names& arguments) {
  const Json bad = read_json_object(job.file.parent_path() / "results.json").value("failed_videos", Json());
  if (bad.empty()) return;
  const std::string found = fmt::format("found {} of {}, such as {}", counted(bad.size(), "bad video"),
                                        job.videos, to_plain_text(bad[0]["path"]));
  if (10 * bad.size() <= job.videos) {
    spdlog::error("{}. Repair or remove them, or allow a share of them, and get rows that are marked:\n  {}",
                  found, command_with(arguments, "max_failed=0.1"));
  } else {
    spdlog::error(
        "{}. To list them all, or to say which folder a list's paths begin in:\n  reelmark check {}\n  {}",
        found, shell_quoted(job.file), command_with(arguments, "datasets." + job.dataset + ".videos=FOLDER"));
  }
}

RunSummary eval(const Names& arguments, const Group& world) {
  const JobArguments given = parse_job_flags(arguments, eval_usage, {}, "DATA, and then models", SIZE_MAX);
  if (given.help) return {.text = *given.help};
  EvalJob job;
  RunSummary summary;
  try {
    world.together([&] {
      if (world.is_root()) make_job(given, job);
      RunOptions options = given.run;
      options.job = broadcast(world, job.file);
      options.out = options.job.parent_path();
      options.models.clear();
      options.overrides.clear();
      summary = run_job(options, world);
    });
  } catch (const InputError& error) {
    throw InputError(with_advice(error.what(), arguments, job));
  }
  if (!world.is_root()) return summary;
  if (summary.code == ExitCode::failed) advise_on_bad_videos(job, arguments);
  summary.text =
      fmt::format("{}\n\n{}\nThe job is {}, and the report is {}.\n", fmt::join(job.remarks, "\n"),
                  summary.text, job.file.string(), (job.file.parent_path() / "report.html").string());
  return summary;
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "Evaluate models on a folder, a list or features, with no job file",
          .run = eval};
}

}  // namespace reelmark::app
