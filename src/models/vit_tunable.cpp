#include <ATen/ATen.h>

#include "vit.hpp"

namespace reelmark {
namespace {

constexpr double start_deviation = 0.02;

// The residual stream and the norms are in fp32; only the products are in the pass's type.
at::Tensor product(const TrainingPass& pass, const at::Tensor& x, const at::Tensor& weight,
                   const at::Tensor& bias) {
  return at::linear(x.to(pass.type), weight.to(pass.type), bias.defined() ? bias.to(pass.type) : bias);
}

at::Tensor linear(const TrainingPass& pass, const std::string& name, const at::Tensor& x) {
  return product(pass, x, pass.weights.at(name + ".weight"), pass.weights.at(name + ".bias"));
}

at::Tensor norm(const TrainingPass& pass, const std::string& name, double epsilon, const at::Tensor& x) {
  return at::layer_norm(x, {x.size(-1)}, pass.weights.at(name + ".weight"), pass.weights.at(name + ".bias"),
                        epsilon);
}

// [block, branch, clip, 1, 1]: 0 for a dropped path, and for a kept one what makes up for those.
at::Tensor path_scales(const TrainingPass& pass, std::int64_t depth, const at::Tensor& clips) {
  if (pass.drop_path <= 0) return {};
  const at::Tensor kept = 1 - at::linspace(0, pass.drop_path, depth, at::kFloat).view({-1, 1, 1, 1, 1});
  const at::Tensor draws = at::rand({depth, 2, clips.size(0), 1, 1}, pass.generator, at::kFloat);
  return at::where(draws < kept, 1 / kept, 0).to(clips.device(), at::kFloat, /*non_blocking=*/true);
}

class TunableVit final : public ListedTunable {
 public:
  TunableVit(Vit vit, const TuningStart& start)
      : ListedTunable(start), vit_(std::move(vit)), keys_(*vit_.tuned_keys) {
    list_embedding();
    for (int i = 0; i < vit_.sizes.depth; ++i) list_block(vit_.blocks[i], keys_.block(i), i + 1);
    list_norm(vit_.tuned_last_norm, vit_.last_norm, Role::last_norm, last_layer());
    for (const auto& [key, value] : vit_.tuned_config.items()) state(key, value);
  }

  int last_layer() const override { return static_cast<int>(vit_.sizes.depth) + 1; }
  std::int64_t width() const override { return vit_.sizes.width; }
  std::string head_name() const override { return "head"; }

  at::Tensor features(const TrainingPass& pass, const at::Tensor& clips) const override {
    return tokens(pass, clips, /*pooled=*/true).squeeze(1);
  }

  at::Tensor feature_map(const TrainingPass& pass, const at::Tensor& clips) const override {
    return tokens(pass, clips, /*pooled=*/false)
        .slice(1, vit_.class_token.defined() ? 1 : 0)
        .unflatten(1, {-1, clips.size(2) / vit_.sizes.patch, clips.size(3) / vit_.sizes.patch});
  }

 private:
  static constexpr Draw small{.kind = Draw::Kind::normal, .scale = start_deviation};

  at::Tensor tokens(const TrainingPass& pass, const at::Tensor& clips, bool pooled) const {
    const std::int64_t depth = vit_.sizes.depth;
    const at::Tensor scales = path_scales(pass, depth, clips);
    at::Tensor x = embedded(pass, clips);
    for (std::int64_t i = 0; i < depth; ++i) {
      const std::string name = keys_.block(i);
      const auto add = [&](int branch, const at::Tensor& y) {
        x = scales.defined() && i > 0 ? at::addcmul(x, y, scales[i][branch]) : x + y;
      };
      const bool last = pooled && i + 1 == depth;
      add(0, attended(pass, name, x));
      // Tokens that the feature does not need skip the last MLP, and a mean can precede its last layer.
      if (last) x = vit_.mean_pooling ? x.slice(1, vit_.class_token.defined() ? 1 : 0) : x.slice(1, 0, 1);
      at::Tensor hidden =
          linear(pass, name + keys_.expand, norm(pass, name + keys_.mlp_norm, vit_.sizes.epsilon, x));
      hidden = vit_.blocks[i].quick_gelu ? hidden * (hidden * quick_gelu_slope).sigmoid() : at::gelu(hidden);
      if (last) {
        x = x.mean(1, true);
        hidden = hidden.mean(1, true);
      }
      add(1, linear(pass, name + keys_.contract, hidden));
    }
    return norm(pass, vit_.tuned_last_norm, vit_.last_norm.epsilon, x);
  }

  void list_norm(const std::string& name, const LayerNorm& stored, Role role, int layer) {
    list(name + ".weight", {stored.weight}, role, layer, {.scale = 1});
    list(name + ".bias", {stored.bias}, role, layer, {});
  }

  void list_linear(const std::string& name, const Linear& stored, int layer) {
    list(name + ".weight", {stored.weight}, Role::matrix, layer, small);
    list(name + ".bias", {stored.bias}, Role::vector, layer, {});
  }

