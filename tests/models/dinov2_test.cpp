#include "models/reference.hpp"

namespace reelmark::test {
namespace {

// The stored grid is 5 x 5 patches of 7 pixels: smaller, the same, mixed, and the same on one side only.
const std::vector<Size> frame_sizes = {{24, 24}, {35, 35}, {14, 44}, {35, 21}};
const std::map<std::string, std::string> authors_files = {{"dinov2", "checkpoints/dinov2.pyth"},
                                                          {"dinov2_swiglu", "checkpoints/dinov2_swiglu.pth"}};

Model authors_model(nn::Checkpoint checkpoint) {
  return {std::move(checkpoint), parse_toml("config.num_attention_heads = 2", "job.toml", {}), 0};
}
Model authors_model(const std::string& name) {
  return authors_model(nn::open_checkpoint(fixture(authors_files.at(name))));
}

std::string case_of(const std::string& name, Size size) {
  return fmt::format("{}/{}x{}", name, size.height, size.width);
}

at::Tensor reference(const std::string& key) {
  return nn::read_safetensors(fixture("checkpoints/dinov2_tokens.safetensors")).at(key);
}

at::Tensor frames(Size size, at::ScalarType type = at::kFloat) {
  return reference("frames").slice(1, 0, size.height).slice(2, 0, size.width).to(type);
}

TEST(Dinov2, TheAuthorsKeysBringTheAuthorsPositions) {
  for (const auto& [name, file] : authors_files) {
    const FrozenNetwork backbone = authors_model(name).load(at::kFloat);
    for (const Size size : frame_sizes) {
      const std::string key = case_of(name, size) + "/class";
      EXPECT_LT(relative_error(backbone(frames(size).unsqueeze(1)).pooled, reference(key)), 1e-5) << key;
    }
  }
}

TEST(Dinov2, PatchTokensHaveTheAuthorsPositionsInEitherLayout) {
  for (const auto& [name, file] : authors_files) {
    for (const Model& model : {authors_model(name), reference_model(name)}) {
      for (const auto& [type, bound] :
           {std::pair{at::kFloat, 1e-5}, {at::kDouble, 1e-5}, {at::kHalf, 0.01}, {at::kBFloat16, 0.08}}) {
        const FrozenNetwork network = model.for_patch_tokens().load(type);
        for (const Size size : frame_sizes) {
          const std::string key = case_of(name, size) + "/patches";
          const at::Tensor tokens =
              network(frames(size, type).unsqueeze(1), Output::tokens).tokens.squeeze(1);
          EXPECT_EQ(tokens.scalar_type(), at::kFloat);
          ASSERT_EQ(tokens.sizes(), reference(key).sizes()) << key;
          EXPECT_LT(relative_error(tokens, reference(key)), bound) << key << " " << type;
        }
      }
    }
  }
}

TEST(Dinov2, CountsOperationsAsTorchDoes) {
  const Json counted = read_json_object(fixture("checkpoints/dinov2_flops.json"));
  for (const auto& [name, file] : authors_files) {
    for (const Size size : frame_sizes)
      EXPECT_EQ(authors_model(name).cost({.frames = 1, .crop = size}).flops,
                counted.at(case_of(name, size)).get<double>());
  }
}

TEST(Dinov2, IsFoundBesideAHeadAndAnOptimiser) {
  const nn::Checkpoint checkpoint = nn::open_checkpoint(fixture("checkpoints/dinov2.pyth"));
  EXPECT_EQ(checkpoint.texts.at("cfg"), "TASK: few_shot\n");
  EXPECT_EQ(authors_model(checkpoint).identity()["prefix"], "model_state.dino.");
}

// Caches are keyed by this text, so even its order counts.
TEST(Dinov2, KeepsItsIdentity) {
  EXPECT_EQ(to_text(reference_model("dinov2").identity()),
            R"({"architecture":"dinov2","config":{"hidden_size":16,"patch_size":7,"image_size":35,)"
            R"("num_hidden_layers":2,"layer_norm_eps":1e-06,"use_swiglu_ffn":false,"mlp_ratio":4.0,)"
            R"("num_attention_heads":2,"qkv_bias":true},"prefix":""})");
}

}  // namespace
}  // namespace reelmark::test
