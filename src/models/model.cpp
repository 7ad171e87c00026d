#include "reelmark/models/model.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "architecture.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = {r2plus1d_architecture(), videomae_architecture(),
                                                dinov2_architecture()};
  return all;
}

const Architecture& named_architecture(const Setting& name) {
  Names known = names_of(architectures());
  for (const Architecture& architecture : architectures()) {
    for (const auto& [size, config] : architecture.sizes) known.push_back(size);
  }
  const std::string chosen = name.choice(known);
  return *std::ranges::find_if(architectures(), [&](const Architecture& architecture) {
    return architecture.name == chosen || architecture.sizes.contains(chosen);
  });
}

std::set<std::string> prefixes_of(const Architecture& architecture, const Checkpoint& checkpoint) {
  std::set<std::string> prefixes;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    for (const std::string& anchor : architecture.anchors) {
      if (!("." + key).ends_with("." + anchor)) continue;
      const std::string prefix = key.substr(0, key.size() - anchor.size());
      if (!prefix.ends_with("decoder.")) prefixes.insert(prefix);  // A masked autoencoder's other half.
    }
  }
  return prefixes;
}

// Some keys of a JSON file, as a table that names the file in its messages.
Setting as_settings(const Json& json, const Names& keys, const std::filesystem::path& origin) {
  std::string text;
  for (const std::string& key : keys) {
    if (!json.value(key, Json()).is_null()) text += fmt::format("{} = {}\n", key, to_text(json[key]));
  }
  return parse_toml(text, origin.string(), {}, false);
}

}  // namespace

const Names& Model::keys() {
  static const Names keys = {"architecture", "prefix", "config", "ignore", "seed"};
  return keys;
}

Model::Model(std::optional<Checkpoint> checkpoint, const Setting& settings, std::uint64_t job_seed)
    : checkpoint_(std::move(checkpoint)),
      config_{.key = settings.key, .origin = settings.origin},
      seed_(settings.find("seed") != nullptr ? settings.at("seed").seed() : job_seed) {
  if (const Setting* name = settings.find("architecture")) architecture_ = &named_architecture(*name);
  if (checkpoint_) {
    recognise(settings);
  } else if (architecture_ == nullptr) {
    settings.reject(
        fmt::format("random weights need an architecture: {}", fmt::join(names_of(architectures()), ", ")));
  }
  if (const Setting* name = settings.find("architecture");
      name != nullptr && name->text() != architecture_->name) {
    config_.merge(parse_toml(architecture_->sizes.at(name->text()), name->origin, {}, false));
  }
  if (const Setting* config = settings.find("config")) {
    config->allow_keys(architecture_->config_keys);
    config_.merge(*config);
  }

  Parameters used = parameters();
  const std::unique_ptr<Backbone> backbone = architecture_->build(used);
  ignored_ = used.left_over();
  Names unused = architecture_->unused;
  if (const Setting* ignore = settings.find("ignore")) {
    for (const Setting& start : ignore->items()) unused.push_back(start.text());
  }
  for (const std::string& key : ignored_) {
    const auto starts_it = [&](const std::string& start) {
      return key.starts_with(prefix_ + start) || key.starts_with(start);
    };
    if (key.starts_with(prefix_) && !key.ends_with("num_batches_tracked") &&
        std::ranges::none_of(unused, starts_it)) {
      fail<InputError>(
          "{}: the weight '{}' has no place in {}; if it is only a head's, list it in the model's ignore",
          checkpoint_->path.string(), key, architecture_->name);
    }
  }
  parameter_count_ = used.element_count();
  smallest_crop_ = backbone->smallest_crop();
  default_view_ = backbone->default_view();
  identity_ = {{"architecture", architecture_->name}, {"config", used.settled()}};
  if (checkpoint_) {
    identity_["prefix"] = prefix_;
    const Json& stated = checkpoint_->preprocessor;
    default_view_.apply(as_settings(
        {{"mean", stated.value("image_mean", Json())}, {"std", stated.value("image_std", Json())}},
        {"mean", "std"}, checkpoint_->files[0].parent_path() / "preprocessor_config.json"));
  } else {
    identity_["seed"] = seed_;
  }
  if (architecture_->build_patches != nullptr) {
    Parameters weights = parameters();
    const std::unique_ptr<PatchNetwork> network = architecture_->build_patches(weights);
    patch_shape_ = network->shape();
    patch_flops_ = network->flops();
  }
}

