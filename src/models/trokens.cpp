#include "models/trokens.hpp"

#include <ATen/ATen.h>

#include <numbers>

#include "nn/attention.hpp"
#include "nn/block.hpp"

namespace reelmark::models {
namespace {

constexpr std::int64_t direction_bins = 32;
constexpr double block_epsilon = 1e-6;

at::Tensor motion_module(const nn::Context& context, const std::string& name, const at::Tensor& descriptors) {
  const at::Tensor hidden =
      nn::linear(context, name + ".fc2.c_fc", descriptors, {.activation = nn::Activation::quick_gelu});
  return nn::layer_norm(context, {name + ".ln2"}, nn::linear(context, name + ".fc2.c_proj", hidden));
}

// Each point takes its nearest cell, and nothing where that is outside the map.
at::Tensor appearance(const nn::Context& context, const at::Tensor& patches, const at::Tensor& positions) {
  const auto nearest = [&](std::int64_t axis, std::int64_t size) {
    return ((positions.select(3, axis) + 1) / 2 * (size - 1)).round();
  };
  const at::Tensor column = nearest(0, patches.size(3));
  const at::Tensor row = nearest(1, patches.size(2));
  const at::Tensor inside = (column >= 0) & (column < patches.size(3)) & (row >= 0) & (row < patches.size(2));
  const at::Tensor cell = at::where(inside, row * patches.size(3) + column, 0).to(at::kLong);
  const at::Tensor taken =
      patches.flatten(2, 3).gather(2, cell.unsqueeze(3).expand({-1, -1, -1, patches.size(4)}));
  return (taken + at::embedding(context.params["space_pos_embed"][0], cell) +
          context.params["time_pos_embed"].unsqueeze(2)) *
         inside.unsqueeze(3);
}

// Turns [videos, sequences, tokens] into an attention mask. An undefined tensor stays undefined.
at::Tensor key_mask(const at::Tensor& attended) {
  return attended.defined() ? attended.reshape({-1, 1, 1, attended.size(2)}).contiguous() : attended;
}

}  // namespace

at::Tensor displacement_histograms(const at::Tensor& positions, std::int64_t bins, bool swapped) {
  const at::Tensor steps = positions.diff(1, 1, positions.slice(1, 0, 1));
  const at::Tensor known = at::where(steps.isfinite().all(3, true), steps, 0);
  const at::Tensor length = known.norm(2, 3, true);
  const at::Tensor place =
      (at::atan2(known.slice(3, 1), known.slice(3, 0, 1)) / std::numbers::pi + 1) / 2 * bins;
  const at::Tensor bin = place.floor().to(at::kLong);
  const at::Tensor share = swapped ? place.frac() : 1 - place.frac();
  return at::zeros({steps.size(0), steps.size(1), steps.size(2), bins}, steps.options())
      .scatter_add_(3, bin.remainder(bins), length * share)
      .scatter_add_(3, (bin + 1).remainder(bins), length * (1 - share));
}

nn::WeightList TrokensHead::weights(std::int64_t classes) const {
  nn::WeightList list;
  for (const auto& [name, rows] : {std::pair<const char*, std::int64_t>{"cls_token", 1},
                                   {"space_pos_embed", cells},
                                   {"time_pos_embed", frames}})
    list.add(name, {1, rows, width},
             nn::Init::uniform(std::sqrt(6 / static_cast<double>((rows + 1) * width))));  // Xavier's.
  const auto add_motion = [&](const std::string& name, std::int64_t inputs) {
    list.add_linear(name + ".fc2.c_fc", 4 * width, inputs);
    list.add_linear(name + ".fc2.c_proj", width, 4 * width);
    list.add_norm(name + ".ln2", width);
  };
  if (intra_motion) add_motion("hod_motion_module", direction_bins);
  if (inter_motion) add_motion("cross_motion_module", 2 * points);

  const auto add_linear = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs) {
    list.add(name + ".weight", {outputs, inputs}, nn::Init::normal(0.02));
    list.add(name + ".bias", {outputs}, nn::Init::constant(0));
  };
  for (const std::string name : {"blocks.0.temporal_attn", "blocks.0.attn"}) {
    add_linear(name + ".qkv", 3 * width, width);
    add_linear(name + ".proj", width, width);
  }
  add_linear("blocks.0.temporal_fc", width, width);
  add_linear("blocks.0.mlp.0.fc1", 4 * width, width);
  add_linear("blocks.0.mlp.0.fc2", width, 4 * width);
  for (const char* name : {"blocks.0.temporal_norm1", "blocks.0.norm1", "blocks.0.norm2", "norm"})
    list.add_norm(name, width);
  if (classes == 0) return list;
  add_linear("pre_logits.fc", width, width);
  add_linear("head", classes, width);
  return list;
}

