#include "models/classifier_fixtures.hpp"

namespace reelmark::test {
namespace {

nn::Checkpoint whole_vindlu() { return nn::open_checkpoint(fixture("layouts/vindlu.pth")); }

at::Tensor vindlu_clip(int frames, int rows, int columns) {
  return layout_clips("r2plus1d")
      .slice(0, 0, 1)
      .slice(1, 0, frames)
      .slice(2, 0, rows)
      .slice(3, 0, columns)
      .contiguous();
}

// The network was trained on 4 frames of 16 pixels.
TEST(Vindlus, GiveTheAuthorsOutputsAtAnyLengthAndSize) {
  const nn::NamedTensors expected = nn::read_safetensors(fixture("layouts/vindlu_outputs.safetensors"));
  for (const auto& [frames, side, position] :
       {std::tuple{1, 16, "last"}, {3, 16, "last"}, {4, 16, "first"}, {2, 24, "last"}, {2, 12, "last"}}) {
    const std::string name = fmt::format("{}x{}/{}", frames, side, position);
    SCOPED_TRACE(name);
    const Model model =
        model_of(whole_vindlu(), fmt::format("config.temporal_model_position = '{}'", position));
    for (const auto& [type, bound] :
         {std::pair{at::kFloat, 1e-5}, {at::kDouble, 1e-5}, {at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
      const FrozenNetwork network = model.load(type);
      const std::vector<Features> found = network.backbone->features_at(
          network.context, vindlu_clip(frames, side, side), Output::tokens, std::array{1, 2});
      EXPECT_LT(relative_error(found[0].frames, expected.at(name + "/first_block")), bound) << type;
      EXPECT_LT(relative_error(found[1].frames, expected.at(name + "/frames")), bound) << type;
      const at::Tensor tokens =
          at::cat({found[1].class_tokens.unsqueeze(2), found[1].tokens.flatten(2, 3)}, 2);
      EXPECT_LT(relative_error(tokens, expected.at(name + "/tokens")), bound) << type;
    }
  }
}

// The authors' code takes only squares. Transposing the frames and the weights must transpose the tokens.
TEST(Vindlus, TakeFramesThatAreNotSquare) {
  nn::Checkpoint transposed = whole_vindlu();
  for (auto& [key, tensor] : transposed.tensors) {
    if (key.ends_with("projection.weight")) tensor = tensor.transpose(2, 3);
    if (key.ends_with("bias_table"))
      tensor = at::cat(
          {tensor.slice(0, 0, 49).view({7, 7, -1}).transpose(0, 1).flatten(0, 1), tensor.slice(0, 49)});
  }
  for (const int rows : {4, 16}) {
    const at::Tensor clip = vindlu_clip(2, rows, 28);
    const at::Tensor tokens = model_of(whole_vindlu()).load(at::kFloat)(clip, Output::tokens).tokens;
    EXPECT_EQ(tokens.sizes().vec(), (std::vector<std::int64_t>{1, 2, rows / 4, 7, 16}));
    EXPECT_LT(
        relative_error(model_of(transposed).load(at::kFloat)(clip.transpose(2, 3), Output::tokens).tokens,
                       tokens.transpose(2, 3)),
        1e-5);
  }
}

TEST(Vindlus, LoadWithNoSettingsAndKeepTheTokensNormWhenFinetuned) {
  const Model model = model_of(whole_vindlu());
  EXPECT_EQ(model.identity()["prefix"], "model.vision_encoder.");
  const Json view = model.default_view().to_json();
  EXPECT_EQ(to_text(Json::array({view["frames"], view["resize"], view["crop"], view["mean"]})),
            "[4,[16,16],[16,16],[0.5,0.5,0.5]]");
  const Tunable network = model.tunable();
  nn::Checkpoint tuned{.tensors = network.initial_values(), .texts = network.texts};
  const at::Tensor clip = vindlu_clip(4, 16, 16);
  const Features features = model.load(at::kFloat)(clip, Output::tokens);
  EXPECT_TRUE(model_of(tuned).load(at::kFloat)(clip, Output::tokens).tokens.equal(features.tokens));
  tuned.tensors["head.weight"] = at::eye(16);
  tuned.tensors["head.bias"] = at::ones({16});
  EXPECT_LT(relative_error(logits_of(model_of(tuned), clip), features.pooled + 1), 1e-6);
}

TEST(Vindlus, OtherTemporalBlocksAreRefused) {
  const std::string block = "model.vision_encoder.encoder.layer.0.temp_model.";
  nn::Checkpoint checkpoint = whole_vindlu();
  checkpoint.tensors.erase(block + "linear.weight");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { model_of(checkpoint); }), {"window_attention"}));
  checkpoint.tensors[block + "linear1.weight"] = at::zeros({1});
  EXPECT_TRUE(mentions(message_of<InputError>([&] { model_of(checkpoint); }), {"temporal_model_block"}));
}

}  // namespace
}  // namespace reelmark::test
