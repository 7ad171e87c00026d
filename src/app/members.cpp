#include "app/members.hpp"

#include <glob.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <regex>

#include "app/hub_model.hpp"
#include "models/model.hpp"
#include "core/net/endpoint.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/file_stat.hpp"

namespace reelmark {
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
std::string member_name(const fs::path& pattern, const fs::path& match) {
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
  static const std::regex labelled(R"(.*(?:step|iter|iteration|epoch)s?[=_-]?(\d+).*)", std::regex::icase);
  if (std::smatch found; std::regex_match(name, found, labelled))
    return parse_number<std::int64_t>(found.str(1));
  constexpr const char* digits = "0123456789";
  const std::string head = name.substr(0, name.find_last_of(digits) + 1);
  return parse_number<std::int64_t>(head.substr(head.find_last_not_of(digits) + 1));
}

// Pairs of a member's name and its path, which is empty for random weights.
Json locate(const Setting& model) {
  const Setting& weights = model.at("weights");
  const auto single = [&](const fs::path& path) {
    return Json::array({Json::array({model.name, path.string()})});
  };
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
  Json members = Json::array();
  std::map<std::string, std::string> named;
  for (const std::string& path : paths) {
    const std::string name = model.name + "/" + member_name(text, path);
    // The name becomes a path in the output folder, and a pattern such as .* matches the parent.
    if ((name + '/').find("/../") != std::string::npos) continue;
    if (!named.emplace(name, path).second)
      weights.reject(fmt::format("{} and {} would both be named {}", named[name], path, name));
    members.push_back(Json::array({name, path}));
  }
  return members;
}

// The checksums of the same bytes are verified only once, since that reads them all.
Digest hash_files(const std::vector<fs::path>& files, IdentityMemo& memo, const Group& world) {
  Digest content;
  if (world.is_root()) {
    const Identity identity = memo.hash(files);
    const Identity verified{.stamp = identity.content.then("verified"), .content = identity.content};
    if (!memo.knows(verified.stamp)) std::ranges::for_each(files, verify_checksums);
    memo.remember(std::array{identity, verified});
    content = identity.content;
  }
  return digest_of(world.broadcast_bytes(content.hex()));
}

bool states(const Setting* keys, const std::string& key) {
  return keys != nullptr && keys->find(key) != nullptr;
}

// Gives the view the checkpoint's colours, except those that `keys` state. It may be null.
void restore_colours(const View& checkpoint, const Setting* keys, View& view) {
  if (!states(keys, "channels")) view.bgr = checkpoint.bgr;
  if (!states(keys, "mean")) view.mean = checkpoint.mean;
  if (!states(keys, "std")) view.deviation = checkpoint.deviation;
}

std::string precision_of(const Model& model, const Setting& settings, const Cluster& cluster) {
  if (!model.follows_precision()) return settings.choice_or("precision", "fp32", {"fp32"});
  return settings.choice_or("precision", cluster.placement.gpus.empty() ? "fp32" : "fp16",
                            {"fp32", "fp16", "bf16"});
}

Member open_member(const std::string& name, const std::string& path, bool in_sweep, const Setting& settings,
                   std::uint64_t job_seed, IdentityMemo& memo, const Cluster& cluster) {
  const auto batch_size = static_cast<std::size_t>(settings.integer_or("batch_size", 0, 1, 65536));
  const FileStat stamp({path});
  std::optional<Checkpoint> checkpoint;
  if (!path.empty()) checkpoint = open_checkpoint(path, Checksums::left_to_caller);
  const auto model = std::make_shared<const Model>(std::move(checkpoint), settings, job_seed);
  const Digest weights = hash_files(model->files(), memo, cluster.world).then(to_text(model->identity()));
  if (!fs::is_directory(path)) stamp.require_unchanged();
  spdlog::info("model {}: {}", name, model->summary());
  return {.network = std::make_shared<Network>(Network{.name = name,
                                                       .model = model,
                                                       .precision = precision_of(*model, settings, cluster),
                                                       .batch_size = batch_size,
                                                       .fails_alone = in_sweep}),
          .settings = settings,
          .weights = weights,
          .identity = model->identity(),
          .default_view = model->default_view(),
          .smallest_crop = model->smallest_crop()};
}

}  // namespace

