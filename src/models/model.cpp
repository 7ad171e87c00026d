#include "reelmark/models/model.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "recognition.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

using Use = Parameters::Use;

// Under the network's prefix, only the keys of known heads and those that the user lists may be left over.
Names ignored_keys(const Recognised& source, const Parameters& used, const Setting& settings) {
  Names unused = source.architecture->unused;
  unused.insert(unused.end(), source.layout->unused.begin(), source.layout->unused.end());
  unused.emplace_back("optimizer.");
  if (const Setting* ignore = settings.find("ignore")) {
    for (const Setting& start : ignore->items()) unused.push_back(start.text());
  }
  Names ignored;
  for (const std::string& key : used.left_over()) {
    const std::string& original = ignored.emplace_back(source.renames.original(key));
    const auto starts_it = [&](const std::string& start) {
      return key.starts_with(source.prefix + start) || key.starts_with(start) || original.starts_with(start);
    };
    if (key.starts_with(source.prefix) && !key.ends_with("num_batches_tracked") &&
        std::ranges::none_of(unused, starts_it)) {
      fail<InputError>(
          "{}: the weight '{}' has no place in {}; if it is only a head's, list it in the model's ignore",
          source.origin(), original, source.architecture->name);
    }
  }
  return ignored;
}

// The Parameters are gone before prepare(), which can then free each weight as soon as it has packed it.
template <class Network>
std::unique_ptr<Network> filled(std::unique_ptr<Network> (*build)(Parameters&), const Recognised& source,
                                std::uint64_t seed) {
  source.stamp.require_unchanged();
  Parameters weights = source.parameters(Use::values);
  std::unique_ptr<Network> network = build(weights);
  weights.fill(seed);
  return network;
}

std::unique_ptr<VideoNetwork> unread(const Recognised& source) {
  Parameters weights = source.parameters(Use::shapes);
  return source.architecture->build(weights);
}

}  // namespace

const Names& Model::keys() {
  static const Names keys = {"architecture", "layout", "prefix", "rename", "config", "ignore", "seed"};
  return keys;
}

Model::Model(std::optional<Checkpoint> checkpoint, const Setting& settings, std::uint64_t job_seed)
    : source_(std::make_shared<const Recognised>(recognise(std::move(checkpoint), settings))),
      seed_(settings.find("seed") != nullptr ? settings.at("seed").seed() : job_seed) {
  const Architecture& architecture = *source_->architecture;
  Parameters used = source_->parameters(Use::shapes);
  std::unique_ptr<VideoNetwork> network;
  used.naming_every_misfit([&] { network = architecture.build(used); });
  ignored_ = ignored_keys(*source_, used, settings);
  parameter_count_ = used.element_count();
  smallest_crop_ = network->smallest_crop();
  default_view_ = network->default_view();
  default_view_.apply(source_->view);

  assumptions_ = used.assumptions();
  if (const Json& config = used.settled();
      config.contains("num_attention_heads") && source_->config.find("num_attention_heads") == nullptr) {
    assumptions_.insert(assumptions_.begin(), counted(config["num_attention_heads"], "attention head"));
  }

  identity_ = {{"architecture", architecture.name}, {"config", used.settled()}};
  if (is_random()) {
    identity_["seed"] = seed_;
  } else {
    identity_["prefix"] = source_->prefix;
  }
  if (!source_->has_usual_layout()) identity_["layout"] = source_->layout->name;
  if (!source_->renames.rules().empty()) identity_["rename"] = source_->renames.rules();

  if (architecture.build_patches != nullptr) {
    Parameters weights = source_->parameters(Use::shapes);
    const std::unique_ptr<PatchNetwork> patches = architecture.build_patches(weights);
    patch_shape_ = patches->shape();
    patch_flops_ = patches->flops();
  }
}

bool Model::is_random() const { return !source_->checkpoint; }
bool Model::is_program() const { return source_->architecture->contents != Contents::values; }
bool Model::fixes_colours() const { return !source_->layout->colours.empty(); }
Model::Family Model::family() const { return source_->architecture->family; }
Model::Cost Model::cost(const View& view) const { return unread(*source_)->cost(view); }

std::vector<std::filesystem::path> Model::files() const {
  return is_random() ? std::vector<std::filesystem::path>{} : source_->checkpoint->files;
}

Json Model::describe() const {
  Json json = {{"architecture", source_->architecture->name}, {"layout", source_->layout->name}};
  json.update(identity_);
  json.update(
      {{"parameters", parameter_count_}, {"ignored", ignored_}, {"default_view", default_view_.to_json()}});
  if (!assumptions_.empty()) json["assumed"] = assumptions_;
  return json;
}

std::string Model::summary() const {
  std::string text = source_->architecture->name;
  if (is_program()) return text + ", whose code will be run";
  if (!source_->has_usual_layout()) text += fmt::format(" in the layout {}", source_->layout->name);
  text += fmt::format(", {:.3g} M {} weights", static_cast<double>(parameter_count_) / 1e6,
                      is_random() ? "random" : "loaded");
  if (!source_->prefix.empty()) text += fmt::format(" under '{}'", source_->prefix);
  if (!assumptions_.empty()) text += fmt::format(", assuming {}", fmt::join(assumptions_, " and "));
  return text;
}

std::unique_ptr<Backbone> Model::load(const at::TensorOptions& options) const {
  std::unique_ptr<Backbone> backbone = filled(source_->architecture->build, *source_, seed_);
  backbone->prepare(options);
  source_->stamp.require_unchanged();
  return backbone;
}

void Model::require_finite() const {
  if (is_random()) return;
  source_->stamp.require_unchanged();
  Parameters weights = source_->parameters(Use::shapes);
  source_->architecture->build(weights);
  weights.fill(seed_);
}

std::unique_ptr<Tunable> Model::tunable(const std::optional<View>& view) const {
  const Architecture& architecture = *source_->architecture;
  if (family() == Family::other)
    fail<InputError>("{}: {} cannot be finetuned", source_->origin(), architecture.name);
  require_finite();
  // The tuned weights have the usual names, so a layout that only spells them otherwise no longer applies.
  const Layout& layout = source_->layout->spell != nullptr ? architecture.layouts.front() : *source_->layout;
  return unread(*source_)->tunable({.stamp = source_->stamp,
                                    .seed = is_random() ? std::optional(seed_) : std::nullopt,
                                    .network = {{"layout", layout.name},
                                                {"config", identity_["config"]},
                                                {"view", view.value_or(default_view_).to_json()}}});
}

void Model::require_patches() const {
  if (!patch_shape_)
    fail<InputError>("{}: {} gives no patch tokens", source_->origin(), source_->architecture->name);
}

double Model::patch_flops(Size frame) const {
  require_patches();
  return patch_flops_(frame);
}

std::unique_ptr<PatchEncoder> Model::load_patch_encoder(const at::TensorOptions& options) const {
  require_patches();
  std::unique_ptr<PatchNetwork> network = filled(source_->architecture->build_patches, *source_, seed_);
  network->prepare(options);
  source_->stamp.require_unchanged();
  return network;
}

}  // namespace reelmark
