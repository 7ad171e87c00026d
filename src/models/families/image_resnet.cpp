// The image ResNet, with the keys of torchvision and timm, of transformers, or of TRX. It sees one frame at a
// time.
#include <fmt/format.h>

#include "core/pattern.hpp"
#include "models/heads.hpp"
#include "models/resnet_builder.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

constexpr std::size_t max_resnet_stages = 6;

void refuse_by_resnet_keys(const nn::WeightReader& reader) {
  reader.refuse("conv1.0.weight", "a ResNet with a deep stem, such as timm's C, D, S or T,");
  reader.refuse("conv2.weight", "CLIP's modified ResNet");
  reader.refuse("layer2.0.downsample.2.weight", "a ResNet that pools in its shortcuts");
  for (const char* key : {"layer1.0.se.fc1.weight", "layer1.0.se.conv.weight"})
    reader.refuse(key, "a ResNet with channel attention");
  for (const char* key : {"maxpool.1.filt", "layer2.0.aa.filt"}) reader.refuse(key, "an anti-aliased ResNet");
  const std::string middle = "layer1.0.conv2.weight";
  const std::int64_t outputs = reader.measure({{"layer1.0.bn1.weight", 0}}, 0);
  const std::int64_t biases = reader.measure({{"layer1.0.bn1.bias", 0}}, 0);
  const std::int64_t group_width = reader.measure({{middle, 1}}, outputs);
  if (outputs == biases && group_width < outputs)
    reader.refuse(middle, "a ResNet with grouped convolutions, such as ResNeXt,");
  if (reader.has("bn1.weight") && !reader.has("bn1.running_mean") && !reader.has("bn1.running_var"))
    reader.refuse("bn1.weight", "a ResNet with group norm");
}

// Some variants have a plain ResNet's keys and shapes, so only a name or a config shows them.
void refuse_by_resnet_config(const nn::Checkpoint& checkpoint) {
  const auto refuse = [&](const std::string& key, const Json& value) {
    fail<InputError>("{}: states {} = {}, and that variant of ResNet is not supported",
                     checkpoint.path.string(), key, to_text(value));
  };
  const Json& config = checkpoint.config;
  static const Pattern plain(R"((tv_|ssl_|swsl_|gluon_|wide_)?resnet[0-9]+(_2|_v1b)?)");
  if (const Json name = config.value("architecture", Json("resnet50")); !plain.match(to_plain_text(name)))
    refuse("architecture", name);
  if (const Json activation = config.value("hidden_act", Json("relu")); activation != "relu")
    refuse("hidden_act", activation);
  if (const Json pool = config.value("global_pool", Json("avg")); pool != "avg" && pool != Json(""))
    refuse("global_pool", pool);
  static const Pattern harmless(
      "layers|channels|base_width|num_classes|in_chans|global_pool|zero_init_last|drop_.*rate");
  const Json arguments = config.value("model_args", Json::object());
  for (const auto& [key, value] : arguments.items()) {
    if (!harmless.match(key)) refuse("model_args." + key, value);
  }
  // timm's training script saves the name beside the weights.
  static const Pattern anti_aliased("resnet(aa|blur).*");
  if (const auto name = checkpoint.texts.find("arch");
      name != checkpoint.texts.end() && anti_aliased.match(name->second))
    refuse("arch", name->second);
}

