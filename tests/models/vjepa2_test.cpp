#include "models/classifier_fixtures.hpp"
#include "video/sampling.hpp"

namespace reelmark::test {
namespace {

// Meta's own code wrote this file from seeded weights, and gave the tokens beside it.
nn::Checkpoint metas_file() { return nn::open_checkpoint(fixture("golden/vjepa2_meta.pt")); }
at::Tensor by_meta(const std::string& key) {
  return nn::read_safetensors(fixture("golden/vjepa2_meta.safetensors")).at(key).to(at::kFloat, false, true);
}
Model metas_model(const nn::Checkpoint& checkpoint, const std::string& settings = "") {
  return model_of(checkpoint, "config.num_attention_heads = 2\n" + settings);
}

TEST(Vjepa2, TokensFeatureAndLogitsAreTransformers) {
  const Model model = model_of(small_vjepa());
  const at::Tensor clips = by_pytorch("vjepa2/clips");
  const at::Tensor tokens = by_pytorch("vjepa2/tokens");
  for (const auto& [type, bound] :
       {std::pair{at::kFloat, 1e-5}, {at::kDouble, 1e-5}, {at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
    const FrozenNetwork network = model.load(type);
    const Features features = network(clips, Output::tokens);
    ASSERT_EQ(features.tokens.sizes().vec(), (std::vector<std::int64_t>{2, 3, 3, 3, 32}));
    EXPECT_LT(relative_error(features.tokens.flatten(1, 3), tokens), bound) << type;
    EXPECT_LT(relative_error(features.frames, tokens.unflatten(1, {3, 9}).mean(2)), bound) << type;
    EXPECT_LT(relative_error(network(clips).pooled, tokens.mean(1)), bound) << type;
    EXPECT_LT(relative_error(logits_of(model, clips, type), by_pytorch("vjepa2/logits")), bound) << type;
  }
}

// The clips are 3 x 3 x 5 tokens, and the network was made for 2 x 4 x 4. transformers would scramble them.
TEST(Vjepa2, MetasFilesGiveTheirTargetEncoderOnTheInputsOwnGrid) {
  const auto tokens_of = [](const Model& model) {
    return model.load(at::kFloat)(by_meta("clips"), Output::tokens).tokens.flatten(1, 3);
  };
  const Model usual = metas_model(metas_file());
  EXPECT_LT(relative_error(tokens_of(usual), by_meta("target_encoder")), 1e-5);
  EXPECT_TRUE(mentions(usual.summary(), {"vjepa2", "under 'target_encoder.", "256 pixels"}));
  EXPECT_FALSE(usual.classifier());
  EXPECT_LT(relative_error(tokens_of(metas_model(metas_file(), "prefix = 'encoder.module.backbone'")),
                           by_meta("encoder")),
            1e-5);
}

TEST(Vjepa2, AnOddLastFrameIsDroppedAndALoneOneIsDoubled) {
  const Model model = model_of(small_vjepa());
  const FrozenNetwork network = model.load(at::kFloat);
  const at::Tensor clips = by_pytorch("vjepa2/clips");
  const at::Tensor first = clips.slice(1, 0, 1);
  EXPECT_LT(relative_error(network(at::cat({clips, first}, 1)).pooled, by_pytorch("vjepa2/tokens").mean(1)),
            1e-5);
  EXPECT_EQ(model.cost({.frames = 7}).steps, 3);
  EXPECT_TRUE(network(first).pooled.equal(network(at::cat({first, first}, 1)).pooled));
}

TEST(Vjepa2, IsToldFromItsRelativesWithTheSameKeys) {
  const auto with = [](const std::string& key, at::IntArrayRef shape) {
    nn::Checkpoint checkpoint = metas_file();
    checkpoint.tensors["target_encoder.module.backbone." + key] = at::zeros(shape);
    return checkpoint;
  };
  const auto refusal_of = [](const nn::Checkpoint& checkpoint) {
    return message_of<InputError>([&] { metas_model(checkpoint); });
  };
  EXPECT_TRUE(
      mentions(metas_model(with("pos_embed", {1, 1568, 40})).summary(), {"V-JEPA 1", "layout = \"vjepa2\""}));
  EXPECT_TRUE(
      mentions(refusal_of(with("video_mod_embed", {1, 1, 40})), {"norms_block.3.weight' is missing"}));
  EXPECT_TRUE(mentions(refusal_of(with("cls_token", {1, 1, 40})), {"class token"}));
  const Json identity = metas_model(metas_file()).identity();
  EXPECT_EQ(metas_model(with("pos_embed", {1, 2048, 40})).identity(), identity);
  EXPECT_EQ(metas_model(with("pos_embed", {1, 1568, 40}), "layout = 'vjepa2'").identity(), identity);
}

TEST(Vjepa2, AGiantsCropMustBeGivenUnlessItsFileHasMetasName) {
  const std::string giant =
      "architecture = 'vjepa2'\nconfig = {hidden_size = 1408, num_hidden_layers = 1, intermediate_size = 8}";
  nn::Checkpoint checkpoint{.path = "latest.pt",
                            .tensors = model_of(std::nullopt, giant).tunable().initial_values()};
  EXPECT_TRUE(model_of(checkpoint).unknown_view_keys().contains("crop"));
  checkpoint.path = "vitg.pt";
  EXPECT_TRUE(model_of(checkpoint).unknown_view_keys().empty());
  EXPECT_EQ(model_of(checkpoint).identity()["config"]["num_attention_heads"], 22);
}

TEST(Vjepa2, TheDefaultViewFollowsItsFiles) {
  const View view = model_of(small_vjepa()).default_view();
  EXPECT_EQ(std::tuple(view.frames, view.inputs(), view.short_side, view.crop.width),
            std::tuple(6, 1, 27, 24));
  EXPECT_EQ(view.mean, (std::array{0.4, 0.5, 0.6}));
  nn::Checkpoint changed = small_vjepa();
  changed.preprocessor.update({{"size", {{"shortest_edge", 40}}}, {"resample", 3}});
  EXPECT_EQ(model_of(changed).default_view().short_side, 40);
  EXPECT_EQ(model_of(changed).default_view().filter, Filter::bicubic);
  changed.preprocessor["resample"] = 0;
  EXPECT_TRUE(mentions(model_of(changed).unknown_view_keys().at("filter"),
                       {"video_preprocessor_config.json", "resample = 0"}));

  nn::Checkpoint meta = metas_file();
  const View usual = metas_model(meta).default_view();
  EXPECT_EQ(std::pair(usual.short_side, usual.crop.width), std::pair(292, 256));
  meta.path = "vitg-384.pt";
  EXPECT_EQ(metas_model(meta).default_view().short_side, 438);
  // NumPy's round(linspace(0, n - 1, 16)).
  EXPECT_EQ(sample_frames(usual, {43, 12}),
            (std::vector<std::size_t>{0, 3, 6, 8, 11, 14, 17, 20, 22, 25, 28, 31, 34, 36, 39, 42}));
  EXPECT_EQ(sample_frames(usual, {14, 5}),
            (std::vector<std::size_t>{0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 10, 11, 12, 13}));
}

}  // namespace
}  // namespace reelmark::test