  void list_embedding() {
    // VideoMAE leaves this convolution as PyTorch starts it.
    const double fan_in = static_cast<double>(vit_.kernel.numel()) / static_cast<double>(vit_.sizes.width);
    const Draw convolution{.kind = Draw::Kind::uniform, .scale = 1 / std::sqrt(fan_in)};
    const auto list_if_there = [&](const std::string& name, const at::Tensor& stored, Draw draw) {
      if (stored.defined()) list(name, {stored}, Role::vector, 0, draw);
    };
    list(keys_.patches + ".weight", {vit_.kernel}, Role::matrix, 0, convolution);
    list_if_there(keys_.patches + ".bias", vit_.kernel_bias, convolution);
    list_if_there(keys_.class_token, vit_.class_token, small);
    list_if_there(keys_.space_table, vit_.space_table, small);
    list_if_there(keys_.time_table, vit_.time_table, {});
    if (vit_.first_norm) list_norm(keys_.first_norm, *vit_.first_norm, Role::vector, 0);
  }

  void list_block(const TransformerBlock& block, const std::string& name, int layer) {
    const std::string attention = name + keys_.attention;
    list_norm(name + keys_.attention_norm, block.attention_norm, Role::vector, layer);
    list(attention + qkv_name(), block.qkv_weights, Role::matrix, layer, small);
    if (vit_.tunes_key_bias) {
      list(attention + ".in_proj_bias", block.qkv_biases, Role::vector, layer, {});
    } else {
      list(attention + ".q_bias", {block.qkv_biases.front()}, Role::vector, layer, {});
      list(attention + ".v_bias", {block.qkv_biases.back()}, Role::vector, layer, {});
    }
    list_linear(name + keys_.projection, block.projection, layer);
    list_norm(name + keys_.mlp_norm, block.mlp_norm, Role::vector, layer);
    list_linear(name + keys_.expand, block.expand, layer);
    list_linear(name + keys_.contract, block.contract, layer);
  }

  const char* qkv_name() const { return vit_.tunes_key_bias ? ".in_proj_weight" : ".qkv.weight"; }

  at::Tensor embedded(const TrainingPass& pass, const at::Tensor& clips) const {
    const auto tuned = [&](const std::string& name, const at::Tensor& stored) {
      return stored.defined() ? pass.weights.at(name) : at::Tensor();
    };
    const at::Tensor patches =
        product(pass, patches_of(clips.to(pass.type), vit_.sizes.tubelet, vit_.sizes.patch),
                patch_matrix(pass.weights.at(keys_.patches + ".weight")),
                tuned(keys_.patches + ".bias", vit_.kernel_bias));
    const TokenGrid grid{.time = patches.size(1), .rows = patches.size(2), .columns = patches.size(3)};
    const at::Tensor space = tuned(keys_.space_table, vit_.space_table);
    const at::Tensor table = vit_.fixed_table
                                 ? fixed_table(grid, clips.device())
                                 : learned_table(grid, space, tuned(keys_.time_table, vit_.time_table));
    const at::Tensor x =
        with_class_token(patches.flatten(1, 3) + table, tuned(keys_.class_token, vit_.class_token), space);
    return vit_.first_norm ? norm(pass, keys_.first_norm, vit_.first_norm->epsilon, x) : x;
  }

  at::Tensor fixed_table(TokenGrid grid, at::Device device) const {
    return positions_.get(
        {grid.time, grid.rows, grid.columns, static_cast<std::int64_t>(device.type()), device.index()},
        [&] { return vit_.fixed_table(grid, width()).to(device, at::kFloat); });
  }

  at::Tensor attended(const TrainingPass& pass, const std::string& block, const at::Tensor& x) const {
    const auto part = [&](const char* name) { return pass.weights.at(block + keys_.attention + name); };
    const at::Tensor bias =
        vit_.tunes_key_bias ? part(".in_proj_bias")
                            : at::cat({part(".q_bias"), at::zeros_like(part(".q_bias")), part(".v_bias")});
    const at::Tensor input = norm(pass, block + keys_.attention_norm, vit_.sizes.epsilon, x);
    // Unbound, so that the three gradients are joined once and not each padded with zeros.
    std::vector<at::Tensor> qkv =
        product(pass, input, part(qkv_name()), bias).unflatten(2, {3, vit_.sizes.heads, -1}).unbind(2);
    for (at::Tensor& each : qkv) each = each.transpose(1, 2);
    return linear(pass, block + keys_.projection,
                  at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]).transpose(1, 2).flatten(2));
  }

  Vit vit_;
  const VitKeys& keys_;
  PositionTables positions_;
};

}  // namespace

std::unique_ptr<Tunable> tunable_vit(const Vit& vit, const TuningStart& start) {
  return std::make_unique<TunableVit>(vit, start);
}

}  // namespace reelmark