class ImageResNetBuilder {
 public:
  explicit ImageResNetBuilder(nn::WeightReader& reader)
      : reader_(&reader), builder_(reader, "conv1", "bn1"), depths_(read_depths()) {
    const Options& config = reader.config();
    const bool shows_basic = reader.checkpoint() != nullptr && !reader.has("layer1.0.conv3.weight") &&
                             !reader.has("layer1.0.bn3.weight");
    bottleneck_ =
        config.choice("layer_type", shows_basic ? "basic" : "bottleneck", {"basic", "bottleneck"},
                      "A block has two 3 x 3 convolutions, or is a bottleneck of three.") != "basic";
    strides_first_stage_ =
        config.flag("downsample_in_first_stage", false, "The first stage has a stride of 2 like the others.");
    strides_first_layer_ = config.when(bottleneck_)
                               .flag("downsample_in_bottleneck", false,
                                     "A bottleneck's stride is on its first convolution, as in the original "
                                     "Caffe models, and not on its "
                                     "3 x 3 one.");
    const nn::Checkpoint* checkpoint = reader.checkpoint();
    if (bottleneck_ && checkpoint != nullptr && !config.has("downsample_in_bottleneck") &&
        !checkpoint->config.contains("model_type") && !checkpoint->config.contains("architecture"))
      reader.assume("torchvision's strides (config.downsample_in_bottleneck = true gives Caffe's)");
  }

  NetworkDefinition build() {
    const std::int64_t first = builder_.first_width();
    builder_.resnet.stem = {
        builder_.take({.name = "conv1", .stride = 2, .takes_pixels = true}, "bn1", {first, 3, 7, 7})};
    builder_.resnet.stem_pools = true;
    // With He's variance each block would double the activations', and a deep network would overflow fp16.
    builder_.fill = nn::Fill::lecun;
    for (std::size_t stage = 0; stage < depths_.size(); ++stage) {
      for (std::int64_t i = 0; i < depths_[stage]; ++i) {
        const bool strides = i == 0 && (stage > 0 || strides_first_stage_);
        take_block(fmt::format("layer{}.{}.", stage + 1, i), first << stage, strides ? 2 : 1);
      }
    }
    return builder_.finish({.crop_rounding = View::Rounding::even, .filter = Filter::bilinear});
  }

 private:
  std::vector<std::int64_t> read_depths() const {
    std::vector<std::int64_t> shown = {3, 4, 6, 3};
    for (std::size_t stage = 0; stage < shown.size(); ++stage)
      shown[stage] = reader_->count(fmt::format("layer{}.", stage + 1), shown[stage]);
    const auto parse = [](const Setting& stated) {
      std::vector<std::int64_t> depths;
      for (const Setting& depth : stated.items()) depths.push_back(depth.integer(1, 256));
      if (depths.empty() || depths.size() > max_resnet_stages)
        stated.reject(fmt::format("expected 1 to {} stages", max_resnet_stages));
      return depths;
    };
    return reader_->config().custom({.key = "depths",
                                     .help = "Each stage has this many blocks.",
                                     .values = "A list of whole numbers from 1 to 256",
                                     .is_list = true},
                                    shown, parse);
  }

  // `planes` is the width of its first layer as published.
  void take_block(const std::string& name, std::int64_t planes, std::int64_t stride) {
    const std::int64_t inputs = builder_.resnet.width();
    ResNet::Block& block = builder_.resnet.blocks.emplace_back();
    const auto add = [&](std::int64_t fallback, std::int64_t side, std::int64_t step) {
      const std::string layer = fmt::format("{}conv{}", name, block.branch.size() + 1);
      const std::string norm = fmt::format("{}bn{}", name, block.branch.size() + 1);
      const std::int64_t from = block.branch.empty() ? inputs : block.branch.back().outputs;
      block.branch.push_back(builder_.take({.name = layer, .stride = step}, norm,
                                           {builder_.width_of(layer, norm, fallback), from, side, side}));
    };
    if (bottleneck_) {
      add(planes, 1, strides_first_layer_ ? stride : 1);
      add(planes, 3, strides_first_layer_ ? 1 : stride);
      add(4 * planes, 1, 1);
    } else {
      add(planes, 3, stride);
      add(planes, 3, 1);
    }
    const std::int64_t outputs = builder_.resnet.width();
    if (stride == 1 && outputs == inputs) return;
    block.shortcut = builder_.take({.name = name + "downsample.0", .stride = stride}, name + "downsample.1",
                                   {outputs, inputs, 1, 1});
  }