View Member::view(const Setting* named, const std::optional<View>& task_default) const {
  View view = task_default.value_or(default_view);
  if (named != nullptr) {
    if (named->find("frames") != nullptr && !task_default)
      view.spread_frames();  // Unless it goes on to give a stride or a rate.
    // A preset replaces the one before it, and so the colours which that one brought.
    if (states(named, "preset")) restore_colours(default_view, nullptr, view);
    view.apply(*named);
  }
  if (states(&settings, "preset")) restore_colours(default_view, named, view);
  const View before = view;
  view.apply(settings);
  // A resize that was given for any crop is not scaled with the model's.
  if (states(named, "resize") && !states(named, "crop") && !states(&settings, "resize") &&
      !states(&settings, "preset"))
    std::tie(view.short_side, view.resize) = std::tie(before.short_side, before.resize);
  if (network->model->fixes_colours()) restore_colours(default_view, &settings, view);
  for (const auto& [key, reason] : network->model->unknown_view_keys()) {
    const bool is_in_preset =
        key != "mean" && key != "std" && (states(named, "preset") || states(&settings, "preset"));
    if (!states(named, key) && !states(&settings, key) && !is_in_preset)
      settings.reject(fmt::format("{}; set the model's {}", reason, key));
  }
  const Setting& blamed =
      named != nullptr && settings.find("crop") == nullptr && settings.find("resize") == nullptr ? *named
                                                                                                 : settings;
  view.validate(blamed);
  if (std::min(view.crop.height, view.crop.width) < smallest_crop) {
    blamed.reject(
        fmt::format("the crop is smaller than one patch of {}, {} pixels", network->name, smallest_crop));
  }
  return view;
}

Member served_member(const Endpoint& endpoint) {
  return {.network = std::make_shared<Network>(Network{.name = endpoint.name}),
          .weights = digest_of(to_text(Json::array({endpoint.parameters(0), endpoint.revision}))),
          .identity = endpoint.identity(),
          .endpoint = &endpoint};
}

void check_model(const Setting& settings) {
  if (is_served(settings)) return settings.allow_keys(Endpoint::keys());
  Names keys = {"weights", "endpoint", "precision", "batch_size", "steps"};
  for (const Names* more : {&Model::keys(), &View::keys()})
    keys.insert(keys.end(), more->begin(), more->end());
  settings.allow_keys(keys);
  View().apply(settings);
}

std::vector<Member> open_members(const Setting& settings, std::uint64_t job_seed, Selection& selection,
                                 IdentityMemo& memo, const Cluster& cluster) {
  const Json located =
      Json::parse(cluster.world.broadcast_bytes(cluster.world.is_root() ? to_text(locate(settings)) : ""));
  Names names;
  std::vector<Member> members;
  for (const Json& entry : located) {
    const std::string& name = names.emplace_back(entry[0]);
    if (!selection.has("models", name) || !selection.has_share(names.size() - 1)) continue;
    const bool in_sweep = located.size() > 1;
    Member member;
    try {
      cluster.world.together(
          [&] { member = open_member(name, entry[1], in_sweep, settings, job_seed, memo, cluster); });
    } catch (const InputError& error) {
      if (!in_sweep) throw;
      member = {.network = std::make_shared<Network>(Network{.name = name}),
                .settings = settings,
                .fault = error.what()};
    }
    member.step = step_in(name.substr(settings.name.size()));
    members.push_back(std::move(member));
  }
  selection.meet_members(settings.name, names);
  return members;
}

}  // namespace reelmark
