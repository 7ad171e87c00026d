#include "app/models.hpp"

#include <glob.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "app/feature_sweep.hpp"
#include "core/faults.hpp"
#include "core/file_stat.hpp"
#include "core/files.hpp"
#include "core/net/hub.hpp"
#include "core/pattern.hpp"
#include "core/progress.hpp"
#include "dist/messages.hpp"
#include "models/model.hpp"
#include "models/model_type.hpp"
#include "models/probe_file.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/data/formats/registry.hpp"

namespace reelmark::app {
namespace {

class Glob {
 public:
  explicit Glob(const std::string& pattern) { ::glob(pattern.c_str(), 0, nullptr, &matches_); }
  Glob(const Glob&) = delete;
  Glob& operator=(const Glob&) = delete;
  ~Glob() { ::globfree(&matches_); }

  Names paths() const { return {matches_.gl_pathv, matches_.gl_pathv + matches_.gl_pathc}; }

 private:
  glob_t matches_{};
};

constexpr const char* wildcards = "*?[";

bool has_wildcard(const std::string& text) { return text.find_first_of(wildcards) != std::string::npos; }

// The parts of the path that a wildcard matched: "epoch_10" for run/epoch_*.safetensors.
std::string checkpoint_name(const fs::path& pattern, const fs::path& match) {
  fs::path name;
  auto part = match.end();
  for (auto wanted = pattern.end(); wanted != pattern.begin() && part != match.begin();) {
    const fs::path matched = *--part;
    if (has_wildcard(*--wanted)) name = name.empty() ? matched : matched / name;
  }
  const std::string text = name.string();
  for (const std::string_view ending :
       {".safetensors", ".pth.tar", ".pth", ".pt", ".pt2", ".pyth", ".ckpt", ".bin"}) {
    if (text.ends_with(ending)) return text.substr(0, text.size() - ending.size());
  }
  return name;
}

// A name such as epoch=3-val_loss=0.60 says which of its numbers it is.
std::optional<std::int64_t> step_in(const std::string& name) {
  static const Pattern labelled(R"((?is).*(?:step|iter|iteration|epoch)s?[=_-]?([0-9]+).*)");
  if (const std::optional<Names> found = labelled.match(name)) return parse_number<std::int64_t>((*found)[1]);
  constexpr const char* digits = "0123456789";
  const std::string head = name.substr(0, name.find_last_of(digits) + 1);
  return parse_number<std::int64_t>(head.substr(head.find_last_not_of(digits) + 1));
}

// The name and the path of each checkpoint. The path is empty for random weights.
using Located = std::vector<std::pair<std::string, std::string>>;

Located locate(const Setting& model) {
  const Setting& weights = model.at("weights");
  const auto single = [&](const fs::path& path) { return Located{{model.name, path.string()}}; };
  const std::string text = weights.expanded_text();
  if (text == "random") return single({});
  if (text.starts_with("hf:")) return single(fetch_hub_model(text.substr(3), model));
  if (text.empty()) weights.reject("is empty");
  if (fs::exists(weights.path())) return single(weights.path());
  if (!has_wildcard(text)) weights.reject(fmt::format("{} does not exist", weights.path().string()));

  std::string folder = weights.base_folder();
  for (const std::string special : {"\\", "*", "?", "["}) boost::replace_all(folder, special, "\\" + special);
  Names paths = Glob(fs::path(folder) / text).paths();
  if (paths.empty()) weights.reject(fmt::format("nothing matches {}", weights.path().string()));
  std::ranges::sort(paths, natural_less);
  Located located;
  std::map<std::string, std::string> named;
  for (const std::string& path : paths) {
    const std::string name = model.name + "/" + checkpoint_name(text, path);
    // The name becomes a path in the output folder, and a pattern such as .* matches the parent.
    if ((name + '/').find("/../") != std::string::npos) continue;
    if (!named.emplace(name, path).second)
      weights.reject(fmt::format("{} and {} would both be named {}", named[name], path, name));
    located.emplace_back(name, path);
  }
  return located;
}

// The checksums of the same bytes are verified only once, since that reads them all.
Digest hash_files(const std::vector<fs::path>& files, IdentityMemo& memo, const Group& world) {
  return from_root(world, [&] {
    const Identity identity = memo.hash(files);
    const Identity verified{.stamp = identity.content.then("verified"), .content = identity.content};
    if (!memo.knows(verified.stamp)) std::ranges::for_each(files, nn::verify_checksums);
    memo.remember(std::array{identity, verified});
    return digest_of(identity.content.hex());
  });
}

// The keys that say how a job runs a model. Model reads those that say what it is.
struct RunningOptions {
  Options options;
  const Setting* weights = options.declare(
      {.key = "weights",
       .help = "Where the weights are. A glob gives a row for each checkpoint that it matches.",
       .values = "A file, a folder, a glob, `hf:owner/name` or `random`",
       .fallback_text = "Required"});
  std::string precision =
      options.with_default("`fp16` on GPUs, `fp32` on CPUs")
          .choice("precision", "", {"fp32", "fp16", "bf16"},
                  "The type of the matrix products. Norms and stored features are always in fp32.");
  std::size_t batch_size =
      options.with_default("As many as suit the device")
          .integer<std::size_t>("batch_size", 0, {1, 65536},
                                "The most clips in one batch. It is halved if memory runs out.");
  bool keeps_steps = options.flag(
      "steps", false, "Stores a feature for each position in time too, even if no evaluation needs it.");
  FeatureSweep features{options};
  ProbeOptions probe{options};
};

JobModel open_model(const std::string& name, const std::string& path, bool in_sweep, const Setting& settings,
                    std::uint64_t job_seed, IdentityMemo& memo, const Cluster& cluster) {
  stop_if_requested();
  const Progress progress("reading the model " + name);
  const RunningOptions given{Options(settings)};
  const FileStat before({path});
  std::optional<nn::Checkpoint> checkpoint;
  if (!path.empty()) checkpoint = nn::open_checkpoint(path, nn::Checksums::left_to_caller);
  const auto model = std::make_shared<const Model>(std::move(checkpoint), settings, job_seed);
  const Digest weights = hash_files(model->files(), memo, cluster.world).then(to_text(model->identity()));
  if (!fs::is_directory(path)) before.require_unchanged();
  spdlog::info("model {}: {}", name, model->summary());
  spdlog::debug("model {}: from {}, with the hash {}", name, path.empty() ? "random weights" : path,
                weights.hex());

  std::shared_ptr<ProbeFile> probe;
  if (given.probe.file) {
    probe = std::make_shared<ProbeFile>(ProbeFile::open(given.probe));
    probe->content = hash_files(probe->checkpoint.files, memo, cluster.world);
  }

  std::string precision = given.precision;
  if (!model->follows_precision()) precision = settings.choice_or("precision", "fp32", {"fp32"});
  if (precision.empty()) precision = cluster.placement.gpus.empty() ? "fp32" : "fp16";
  return {.network = {.name = name,
                      .model = model,
                      .precision = precision,
                      .batch_size = given.batch_size,
                      .fails_alone = in_sweep,
                      .probe = probe},
          .settings = settings,
          .weights = weights,
          .identity = model->identity(),
          .keeps_steps = given.keeps_steps};
}

}  // namespace

Schema model_schema() {
  Schema schema = schema_of<RunningOptions>();
  schema.insert(schema.end(), Model::schema().begin(), Model::schema().end());
  return schema;
}

void check_model(const Setting& settings) {
  if (is_served(settings)) return settings.allow_keys(Endpoint::keys());
  Names keys = keys_of(model_schema());
  keys.insert(keys.begin() + 1, "endpoint");  // So that a misspelling of it gets a suggestion.
  keys.insert(keys.end(), View::keys().begin(), View::keys().end());
  settings.allow_keys(keys);
  static_cast<void>(RunningOptions{Options(settings)});
  View().apply(settings);
}

JobModel served_model(const Endpoint& endpoint) {
  return {.network = {.name = endpoint.name},
          .weights = digest_of(to_text(Json::array({endpoint.parameters(0), endpoint.revision}))),
          .identity = endpoint.identity(),
          .endpoint = &endpoint};
}

std::vector<JobModel> open_models(const Setting& settings, std::uint64_t job_seed, Selection& selection,
                                  IdentityMemo& memo, const Cluster& cluster) {
  const Located located = from_root(cluster.world, [&] { return locate(settings); });
  const bool in_sweep = located.size() > 1;
  const FeatureSweep features{Options(settings)};
  Names names;
  std::vector<JobModel> models;
  std::optional<Progress> progress;
  if (in_sweep) progress.emplace(settings.name, "checkpoints", located.size());
  for (std::size_t i = 0; i < located.size(); ++i) {
    if (progress) progress->update(i);
    const auto& [name, path] = located[i];
    const std::string checkpoint = name.substr(settings.name.size());
    std::optional<JobModel> opened;
    for (const FeatureSweep::Point& feature : features.points()) {
      names.push_back(settings.name + feature.suffix + checkpoint);
      if (!selection.has("models", names.back()) || !selection.is_in_part(i)) continue;
      try {
        if (!opened)
          cluster.world.together(
              [&] { opened = open_model(name, path, in_sweep, settings, job_seed, memo, cluster); });
      } catch (const InputError& error) {
        if (!in_sweep) throw;
        opened = {.settings = settings, .fault = error.what()};
      }
      JobModel& model = models.emplace_back(*opened);
      model.network.name = names.back();
      model.step = step_in(checkpoint);
      if (model.has_weights()) feature.apply_to(model.network);
    }
  }
  selection.note_checkpoints(settings.name, names);
  return models;
}

std::filesystem::path fetch_hub_model(const std::string& id, const Setting& model) {
  HubRepository repository(id, HubSettings::from_environment());
  const Json config = read_json_object(repository.fetch_config());
  require_known_model_type(config, "hf:" + id);
  if (!is_timm_config(config) && !repository.fetch_preprocessor() &&
      (model.find("mean") == nullptr || model.find("std") == nullptr)) {
    fail<InputError>(
        "hf:{0}: the hub is offline, and the cache lacks the preprocessor file that has the model's mean and "
        "std; run 'reelmark inspect hf:{0}' with a network, or set mean and std on the model",
        id);
  }
  repository.fetch_weights();
  return repository.folder();
}

}  // namespace reelmark::app
