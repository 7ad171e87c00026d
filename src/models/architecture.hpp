#pragma once

#include <functional>
#include <map>
#include <memory>

#include "models/model.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "nn/weight_reader.hpp"

namespace reelmark::models {

// The metadata key under which a finetuned file describes its network.
constexpr const char* network_text = "reelmark.network";

// The result of Architecture::build, which is cheap because it checks the weights without reading them.
struct NetworkDefinition {
  std::shared_ptr<const Backbone> backbone;
  std::optional<Model::Traits> traits;  // Empty for the defaults, with the architecture's family.
  nn::WeightList weights;
  View view;
  int min_crop = 1;
  std::int64_t width = 0;
  int depth = 0;                       // In blocks.
  Json saved_config = Json::object();  // Config that a finetuned file must state, as its keys do not.
  Names unused;                        // Keys that only repeat what the network computes.
  Json stated_view = Json::object();   // View keys from files that only this family has.
  UnknownViewKeys unknown_view_keys;
  // A program has this in place of weights. It gives the backbone that runs on a device.
  std::function<std::shared_ptr<const Backbone>(c10::Device)> load_program;
};

struct HeadDefinition {
  std::shared_ptr<const Head> head;  // Null if the checkpoint has none.
  std::int64_t classes = 0;
};

// One codebase's form of an architecture: other names for the same network, or a variant of it.
struct Layout {
  std::string name;
  Names anchors;  // If set, these replace the architecture's anchors.
  std::string (*spell)(const std::string& name) = nullptr;
  bool (*shows)(const nn::WeightReader&) = nullptr;  // Whether the weights are of this variant.
  Names unused;
  std::string colours;  // View keys, as TOML, that hold in every view.
};

struct Architecture {
  std::string name;
  Model::Family family = Model::Family::program;
  nn::Contents contents = nn::Contents::values;
  Names anchors;  // Any one of these keys, behind any prefix, shows that a checkpoint is of this kind.
  // Where other architectures have the same anchors, whether the network under this prefix is of this one.
  bool (*fits)(const nn::WeightReader&) = nullptr;
  Names model_types;  // Starts of a config.json's `model_type` that mean it, besides its name.
  Names unused;       // Starts of keys that play no part in the features, such as classifiers.
  // Of a file that holds several such networks, whether this is the one that its authors evaluate.
  bool (*is_evaluated)(const nn::NamedTensors& tensors, const std::string& prefix) = nullptr;
  std::map<std::string, std::string> sizes;  // Names of published sizes, each with its config as TOML.
  std::vector<Layout> layouts;               // The first is the default.
  std::string head_name = "head";            // What its authors call a linear classifier.
  NetworkDefinition (*build)(nn::WeightReader&) = nullptr;
  // Adds the weights of the checkpoint's classifier to the network's. If null, it is the layer `head_name`.
  HeadDefinition (*build_head)(nn::WeightReader&, NetworkDefinition&) = nullptr;

  // The keys of config.json and of a model's `config` table: those that `build` asks for in any layout.
  Schema config_schema() const;
};

const std::vector<Architecture>& architectures();
// The values of the keys `architecture` and `layout`.
Names architecture_names();
Names layout_names();

Architecture r2plus1d_architecture();
Architecture resnet3d_architecture();
Architecture resnet_architecture();
Architecture vindlu_architecture();
Architecture videomae_architecture();
Architecture dinov2_architecture();
Architecture clip_architecture();
Architecture vjepa2_architecture();
Architecture vjepa_architecture();
Architecture vjepa2_1_architecture();
Architecture internvideo2_architecture();
Architecture dinov2_with_registers_architecture();
Architecture dinov3_architecture();
Architecture perception_encoder_architecture();
Architecture siglip_architecture();
Architecture vit_architecture();
Architecture exported_architecture();
Architecture torchscript_architecture();
Architecture aoti_architecture();

}  // namespace reelmark::models
