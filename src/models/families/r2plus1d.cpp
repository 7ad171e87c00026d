// The layouts of R(2+1)D-18's checkpoints.
#include <boost/algorithm/string/replace.hpp>

#include "models/heads.hpp"

namespace reelmark {
namespace {
using Replacements = std::initializer_list<std::pair<const char*, const char*>>;

std::string replaced(std::string name, Replacements replacements) {
  for (const auto& [from, to] : replacements) boost::replace_first(name, from, to);
  return name;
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

// By a weight that it alone has, or by the lack of all those that it replaces.
bool is_tclr(const nn::WeightReader& reader) {
  const std::string part = "layer4.0.conv1.";
  return reader.has(part + "0.weight") ||
         (reader.has(part + "1.weight") && !reader.has(part + "0.0.weight") &&
          !reader.has(part + "0.3.weight"));
}

}  // namespace

Architecture r2plus1d_architecture() {
  return {.name = "r2plus1d_18",
          .family = Model::Family::convolutional,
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
          .build = build_r2plus1d,
          .build_head = [](nn::WeightReader& reader, NetworkDefinition& network) {
            return take_linear_head(reader, network, "fc");
          }};
}

}  // namespace reelmark
