#include "models/model.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/json_checks.hpp"
#include "models/heads.hpp"
#include "models/preprocessor.hpp"
#include "models/recognition.hpp"
#include "nn/checkpoints/exported_archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// Under the network's prefix, only the keys of known heads and those that the user lists may be left over.
Names ignored_keys(const Recognised& source, const NetworkDefinition& network, const Names& left_over) {
  const auto starts = [&](const std::string& start, const std::string& key) {
    const std::string original = source.renames.original(key);
    return key.starts_with(source.prefix + start) || key.starts_with(start) ||
           original.starts_with(source.prefix + start) || original.starts_with(start);
  };
  Names unused = {"optimizer."};
  for (const Names* more : {&source.architecture->unused, &source.layout->unused, &network.unused})
    unused.insert(unused.end(), more->begin(), more->end());
  if (source.given.ignore != nullptr) {
    for (const Setting& start : source.given.ignore->items()) {
      if (std::ranges::none_of(left_over, std::bind_front(starts, unused.emplace_back(start.text()))))
        start.reject(fmt::format("has no effect, since no unused weight starts with '{}'", start.text()));
    }
  }
  std::set<std::string> constants;  // They are used, though the reader does not take them.
  for (const nn::Weight& weight : network.weights.all()) {
    if (weight.role == nn::Weight::Role::constant) constants.insert(source.prefix + weight.name);
  }
  Names ignored;
  for (const std::string& key : left_over) {
    if (constants.contains(key)) continue;
    const std::string& original = ignored.emplace_back(source.renames.original(key));
    if (key.starts_with(source.prefix) && !key.ends_with("num_batches_tracked") &&
        std::ranges::none_of(unused, [&](const std::string& start) { return starts(start, key); })) {
      fail<InputError>(
          "{}: the weight '{}' has no place in {}; if it is only a head's, list it in the model's ignore",
          source.origin(), original, source.architecture->name);
    }
  }
  return ignored;
}

NetworkDefinition build_unread(const Recognised& source) {
  nn::WeightReader reader = source.reader();
  return source.architecture->build(reader);
}

HeadDefinition take_head(const Architecture& architecture, nn::WeightReader& reader,
                         NetworkDefinition& network) {
  return architecture.build_head != nullptr ? architecture.build_head(reader, network)
                                            : take_linear_head(reader, network, architecture.head_name);
}

// Builds the network, and draws its weights or checks that they are finite. The reader is gone on return, so
// that freezing can free each weight as soon as it is packed.
std::pair<NetworkDefinition, HeadDefinition> build_filled(const Recognised& source, std::uint64_t seed,
                                                          bool with_head) {
  source.stamp.require_unchanged();
  nn::WeightReader reader = source.reader();
  NetworkDefinition network = source.architecture->build(reader);
  HeadDefinition head = with_head ? take_head(*source.architecture, reader, network) : HeadDefinition{};
  reader.fill(seed);
  return {std::move(network), std::move(head)};
}

FrozenNetwork frozen(const Recognised& source, std::uint64_t seed, const at::TensorOptions& options,
                     bool with_head) {
  auto [network, head] = build_filled(source, seed, with_head);
  FrozenNetwork loaded{
      .backbone = network.load_program ? network.load_program(options.device()) : network.backbone,
      .head = head.head,
      .context = std::move(network.weights).freeze(options)};
  source.stamp.require_unchanged();
  return loaded;
}

// From a finetuned file or from a config.json. Empty unless they name exactly `count` classes.
Names class_labels(const nn::Checkpoint& checkpoint, std::int64_t count) {
  Names names;
  if (const auto saved = checkpoint.texts.find("classes"); saved != checkpoint.texts.end()) {
    require_valid_json(saved->second, checkpoint.path.string());
    if (const Json list = Json::parse(saved->second, nullptr, false); list.is_array())
      std::ranges::transform(list, std::back_inserter(names), to_plain_text);
  } else if (const Json of_timm = checkpoint.config.value("label_names", Json()); of_timm.is_array()) {
    std::ranges::transform(of_timm, std::back_inserter(names), to_plain_text);
  } else if (const Json by_number = checkpoint.config.value("id2label", Json()); by_number.is_object()) {
    for (std::size_t i = 0; i < by_number.size(); ++i) {
      const auto name = by_number.find(std::to_string(i));
      // transformers makes up LABEL_0 and so on for a model that was given no names.
      if (name == by_number.end() || *name == fmt::format("LABEL_{}", i)) return {};
      names.push_back(to_plain_text(*name));
    }
  }
  return std::ssize(names) == count ? names : Names{};
}

}  // namespace

