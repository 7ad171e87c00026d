#pragma once

#include <boost/core/noncopyable.hpp>

#include "models/architecture.hpp"
#include "models/layer_reader.hpp"
#include "models/vit.hpp"

namespace reelmark::models {

// What one codebase calls a ViT's weights. A block's keys start with `blocks` and its number.
struct VitKeys {
  std::string patches = "patch_embed.proj";
  std::string blocks = "blocks.";
  BlockKeys block;
};

// Builds a Vit from a checkpoint. A family gives its keys and sizes, and takes what is its own.
// The order in which sizes are read from the config is part of a model's identity, and so of cache keys.
class VitBuilder : private boost::noncopyable {
 public:
  // The network's weights get `names`, whatever their `keys` in the checkpoint.
  VitBuilder(nn::WeightReader& reader, VitKeys names, VitKeys keys)
      : names(std::move(names)), keys(std::move(keys)), reader_(&reader), layers_(reader, network_.weights) {}

  VitKeys names;
  VitKeys keys;
  Vit vit;
  BlockSizes sizes;
  std::int64_t depth = 0;

  LayerReader& layers() { return layers_; }

  // Reads the sizes in the order that every family but DINOv2 has. The arguments are defaults.
  void read_sizes(std::int64_t tubelet, double epsilon);
  // Each size is the config's, or else the weights', or else the argument or ViT-B's.
  void read_width(const std::vector<nn::WeightReader::Axis>& axes);
  void read_patch(std::int64_t fallback);
  void read_depth_and_epsilon(double epsilon);
  // The number of patches along a side of the position table. `fallback` is in pixels.
  std::int64_t read_table_side(std::int64_t fallback);
  // The number of heads is the config's, or else `saved`, or else that of the family's published network.
  // `wide` has those by width, for the networks beyond ViT-L, which follow no rule.
  void read_heads(const std::map<std::int64_t, std::int64_t>& wide, std::optional<std::int64_t> saved = {});
  // The first is the default. It enters the model's identity only if there is a choice.
  void read_activation(const Names& allowed = {"gelu"});
  bool has_qkv_bias(bool fallback);
  // Leaves the query, key and value biases out if the config says that there are none.
  void read_qkv_bias();

  // `kernel` is [width, 3, tubelet, patch, patch], or lacks the time axis.
  void add_patches(const at::Tensor& kernel, bool has_bias);
  void take_tubelet_patches();
  void take_blocks();

  NetworkDefinition finish(const View& view, Json saved_config = Json::object());

 private:
  nn::WeightReader* reader_;
  NetworkDefinition network_;
  LayerReader layers_;
};

// The default view's number of frames, which the families' configs have under different keys.
int read_view_frames(nn::WeightReader& reader, const std::string& key, std::int64_t fallback);
// VideoMAE's view, at the config's number of frames and size, or else at these.
View videomae_view(nn::WeightReader& reader, std::int64_t frames, int side);

}  // namespace reelmark::models