  nn::WeightReader* reader_;
  ResNetBuilder builder_;
  std::vector<std::int64_t> depths_;
  bool bottleneck_ = true;
  bool strides_first_stage_ = false;
  bool strides_first_layer_ = false;
};

NetworkDefinition build_image_resnet(nn::WeightReader& reader) {
  if (const nn::Checkpoint* checkpoint = reader.checkpoint()) {
    refuse_by_resnet_keys(reader);
    refuse_by_resnet_config(*checkpoint);
  }
  NetworkDefinition network = ImageResNetBuilder(reader).build();
  // TRX keeps its matcher beside the backbone, and does not normalise its frames.
  if (reader.has("../transformers.0.k_linear.weight"))
    network.stated_view = {{"preset", "trx"}, {"mean", 0}, {"std", 1}};
  return network;
}

HeadDefinition build_image_resnet_head(nn::WeightReader& reader, NetworkDefinition& network) {
  return take_linear_head(reader, network, reader.layout() == "resnet_transformers" ? "classifier.1" : "fc");
}

// The stage that a name is in, counted from 0, or nothing for the stem and the head.
std::optional<int> resnet_stage_of(const std::string& name) {
  return name.starts_with("layer") ? std::optional(name.at(5) - '1') : std::nullopt;
}

std::string transformers_resnet_name(const std::string& name) {
  const std::optional<int> stage = resnet_stage_of(name);
  if (!stage) {
    return replaced(
        name, {{"conv1.", "embedder.embedder.convolution."}, {"bn1.", "embedder.embedder.normalization."}});
  }
  return replaced(fmt::format("encoder.stages.{}.layers{}", *stage, name.substr(6)),
                  {{"conv1.", "layer.0.convolution."},
                   {"conv2.", "layer.1.convolution."},
                   {"conv3.", "layer.2.convolution."},
                   {"bn1.", "layer.0.normalization."},
                   {"bn2.", "layer.1.normalization."},
                   {"bn3.", "layer.2.normalization."},
                   {"downsample.0.", "shortcut.convolution."},
                   {"downsample.1.", "shortcut.normalization."}});
}

// torchvision's children in an nn.Sequential, where the ReLU and the pool are numbers 2 and 3.
std::string sequential_resnet_name(const std::string& name) {
  const std::optional<int> stage = resnet_stage_of(name);
  return stage ? fmt::format("{}{}", *stage + 4, name.substr(6))
               : replaced(name, {{"conv1.", "0."}, {"bn1.", "1."}});
}

std::string resnet_size(std::string_view layer_type, std::string_view depths) {
  return fmt::format("layer_type = '{}'\ndepths = [{}]", layer_type, depths);
}

}  // namespace

Architecture resnet_architecture() {
  return {.name = "resnet",
          .family = Model::Family::image_convolutional,
          .anchors = {"layer1.0.conv1.weight", "layer1.0.bn1.weight"},
          .unused = {"fc."},
          .sizes = {{"resnet18", resnet_size("basic", "2, 2, 2, 2")},
                    {"resnet34", resnet_size("basic", "3, 4, 6, 3")},
                    {"resnet50", resnet_size("bottleneck", "3, 4, 6, 3")},
                    {"resnet101", resnet_size("bottleneck", "3, 4, 23, 3")},
                    {"resnet152", resnet_size("bottleneck", "3, 8, 36, 3")}},
          .layouts = {{.name = "resnet"},
                      {.name = "resnet_transformers",
                       .anchors = {"embedder.embedder.convolution.weight",
                                   "embedder.embedder.normalization.weight"},
                       .spell = transformers_resnet_name},
                      {.name = "resnet_sequential",
                       .anchors = {"4.0.conv1.weight", "4.0.bn1.weight"},
                       .spell = sequential_resnet_name}},
          .head_name = "fc",
          .build = build_image_resnet,
          .build_head = build_image_resnet_head};
}

}  // namespace reelmark::models
