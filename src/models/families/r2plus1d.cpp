// R(2+1)D-18, with torchvision's names, and its checkpoints' layouts.
#include <fmt/format.h>

#include "models/resnet_builder.hpp"

namespace reelmark::models {
namespace {

// A `dilated` block is TCLR's, which starts with a whole 3-D convolution and keeps every frame.
void take_r2plus1d_block(ResNetBuilder& builder, const std::string& name, std::int64_t outputs,
                         std::int64_t stride, bool dilated) {
  using Over = nn::Convolution::Over;
  const std::int64_t inputs = builder.resnet.width();
  ResNet::Block& block = builder.resnet.blocks.emplace_back();
  // As many parameters as one 3 x 3 x 3 convolution would have.
  const std::int64_t default_middle = inputs * outputs * 27 / (inputs * 9 + outputs * 3);
  const auto take_factored = [&](const std::string& part, std::int64_t from, std::int64_t step) {
    const std::int64_t middle = builder.width_of(part + ".0.0", part + ".0.1", default_middle);
    block.branch.push_back(
        builder.take({.name = part + ".0.0", .stride = step}, part + ".0.1", {middle, from, 1, 3, 3}));
    block.branch.push_back(builder.take({.name = part + ".0.3", .over = Over::time, .time_stride = step},
                                        part + ".1", {outputs, middle, 3, 1, 1}));
  };
  if (dilated) {
    block.branch.push_back(
        builder.take({.name = name + ".conv1.0", .over = Over::both, .stride = stride, .time_dilation = 2},
                     name + ".conv1.1", {outputs, inputs, 3, 3, 3}));
  } else {
    take_factored(name + ".conv1", inputs, stride);
  }
  take_factored(name + ".conv2", outputs, 1);
  if (stride == 1) return;
  block.shortcut =
      builder.take({.name = name + ".downsample.0", .stride = stride, .time_stride = dilated ? 1 : stride},
                   name + ".downsample.1", {outputs, inputs, 1, 1, 1});
}

NetworkDefinition build_r2plus1d(nn::WeightReader& reader) {
  if (reader.layout() == "ctp" && !reader.config().has("batch_norm_eps"))
    reader.assume("SEVERE's batch_norm_eps of 1e-5 (Tubelet-Contrast pretrains with 1e-3)");
  ResNetBuilder builder(reader, "stem.3", "stem.4");
  const std::int64_t first = builder.first_width();
  const std::int64_t middle = builder.width_of("stem.0", "stem.1", (45 * first + 63) / 64);
  builder.resnet.stem = {
      builder.take({.name = "stem.0", .stride = 2, .takes_pixels = true}, "stem.1", {middle, 3, 1, 7, 7}),
      builder.take({.name = "stem.3", .over = nn::Convolution::Over::time}, "stem.4",
                   {first, middle, 3, 1, 1})};
  for (int stage = 1; stage <= 4; ++stage) {
    const std::string name = fmt::format("layer{}", stage);
    const std::int64_t outputs =
        stage == 1 ? first
                   : builder.width_of(name + ".0.conv1.0.3", name + ".0.conv1.1", first << (stage - 1));
    take_r2plus1d_block(builder, name + ".0", outputs, stage == 1 ? 1 : 2,
                        stage == 4 && reader.layout() == "tclr");
    take_r2plus1d_block(builder, name + ".1", outputs, 1, false);
  }
  return builder.finish(View::severe());
}

// torchvision's children in an nn.Sequential, as RSPNet and Pretext-Contrast keep them.
std::string numbered_name(const std::string& name) {
  return replaced(name, {{"stem.", "0."}, {"layer", ""}});
}

std::string ctp_name(const std::string& name) {
  return replaced(name, {{"stem.0.", "stem.conv_s."},
                         {"stem.1.", "stem.bn_s."},
                         {"stem.3.", "stem.conv_t."},
                         {"stem.4.", "stem.bn_t."},
                         {".0.0.", ".conv_s."},
                         {".0.1.", ".bn_s."},
                         {".0.3.", ".conv_t."},
                         {"conv1.1.", "bn1."},
                         {"conv2.1.", "bn2."},
                         {"downsample.0.", "downsample.conv."},
                         {"downsample.1.", "downsample_bn."}});
}

// TCLR has a weight of its own, and lacks the two that it replaces. Either sign is enough.
bool is_tclr(const nn::WeightReader& reader) {
  const std::string part = "layer4.0.conv1.";
  return reader.has(part + "0.weight") ||
         (reader.has(part + "1.weight") && !reader.has(part + "0.0.weight") &&
          !reader.has(part + "0.3.weight"));
}

}  // namespace

Architecture r2plus1d_architecture() {
  return {.name = "r2plus1d_18",
          .family = Model::Family::video_convolutional,
          .anchors = {"stem.3.weight", "layer1.0.conv1.0.0.weight"},
          .unused = {"fc."},
          .layouts = {{.name = "torchvision"},
                      {.name = "sequential",
                       .anchors = {"1.0.conv1.0.0.weight", "2.0.conv1.0.0.weight"},
                       .spell = numbered_name,
                       .unused = {"6."}},
                      {.name = "ctp",
                       .anchors = {"stem.conv_t.weight", "layer1.0.conv1.conv_s.weight"},
                       .spell = ctp_name},
                      {.name = "tclr", .shows = is_tclr, .colours = "channels = 'bgr'\nmean = 0\nstd = 1"}},
          .head_name = "fc",
          .build = build_r2plus1d};
}

}  // namespace reelmark::models
