#include "models/classifier_fixtures.hpp"

namespace reelmark::test {
namespace {

TEST(Classifiers, GivePyTorchsLogitsInEveryFamily) {
  for (const std::string name : {"r2plus1d", "videomae", "videomae_first_token", "dinov2_swiglu"})
    EXPECT_LT(
        relative_error(logits_of(reference_model(name), reference_clips()), by_pytorch("logits/" + name)),
        1e-5)
        << name;
}

TEST(Classifiers, AreMissingFromEncodersAndProjections) {
  for (const char* name : {"videomae_pretrained", "dinov2"})
    EXPECT_FALSE(reference_model(name).classifier()) << name;
  EXPECT_FALSE(model_of(std::nullopt, "architecture = 'r2plus1d_18'").classifier());
  nn::Checkpoint moco = nn::open_checkpoint(fixture("models/r2plus1d"));
  for (const auto& [key, tensor] : std::exchange(moco.tensors, {})) moco.tensors["encoder_q." + key] = tensor;
  EXPECT_FALSE(model_of(moco).classifier());
}

TEST(Classifiers, TakeTheirNamesFromTheConfigUnlessThoseAreMadeUp) {
  const Model::Classifier named = model_of(small_vjepa()).classifier().value();
  EXPECT_EQ(named.classes, 7);
  EXPECT_EQ(named.names.at(2), "Hurling (sport)");
  const Model::Classifier unnamed = reference_model("videomae").classifier().value();
  EXPECT_GT(unnamed.classes, 1);
  EXPECT_TRUE(unnamed.names.empty());
}

TEST(Classifiers, ABrokenOneIsNamedAndLeavesTheFeaturesUsable) {
  const nn::Checkpoint whole = small_vjepa();
  for (const auto& [key, tensor] : whole.tensors) {
    if (key.starts_with("vjepa2.") || key == "pooler.query_tokens") continue;
    nn::Checkpoint changed = whole;
    changed.tensors.erase(key);
    const Model model = model_of(changed);
    EXPECT_TRUE(mentions(message_of<InputError>([&] { model.classifier(); }), {"'" + key + "' is missing"}));
  }
}

}  // namespace
}  // namespace reelmark::test
