#pragma once

#include <boost/core/noncopyable.hpp>

#include "models/architecture.hpp"
#include "models/layer_reader.hpp"
#include "models/vit.hpp"

namespace reelmark::models {

// What one codebase calls a ViT's weights. The defaults are timm's. A block's keys start with `blocks` and
// its number.
struct VitKeys {
  std::string patches = "patch_embed.proj";
  std::string blocks = "blocks.";
  BlockKeys block;
  std::string class_token = "cls_token";
  std::string registers = "reg_token";
  std::string table = "pos_embed";
  std::string first_norm = "norm_pre";
  std::string last_norm = "norm";
  bool has_batch_axis = true;  // Otherwise the class token is [width], and the table [rows, width].
  // Attention pooling by a learned query, of which only the `attention_norm` is not used.
  std::string pool_query = "attn_pool.latent";
  BlockKeys pool = {.qkv_weights = {"attn_pool.q.weight", "attn_pool.kv.weight"},
                    .qkv_biases = {"attn_pool.q.bias", "attn_pool.kv.bias"},
                    .projection = "attn_pool.proj",
                    .mlp_norm = "attn_pool.norm",
                    .expand = "attn_pool.mlp.fc1",
                    .contract = "attn_pool.mlp.fc2"};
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
  nn::WeightList& weights() { return network_.weights; }

  // Reads the sizes in the order that every family but DINOv2 has. The arguments are defaults.
  void read_sizes(std::int64_t tubelet, double epsilon, std::int64_t patch = 16);
  // The same for a network that sees one frame at a time.
  void read_image_sizes(std::int64_t patch, double epsilon);
  // Each size is the config's, or else the weights', or else the argument or ViT-B's.
  void read_width(const std::vector<nn::WeightReader::Axis>& axes);
  void read_patch(std::int64_t fallback);
  void read_depth_and_epsilon(double epsilon);
  // The number of patches along a side of the position table. `fallback` is in pixels.
  std::int64_t read_table_side(std::int64_t fallback);
  // The same for a stored square table. It starts with `prefix_rows` rows for other tokens than the patches,
  // unless its size shows that it has none.
  std::int64_t read_square_table_side(std::int64_t prefix_rows, std::int64_t fallback);
  // The grid of a stored table over time and space that starts with `prefix_rows` other rows. Without a
  // table, it has `steps` in time.
  TokenGrid read_table_grid(std::int64_t prefix_rows, std::int64_t pixels, std::int64_t steps);
  // The number of heads is the config's, or else `saved`, or else that of the family's published network.
  // `wide` has those by width, for the networks beyond ViT-L, which follow no rule.
  void read_heads(const std::map<std::int64_t, std::int64_t>& wide, std::optional<std::int64_t> saved = {});
  // A head's width, which a rotary code needs to be a multiple of `multiple`.
  std::int64_t rotary_head_width(std::int64_t multiple) const;
  // The first is the default. It enters the model's identity only if there is a choice.
  void read_activation(const Names& allowed = {"gelu"});
  bool has_qkv_bias(bool fallback);
  // Leaves the query, key and value biases out if the config says that there are none.
  void read_qkv_bias(bool fallback = true);

  // `kernel` is [width, 3, tubelet, patch, patch], or lacks the time axis.
  void add_patches(const at::Tensor& kernel, bool has_bias);
  nn::Linear patch_layer(const Alias& alias, const at::Tensor& kernel, bool has_bias);
  void take_tubelet_patches();
  void take_image_patches(bool has_bias);
  void take_class_token();
  // As many as the config says, or else the weights, or else `fallback`.
  void take_registers(std::int64_t fallback);
  // Takes the position table, whose size has been read. Gives its patches' rows from the network's weights.
  std::function<at::Tensor(const nn::Params&)> take_table(std::int64_t cells);
  void take_square_table(std::int64_t side, Resampling how);
  void take_first_norm();
  void take_blocks();
  void take_last_norm();

  NetworkDefinition finish(const View& view, Json saved_config = Json::object());

 private:
  void read_widths();
  std::string take_tokens(const Alias& alias, const std::vector<std::int64_t>& flat_shape);

  nn::WeightReader* reader_;
  NetworkDefinition network_;
  LayerReader layers_;
};

// The default view's number of frames, which the families' configs have under different keys.
int read_view_frames(nn::WeightReader& reader, const std::string& key, std::int64_t fallback);
// VideoMAE's view, at the config's number of frames and size, or else at these.
View videomae_view(nn::WeightReader& reader, std::int64_t frames, int side);

}  // namespace reelmark::models