Model::Model(std::optional<nn::Checkpoint> checkpoint, const Setting& settings, std::uint64_t job_seed)
    : source_(std::make_shared<const Recognised>(recognise(std::move(checkpoint), settings))),
      seed_(source_->given.seed != nullptr ? source_->given.seed->seed() : job_seed) {
  const Architecture& architecture = *source_->architecture;
  nn::WeightReader used = source_->reader();
  NetworkDefinition network;
  used.reporting_all_mismatches([&] { network = architecture.build(used); });
  used.refuse_unread_choices();
  ignored_ = ignored_keys(*source_, network, used.left_over());
  parameter_count_ = used.element_count();
  traits_ = network.traits.value_or(Traits{.family = architecture.family});
  smallest_crop_ = network.min_crop;
  if (network.backbone) {
    depth_ = network.backbone->depth();
    has_class_token_ = network.backbone->has_class_token();
  }
  assumptions_ = used.assumptions();
  assumptions_.insert(assumptions_.end(), source_->assumptions.begin(), source_->assumptions.end());
  read_default_view(network, settings);

  identity_ = {{"architecture", architecture.name}, {"config", used.config().settings()}};
  if (is_random()) {
    identity_["seed"] = seed_;
  } else {
    identity_["prefix"] = source_->prefix;
  }
  if (!source_->has_default_layout()) identity_["layout"] = source_->layout->name;
  if (!source_->renames.rules().empty()) identity_["rename"] = source_->renames.rules();
  if (used.reached_past_wrappers()) identity_["unwrapped"] = true;
}

void Model::read_default_view(const NetworkDefinition& network, const Setting& settings) {
  default_view_ = network.view;
  Setting stated = parse_toml(source_->layout->colours, source_->origin(), {}, false);
  if (!is_random() && source_->saved_view.entries().empty()) {
    const nn::Checkpoint& checkpoint = *source_->checkpoint;
    unknown_view_keys_ = network.unknown_view_keys;
    unknown_view_keys_.insert(source_->unknown_view_keys.begin(), source_->unknown_view_keys.end());
    stated.merge(preprocessor_colours(checkpoint, unknown_view_keys_));
    // An image transformer's `image_size` is that of its position table, and not of its view.
    const auto is_size = [](const std::string& key) { return key == "image_size" || key == "crop_size"; };
    if (family() != Family::video_transformer || std::ranges::none_of(source_->chosen, is_size))
      stated.merge(preprocessor_sizes(checkpoint, network.view, unknown_view_keys_));
    // The file names one of Pillow's filters, and a view without antialiasing follows OpenCV.
    if (network.view.antialias) stated.merge(preprocessor_filter(checkpoint, unknown_view_keys_));
    stated.merge(as_settings(network.stated_view, View::keys(), source_->origin()));
  }
  stated.merge(source_->saved_view);
  default_view_.apply(stated);
  assumes_colours_ = !is_random() && stated.find("mean") == nullptr && settings.find("mean") == nullptr;
}

Names Model::assumptions(const View& view) const {
  Names all = assumptions_;
  if (assumes_colours_ && view.mean == default_view_.mean)
    all.emplace_back(view.mean == View().mean ? "ImageNet's mean and std" : "its authors' mean and std");
  return all;
}

bool Model::is_random() const { return !source_->checkpoint; }
bool Model::follows_precision() const { return source_->architecture->contents != nn::Contents::aoti; }
bool Model::fixes_colours() const { return !source_->layout->colours.empty(); }

Backbone::Cost Model::cost(const View& view) const {
  return family() == Family::program ? Backbone::Cost{} : build_unread(*source_).backbone->cost(view);
}

std::size_t Model::loaded_bytes(at::ScalarType type) const {
  if (family() == Family::program) return file_size(files().at(0));
  // An exported graph keeps all but its linear layers in fp32.
  return parameter_count_ * c10::elementSize(traits_.is_exported ? at::kFloat : type);
}

std::vector<std::filesystem::path> Model::files() const {
  return is_random() ? std::vector<std::filesystem::path>{} : source_->checkpoint->files;
}