at::Tensor TrokensHead::within_trajectories(const nn::Context& context, const Trajectories& paths) const {
  return motion_module(context, "hod_motion_module",
                       displacement_histograms(paths.positions, direction_bins, swapped_bins));
}

at::Tensor TrokensHead::between_trajectories(const nn::Context& context, const Trajectories& paths) {
  const at::Tensor seen = paths.visible & paths.positions.select(3, 0).isfinite();
  const at::Tensor positions = paths.positions.nan_to_num(0, 0, 0);
  const at::Tensor offsets = (positions.unsqueeze(3) - positions.unsqueeze(2)) *
                             (seen.unsqueeze(3) & seen.unsqueeze(2)).unsqueeze(4);
  return motion_module(context, "cross_motion_module", offsets.flatten(3));
}

TrokensHead::Output TrokensHead::operator()(const nn::Context& context, const at::Tensor& patches,
                                            const Trajectories& paths) const {
  at::Tensor x = appearance(context, patches, paths.positions);
  if (intra_motion) x = x + within_trajectories(context, paths);
  if (inter_motion) x = x + between_trajectories(context, paths);

  const bool masked = paths.attended.defined();
  const at::Tensor by_point =
      nn::layer_norm(context, {"blocks.0.temporal_norm1", block_epsilon}, x).transpose(1, 2);
  const at::Tensor attended =
      nn::self_attention(context, nn::linear(context, "blocks.0.temporal_attn.qkv", by_point.flatten(0, 1)),
                         heads, key_mask(masked ? paths.attended.transpose(1, 2) : at::Tensor()));
  const at::Tensor along_time =
      nn::linear(context, "blocks.0.temporal_attn.proj", attended.reshape(by_point.sizes()));
  x = x + nn::linear(context, "blocks.0.temporal_fc", along_time).transpose(1, 2);

  const nn::Block block{.attention = {.heads = heads,
                                      .norm = {"blocks.0.norm1", block_epsilon},
                                      .qkv = nn::Linear::named("blocks.0.attn.qkv"),
                                      .projection = nn::Linear::named("blocks.0.attn.proj")},
                        .mlp = {.norm = {"blocks.0.norm2", block_epsilon},
                                .expand = nn::Linear::named("blocks.0.mlp.0.fc1"),
                                .contract = nn::Linear::named("blocks.0.mlp.0.fc2")}};
  x = at::cat({context.params["cls_token"].expand({x.size(0), x.size(1), 1, -1}), x}, 2);
  nn::ResidualStream by_frame(x.flatten(0, 1));
  nn::add_attention(
      context, block.attention, by_frame,
      {.mask = key_mask(masked ? at::constant_pad_nd(paths.attended, {1, 0}, true) : at::Tensor())});
  x = by_frame.values().view(x.sizes());

  const auto apply_epilogue = [&](const at::Tensor& tokens) {
    nn::ResidualStream stream(tokens);
    nn::add_mlp(context, block.mlp, stream);
    return nn::layer_norm(context, {"norm", block_epsilon}, stream.values());
  };
  return {.tokens = apply_epilogue(x.slice(2, 1)), .class_token = apply_epilogue(x.select(2, 0).mean(1))};
}

at::Tensor TrokensHead::class_logits(const nn::Context& context, const at::Tensor& class_token) {
  return nn::linear(context, "head", nn::linear(context, "pre_logits.fc", class_token).tanh()).to(at::kFloat);
}

double TrokensHead::flops() const {
  const std::int64_t tokens = frames * points;
  std::int64_t per_channel = tokens * (5 * width + 2 * frames) +
                             frames * (points + 1) * (4 * width + 2 * (points + 1)) +
                             (tokens + 1) * 8 * width;
  if (intra_motion) per_channel += tokens * 4 * (direction_bins + width);
  if (inter_motion) per_channel += tokens * 4 * (2 * points + width);
  return 2 * static_cast<double>(per_channel * width);
}

at::Tensor frame_descriptors(const at::Tensor& tokens) { return tokens.relu().mean(-2); }

}  // namespace reelmark::models
