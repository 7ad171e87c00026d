#include "models/exported_fixtures.hpp"

namespace reelmark::test {
namespace {

class ExportedTraining : public Exported {
 protected:
  // One pass with PyTorch's own draws gives its output, its batch statistics and its gradients.
  void expect_pytorchs_pass(const std::string& graph, const std::string& network, const at::Tensor& clips,
                            bool gives_channels_first = false) {
    SCOPED_TRACE(graph);
    const std::string prefix = network + "_training.";
    const Tunable tunable = model(graph).tunable();
    nn::NamedTensors weights = tunable.initial_values();
    for (const nn::Weight& weight : tunable.weights)
      weights.at(weight.name)
          .requires_grad_(weight.role < nn::Weight::Role::statistic ||
                          weight.role == nn::Weight::Role::last_norm);
    nn::NamedTensors found;
    const auto replay = [&, next = 0](const nn::Draw& draw) mutable {
      const std::string name = fmt::format("draw.{}", next++);
      const at::Tensor own = draw(nn::generator_for(0, name));
      EXPECT_EQ(own.sizes(), expected.at(prefix + name).sizes()) << name;
      if (own.numel() > 1000) {
        EXPECT_NEAR(own.mean(at::kDouble).item<double>(),
                    expected.at(prefix + name).mean(at::kDouble).item<double>(), 0.05);
      }
      return found[name] = expected.at(prefix + name);
    };
    const nn::Context context{.params = weights,
                              .training = {.observe = [&](const std::string& name,
                                                          const at::Tensor& value) { found[name] = value; },
                                           .drawer = replay}};
    const at::Tensor tokens = tunable.backbone->forward(context, clips, Output::tokens).tokens;
    found["output"] =
        (gives_channels_first ? tokens.movedim(-1, 1) : tokens).reshape_as(expected.at(prefix + "output"));
    (found["output"] * noise(found["output"].sizes())).sum().backward();
    for (const auto& [name, weight] : weights) {
      if (weight.requires_grad()) found[name] = weight.grad();
    }

    std::size_t compared = 0;
    for (const auto& [key, value] : expected) {
      if (!key.starts_with(prefix)) continue;
      const at::Tensor& ours = found.at(key.substr(prefix.size()));
      // Some gradients, such as that of a key's bias, are only rounding.
      EXPECT_LT((exact(ours) - exact(value)).norm().item<double>(),
                1e-4 * exact(value).norm().item<double>() + 2e-5)
          << key;
      ++compared;
    }
    EXPECT_EQ(compared, found.size());
  }

  // How many draws and statistics a pass in training asks for.
  std::pair<int, int> draws_and_statistics(const Model& model, const at::Tensor& clips) const {
    const Tunable tunable = model.tunable();
    std::pair counts(0, 0);
    const auto drawer = [&](const nn::Draw& draw) { return draw(nn::generator_for(0, "", ++counts.first)); };
    tunable.features({.params = tunable.initial_values(),
                      .training = {.observe = [&](const std::string&, const at::Tensor&) { ++counts.second; },
                                   .drawer = drawer}},
                     clips);
    return counts;
  }
};

TEST_F(ExportedTraining, DropoutAndStochasticDepthAreAsInPyTorch) {
  for (const char* version : {"2_10", "2_11", "2_12", "2_13"}) {
    for (const char* form : {"varied", "varied_decomposed"})
      expect_pytorchs_pass(fmt::format("{}_{}", form, version), form, clips_of(3, 4, 16, 24));
  }
}

TEST_F(ExportedTraining, TorchvisionsVideoSwinAndMvit) {
  for (const char* name : {"swin", "mvit"}) expect_pytorchs_pass(name, name, clips_of(3, 8));
}

// These were exported in eval mode. Three clips fill no whole number of batches of two.
TEST_F(ExportedTraining, BatchNormSeesTheWholeBatchWhateverTheGraphTakes) {
  for (const char* graph : {"tokens", "tokens_batch_1", "tokens_batch_2"})
    expect_pytorchs_pass(graph, "tokens", clips_of(), /*gives_channels_first=*/true);
}

TEST_F(ExportedTraining, AnEvalModeGraphGetsItsDropoutBackAndSaysWhatItLacks) {
  // Of the layer's four dropouts, that in attention has left no trace.
  EXPECT_EQ(draws_and_statistics(model("listed"), clips_of()), std::pair(3, 0));
  EXPECT_TRUE(mentions(model("listed").traits().training_caveat, {"after train()"}));
  EXPECT_TRUE(mentions(model("varied_decomposed_2_13").traits().training_caveat, {"torch.no_grad"}));
  EXPECT_EQ(model("swin").traits().training_caveat, "");
}

TEST_F(ExportedTraining, ALayerInEvalModeWithinAGraphInTrainingModeStaysSo) {
  nn::Checkpoint changed = checkpoint("varied_2_13");
  std::string& text = changed.texts.at(nn::graph_text);
  EXPECT_EQ(draws_and_statistics(model_of(changed), clips_of()), std::pair(7, 2));
  text.replace(text.rfind("true", text.find(R"("name":"training")")), 4, "false");
  EXPECT_EQ(draws_and_statistics(model_of(changed), clips_of()), std::pair(7, 0));
}

// The export puts its blocks, and all that follows, under no_grad. An earlier += must not hide that.
TEST_F(ExportedTraining, ReentrantCheckpointingIsRefusedAndDoesNotTrainTheHeadAlone) {
  EXPECT_TRUE(mentions(model("reentrant").traits().why_untrainable, {"use_reentrant=False"}));
  EXPECT_EQ(model("wrapped").traits().why_untrainable, "");
}

TEST_F(ExportedTraining, AWrapperDoesNotJoinTheBlocksIntoOneLayer) {
  std::map<std::string, int> layers;
  const Tunable wrapped = model("wrapped").tunable();
  for (const nn::Weight& weight : wrapped.weights) layers[weight.name] = weight.layer;
  EXPECT_EQ((std::array{layers.at("0.positions"), layers.at("0.blocks.0.0.weight"),
                        layers.at("0.blocks.0.1.weight"), layers.at("0.blocks.2.1.weight"),
                        layers.at("0.norm.weight")}),
            (std::array{0, 1, 1, 3, 4}));
}

TEST_F(ExportedTraining, ANetworkThatWasFrozenWholeIsStillTrained) {
  const Model frozen = model("tokens_bf16");
  EXPECT_EQ(frozen.traits().why_untrainable, "");
  EXPECT_EQ(std::ranges::count(frozen.tunable().weights, nn::Weight::Role::matrix, &nn::Weight::role), 2);
  EXPECT_TRUE(
      mentions(model("colours", "config.output_axes = 'bct'").traits().why_untrainable, {"no parameter"}));
}

TEST_F(ExportedTraining, ItsWeightsAndTextsAreACheckpointThatNeedsNoOtherFile) {
  const Tunable tunable = model("varied_2_13").tunable();
  nn::write_safetensors(here / "tuned.safetensors",
                        {.tensors = tunable.initial_values(), .texts = tunable.texts});
  fs::remove(here / "varied_2_13.pt2");
  EXPECT_LT(relative_error(tokens_of(model_of(nn::open_checkpoint(here / "tuned.safetensors")), clips_of()),
                           expected.at("varied")),
            1e-5);
}

}  // namespace
}  // namespace reelmark::test
