// torchvision's R3D-18, and its MC3-18, whose kernels span time only in the stem and the first stage.
#include <fmt/format.h>

#include "models/resnet_builder.hpp"

namespace reelmark::models {
namespace {

// `frames` is the kernels' length in time. A block whose kernels see one frame keeps every frame.
void take_resnet3d_block(ResNetBuilder& builder, const std::string& name, std::int64_t outputs,
                         std::int64_t stride, std::int64_t frames) {
  using Over = nn::Convolution::Over;
  const Over over = frames > 1 ? Over::both : Over::space;
  const std::int64_t time_stride = frames > 1 ? stride : 1;
  const std::int64_t inputs = builder.resnet.width();
  ResNet::Block& block = builder.resnet.blocks.emplace_back();
  block.branch = {
      builder.take({.name = name + ".conv1.0", .over = over, .stride = stride, .time_stride = time_stride},
                   name + ".conv1.1", {outputs, inputs, frames, 3, 3}),
      builder.take({.name = name + ".conv2.0", .over = over}, name + ".conv2.1",
                   {outputs, outputs, frames, 3, 3})};
  if (stride == 1) return;
  block.shortcut =
      builder.take({.name = name + ".downsample.0", .stride = stride, .time_stride = time_stride},
                   name + ".downsample.1", {outputs, inputs, 1, 1, 1});
}

// The view in which torchvision tests its Kinetics-400 weights.
View torchvision_video_view() {
  View view = View::severe();
  view.frames = 16;
  view.rate = 15;
  view.clips = 5;
  view.short_side = 0;
  view.resize = {.height = 128, .width = 171};
  view.antialias = false;
  view.mean = {0.43216, 0.394666, 0.37645};
  view.std = {0.22803, 0.22145, 0.216989};
  return view;
}

int read_temporal_stages(const nn::WeightReader& reader) {
  const auto spans_time = [&](int stage) {
    std::vector<nn::WeightReader::Axis> axes;
    for (const char* layer : {"0.conv1", "0.conv2", "1.conv1"})
      axes.push_back({fmt::format("layer{}.{}.0.weight", stage, layer), 2});
    return reader.measure(axes, 3) > 1;
  };
  int stages = 0;
  while (stages < 4 && spans_time(stages + 1)) ++stages;
  return reader.config().integer(
      "temporal_stages", stages, {0, 4},
      "The kernels of this many stages span three frames, which is 4 in R3D and 1 in MC3.");
}

NetworkDefinition build_resnet3d(nn::WeightReader& reader) {
  ResNetBuilder builder(reader, "stem.0", "stem.1");
  const int temporal_stages = read_temporal_stages(reader);
  const std::int64_t first = builder.first_width();
  builder.resnet.stem = {
      builder.take({.name = "stem.0", .over = nn::Convolution::Over::both, .stride = 2, .takes_pixels = true},
                   "stem.1", {first, 3, 3, 7, 7})};
  for (int stage = 1; stage <= 4; ++stage) {
    const std::string name = fmt::format("layer{}", stage);
    const std::int64_t outputs =
        stage == 1 ? first : builder.width_of(name + ".0.conv1.0", name + ".0.conv1.1", first << (stage - 1));
    const std::int64_t frames = stage <= temporal_stages ? 3 : 1;
    take_resnet3d_block(builder, name + ".0", outputs, stage == 1 ? 1 : 2, frames);
    take_resnet3d_block(builder, name + ".1", outputs, 1, frames);
  }
  return builder.finish(torchvision_video_view());
}

}  // namespace

Architecture resnet3d_architecture() {
  return {.name = "resnet3d",
          .family = Model::Family::video_convolutional,
          .anchors = {"layer1.0.conv1.0.weight", "layer1.0.conv2.0.weight"},
          .unused = {"fc."},
          .sizes = {{"r3d_18", "temporal_stages = 4"}, {"mc3_18", "temporal_stages = 1"}},
          .layouts = {{.name = "resnet3d"}},
          .head_name = "fc",
          .build = build_resnet3d};
}

}  // namespace reelmark::models
