#include "models/architecture.hpp"
#include "models/layout_fixtures.hpp"

namespace reelmark::test {
namespace {

// All of a model that enters the key of its features, but for the values of its weights.
Json cache_identity(const Model& model) {
  return Json::array({model.identity(), model.default_view().to_json()});
}

Json other_value(const OptionInfo& option) {
  if (option.fallback.is_boolean()) return option.fallback == false;
  if (option.fallback.is_number_integer()) {
    const int value = option.fallback;
    return option.range && value == option.range->max ? value - 1 : std::max(1, 2 * value);
  }
  if (option.fallback.is_array()) return Json::array({option.fallback[0]});
  if (option.fallback.is_number()) return option.fallback.get<double>() + 1;
  return option.choices.back() == option.fallback.get<std::string>() ? option.choices.front()
                                                                     : option.choices.back();
}

TEST(ModelOptions, EachConfigKeyChangesTheCacheKeyOrIsRefused) {
  for (const Architecture& architecture : architectures()) {
    if (architecture.name == "exported") continue;  // It has no random weights, and its own test of this.
    for (const OptionInfo& option : architecture.config_schema()) {
      if (option.choices.size() == 1) continue;
      const std::string line = fmt::format("config.{} = {}", option.key, to_text(other_value(option)));
      int changes = 0;
      for (const Layout& layout : architecture.layouts) {
        const std::string base = fmt::format("layout = '{}'\n", layout.name);
        SCOPED_TRACE(base + line);
        const Json before = cache_identity(model_of(std::nullopt, base));
        try {
          EXPECT_NE(cache_identity(model_of(std::nullopt, base + line)), before);
          ++changes;
        } catch (const InputError& error) {
          EXPECT_TRUE(mentions(error.what(), {option.key, "has no effect"}));
        }
      }
      EXPECT_GT(changes, 0) << architecture.name << ": " << line;
    }
  }
}

TEST(ModelOptions, EachKeyThatChoosesTheNetworkChangesItsIdentity) {
  nn::Checkpoint pair = layout_checkpoint("r2plus1d");
  for (const auto& [key, tensor] : std::exchange(pair.tensors, {}))
    pair.tensors["model." + key] = pair.tensors["twin." + key] = tensor;
  const auto loaded = [&](const std::string& table) { return model_of(pair, table).identity(); };
  const auto random = [](const std::string& table) { return model_of(std::nullopt, table).identity(); };
  const std::string vit = "architecture = 'videomae'\n";
  const std::map<std::string, std::pair<Json, Json>> identities = {
      {"architecture", {random(vit), random("architecture = 'videomae_small'")}},
      {"layout", {random(vit), random(vit + "layout = 'mvd'")}},
      {"config", {random(vit), random(vit + "config.patch_size = 8")}},
      {"seed", {random(vit), random(vit + "seed = 1")}},
      {"prefix", {loaded(""), loaded("prefix = 'twin'")}},
      {"rename", {loaded(""), loaded("rename = {'model.' = 'old.', 'twin.' = 'model.'}")}}};
  for (const std::string& key : Model::keys()) {
    if (key == "ignore") continue;  // It only decides whether a checkpoint is accepted.
    if (key == "graph") continue;   // It is one of the model's files, whose contents are hashed.
    EXPECT_NE(identities.at(key).first, identities.at(key).second) << key;
  }
}

// Users' jobs and config.json files have these keys, so none may go missing from an architecture.
TEST(ModelOptions, TheArchitecturesKeepTheirConfigKeys) {
  const Names vit = {"hidden_size", "num_hidden_layers", "num_attention_heads",
                     "patch_size",  "layer_norm_eps",    "hidden_act"};
  std::map<std::string, Names> expected = {
      {"r2plus1d_18", {"width", "batch_norm_eps"}},
      {"resnet3d", {"width", "batch_norm_eps", "temporal_stages"}},
      {"resnet",
       {"width", "batch_norm_eps", "depths", "layer_type", "downsample_in_first_stage",
        "downsample_in_bottleneck"}},
      {"exported", {"output", "input_axes", "output_axes"}},
      {"videomae",
       {"intermediate_size", "tubelet_size", "image_size", "num_frames", "qkv_bias", "qv_bias",
        "use_mean_pooling", "use_first_token", "fc_norm_eps", "table_frames"}},
      {"vindlu", {"intermediate_size", "image_size", "num_frames", "temporal_model_position"}},
      {"clip", {"intermediate_size", "tubelet_size", "image_size", "num_frames"}},
      {"dinov2", {"mlp_ratio", "image_size", "qkv_bias", "use_swiglu_ffn", "interpolate_offset"}},
      {"vjepa2", {"intermediate_size", "tubelet_size", "crop_size", "frames_per_clip", "qkv_bias"}},
      {"vjepa", {"intermediate_size", "tubelet_size", "image_size", "frames_per_clip", "qkv_bias"}},
      {"vjepa2_1", {"intermediate_size", "tubelet_size", "crop_size", "frames_per_clip", "qkv_bias"}},
      {"internvideo2",
       {"intermediate_size", "tubelet_size", "image_size", "num_frames", "projection_dim", "num_pool_heads"}},
      {"dinov2_with_registers",
       {"mlp_ratio", "image_size", "qkv_bias", "use_swiglu_ffn", "num_register_tokens"}},
      {"dinov3",
       {"intermediate_size", "qkv_bias", "use_gated_mlp", "num_register_tokens", "rope_theta",
        "global_pool"}},
      {"perception_encoder",
       {"intermediate_size", "image_size", "use_cls_token", "use_layer_scale", "global_pool",
        "projection_dim", "num_pool_heads"}},
      {"siglip",
       {"intermediate_size", "image_size", "interpolate_mode", "interpolate_antialias", "global_pool"}},
      {"vit",
       {"intermediate_size", "image_size", "qkv_bias", "num_register_tokens", "use_layer_scale",
        "interpolate_mode", "interpolate_antialias", "global_pool"}}};
  for (const Architecture& architecture : architectures()) {
    Names& keys = expected[architecture.name];
    if (architecture.family >= Model::Family::video_transformer)
      keys.insert(keys.end(), vit.begin(), vit.end());
    EXPECT_TRUE(std::ranges::is_permutation(keys_of(architecture.config_schema()), keys))
        << architecture.name;
    for (const std::string& key : keys)
      EXPECT_EQ(std::ranges::count(Model::schema(), "config." + key, &OptionInfo::key), 1) << key;
  }
  EXPECT_EQ(keys_of(Model::schema()), Model::keys());
}

}  // namespace
}  // namespace reelmark::test