void Model::recognise(const Setting& settings) {
  const std::string file = checkpoint_->path.string();
  const std::string stated_type = to_plain_text(checkpoint_->config.value("model_type", Json("")));
  if (architecture_ == nullptr) {
    const auto fits = [&](const Architecture& candidate) {
      return !prefixes_of(candidate, *checkpoint_).empty();
    };
    const auto found = std::ranges::find_if(architectures(), fits);
    if (found == architectures().end()) {
      fail<InputError>("{}: its keys, such as '{}', are not those of a known architecture ({})", file,
                       checkpoint_->tensors.empty() ? "" : checkpoint_->tensors.begin()->first,
                       fmt::join(names_of(architectures()), ", "));
    }
    architecture_ = &*found;
  }
  // Beside a lone file, a config.json of another kind may well be something else's.
  if (stated_type == architecture_->name) {
    config_ = as_settings(checkpoint_->config, architecture_->config_keys,
                          checkpoint_->files[0].parent_path() / "config.json");
  } else if (!stated_type.empty() && is_directory(checkpoint_->path)) {
    fail<InputError>("{}: the model type '{}' is not one of {}", file, stated_type,
                     fmt::join(names_of(architectures()), ", "));
  }

  const std::set<std::string> prefixes = prefixes_of(*architecture_, *checkpoint_);
  if (const Setting* prefix = settings.find("prefix")) {
    prefix_ = prefix->text();
    if (!prefix_.empty() && !prefix_.ends_with('.')) prefix_ += '.';
  } else if (prefixes.size() > 1) {
    fail<InputError>("{}: holds several networks; set the model's prefix to one of {}", file, prefixes);
  } else if (!prefixes.empty()) {
    prefix_ = *prefixes.begin();
  }
}

Parameters Model::parameters() const { return {checkpoint_ ? &*checkpoint_ : nullptr, prefix_, config_}; }

std::vector<std::filesystem::path> Model::files() const {
  return checkpoint_ ? checkpoint_->files : std::vector<std::filesystem::path>{};
}

Json Model::describe() const {
  Json json = identity_;
  json.update(
      {{"parameters", parameter_count_}, {"ignored", ignored_}, {"default_view", default_view_.to_json()}});
  return json;
}

std::string Model::summary() const {
  std::string text =
      fmt::format("{}, {:.3g} M {} weights", architecture_->name, static_cast<double>(parameter_count_) / 1e6,
                  checkpoint_ ? "loaded" : "random");
  if (!prefix_.empty()) text += fmt::format(" under '{}'", prefix_);
  if (const Json& config = identity_["config"];
      config.contains("num_attention_heads") && config_.find("num_attention_heads") == nullptr) {
    text += fmt::format(", assuming {}", counted(config["num_attention_heads"], "attention head"));
  }
  return text;
}

std::unique_ptr<Backbone> Model::load(const at::TensorOptions& options) const {
  Parameters weights = parameters();
  std::unique_ptr<Backbone> backbone = architecture_->build(weights);
  weights.fill(seed_);
  backbone->prepare(options);
  return backbone;
}

void Model::require_patches() const {
  if (patch_shape_) return;
  fail<InputError>("{}: {} gives no patch tokens", checkpoint_ ? checkpoint_->path.string() : config_.origin,
                   architecture_->name);
}

double Model::patch_flops(Size frame) const {
  require_patches();
  return patch_flops_(frame);
}

std::unique_ptr<PatchEncoder> Model::load_patch_encoder(const at::TensorOptions& options) const {
  require_patches();
  Parameters weights = parameters();
  std::unique_ptr<PatchNetwork> network = architecture_->build_patches(weights);
  weights.fill(seed_);
  network->prepare(options);
  return network;
}

}  // namespace reelmark