Json Model::describe() const {
  Json json = {{"architecture", source_->architecture->name}, {"layout", source_->layout->name}};
  json.update(identity_);
  json.update(
      {{"parameters", parameter_count_}, {"ignored", ignored_}, {"default_view", default_view_.to_json()}});
  if (const Names assumed = assumptions(default_view_); !assumed.empty()) json["assumed"] = assumed;
  if (!unknown_view_keys_.empty()) json["must_be_set"] = unknown_view_keys_;
  return json;
}

std::string Model::summary() const {
  std::string text = source_->architecture->name;
  if (family() == Family::program) return text + ", whose code will be run";
  if (!source_->has_default_layout()) text += fmt::format(" in the layout {}", source_->layout->name);
  text += fmt::format(", {:.3g} M {} weights", static_cast<double>(parameter_count_) / 1e6,
                      is_random() ? "random" : "loaded");
  if (!source_->prefix.empty()) text += fmt::format(" under '{}'", source_->prefix);
  if (!assumptions_.empty()) text += fmt::format(", assuming {}", fmt::join(assumptions_, " and "));
  return text;
}

std::optional<Model::Classifier> Model::classifier() const {
  const Architecture& architecture = *source_->architecture;
  if (is_random() || family() == Family::program || source_->is_contrastive_encoder()) return {};
  nn::WeightReader reader = source_->reader();
  NetworkDefinition network = architecture.build(reader);
  HeadDefinition found;
  reader.reporting_all_mismatches([&] { found = take_head(architecture, reader, network); });
  if (!found.head) return {};
  return Classifier{.classes = found.classes,
                    .names = class_labels(*source_->checkpoint, found.classes),
                    .identity = reader.config().settings()};
}

FrozenNetwork Model::load(const at::TensorOptions& options) const {
  return frozen(*source_, seed_, options, /*with_head=*/false);
}

FrozenNetwork Model::load_with_classifier(const at::TensorOptions& options) const {
  if (!classifier()) fail<InputError>("{}: has no classifier", source_->origin());
  return frozen(*source_, seed_, options, /*with_head=*/true);
}

void Model::run_on_grey_clips(const View& view, std::int64_t clips) const {
  const FrozenNetwork network = load(at::kFloat);
  const c10::InferenceMode inference;
  const at::Tensor grey =
      at::full({clips, view.frames, view.crop.height, view.crop.width, 3}, 128, at::kByte);
  if (!network({grey, view}).pooled.isfinite().all().item<bool>())
    fail<InputError>("{}: gives a feature that holds NaN or infinity", source_->origin());
}

void Model::require_finite() const {
  if (!is_random()) build_filled(*source_, seed_, /*with_head=*/false);
}

Tunable Model::tunable(const std::optional<View>& view) const {
  const Architecture& architecture = *source_->architecture;
  if (family() == Family::program)
    fail<InputError>("{}: {} cannot be finetuned", source_->origin(), architecture.name);
  require_finite();
  const NetworkDefinition network = build_unread(*source_);
  // Finetuned weights get the default layout's names, so a layout that only renames them no longer applies.
  const Layout& layout = source_->layout->spell != nullptr ? architecture.layouts.front() : *source_->layout;
  Json saved = {{"layout", layout.name},
                {"config", identity_["config"]},
                {"view", view.value_or(default_view_).to_json()}};
  saved["config"].update(network.saved_config);
  std::map<std::string, std::string> texts;
  if (traits_.is_exported) {
    saved.erase("layout");
    texts[nn::graph_text] = source_->checkpoint->texts.at(nn::graph_text);
  }
  texts[network_text] = to_text(saved);
  const auto initial_values = [source = source_, seed = seed_, weights = network.weights] {
    if (!source->checkpoint) return weights.draw(seed);
    source->stamp.require_unchanged();
    nn::NamedTensors values = weights.read();
    source->stamp.require_unchanged();
    return values;
  };
  return {.backbone = network.backbone,
          .weights = network.weights.all(),
          .initial_values = initial_values,
          .width = network.width,
          .last_layer = network.depth + 1,
          .head_name = architecture.head_name,
          .waits_for_device = traits_.waits_for_device,
          .texts = texts};
}

Model Model::for_patch_tokens() const {
  if (family() != Family::image_transformer || traits_.is_exported) return *this;
  Recognised source = *source_;
  source.config.merge(parse_toml("interpolate_offset = 0.1", source.origin(), {}, false));
  Model model = *this;
  model.source_ = std::make_shared<const Recognised>(std::move(source));
  return model;
}

}  // namespace reelmark::models
