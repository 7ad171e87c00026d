#include <c10/core/GradMode.h>

#include "models/tunable.hpp"

#include <ATen/CPUGeneratorImpl.h>

#include "models/backbone_fixtures.hpp"

namespace reelmark::test {
namespace {

using Role = nn::Weight::Role;

nn::NamedTensors leaves_of(const Tunable& network) {
  nn::NamedTensors weights = network.initial_values();
  for (const nn::Weight& weight : network.weights)
    weights.at(weight.name)
        .set_requires_grad(weight.role != Role::statistic && weight.role != Role::constant);
  return weights;
}

void back_propagate(const at::Tensor& features) {
  (features.flatten() * at::arange(features.numel()).cos()).sum().backward();
}

TEST(Tunable, FeaturesGradientsAndStatisticsArePyTorchs) {
  for (const std::string& name : layout_networks) {
    SCOPED_TRACE(name);
    const Tunable network = layout_model(name).tunable();
    const nn::NamedTensors weights = leaves_of(network);
    const nn::NamedTensors expected = layout_expected(name);
    EXPECT_EQ(weights.size(), expected.size() - 3);  // Two sets of features, and the operations.
    EXPECT_LT(
        relative_error(network.features({.params = weights}, layout_clips(name)), expected.at("features")),
        1e-5);

    nn::NamedTensors found;
    const auto observe = [&](const std::string& key, const at::Tensor& value) { found[key] = value; };
    const at::Tensor features =
        network.features({.params = weights, .training = {.observe = observe}}, layout_clips(name));
    EXPECT_LT(relative_error(features, expected.at("training_features")), 1e-4);
    back_propagate(features);
    for (const auto& [key, weight] : weights) {
      const at::Tensor value = weight.requires_grad() ? weight.grad() : found.at(key);
      ASSERT_TRUE(value.defined()) << key;
      EXPECT_LT(relative_error(value.view_as(expected.at(key)), expected.at(key)), 1e-3) << key;
    }
  }
}

TEST(Tunable, Dinov2AndVjepa2HaveTransformersGradients) {
  const nn::NamedTensors expected = nn::read_safetensors(fixture("classifiers/expected.safetensors"));
  for (const auto& [name, model, clips] : {std::tuple{"dinov2", reference_model("dinov2"), reference_clips()},
                                           {"vjepa2", model_of(small_vjepa()), by_pytorch("vjepa2/clips")}}) {
    const Tunable network = model.tunable();
    const nn::NamedTensors weights = leaves_of(network);
    back_propagate(network.features({.params = weights}, clips));
    int compared = 0;
    for (const auto& [key, weight] : weights) {
      ASSERT_TRUE(weight.grad().defined()) << key;
      const auto gradient = expected.find(fmt::format("{}/gradients/{}", name, key));
      if (gradient == expected.end()) continue;
      EXPECT_LT(relative_error(weight.grad(), gradient->second), 1e-4) << key;
      ++compared;
    }
    EXPECT_GE(compared, 4) << name;
  }
}

TEST(Tunable, EachFamilyHasItsOwnCodesGradient) {
  for (const BackboneCase& family : backbone_cases) {
    SCOPED_TRACE(family.name);
    const Tunable network = family.model().tunable();
    const nn::NamedTensors weights = leaves_of(network);
    const at::Tensor& gain =
        weights.at(family.architecture == "perception_encoder" ? "transformer.resblocks.0.ln_1.weight"
                                                               : "blocks.0.norm1.weight");
    for (const auto& [type, bound] : {std::pair{at::kFloat, 1e-4}, {at::kBFloat16, 0.2}}) {
      gain.mutable_grad().reset();
      back_propagate(network.features({.params = weights, .type = type}, family.clips()));
      EXPECT_LT(relative_error(gain.grad(), BackboneCase::all_expected().at(family.name + "/gradient")),
                bound)
          << type;
    }
  }
}

// Under a rotary code a key bias does not cancel, so a network that has none must not learn one.
TEST(Tunable, OnlyANetworkWithAKeyBiasTrainsIt) {
  for (const auto& [name, has_bias] :
       {std::pair{"dinov3", false}, {"timm_dinov3", false}, {"meta_dinov3", false}, {"vjepa2_1", true}}) {
    const Tunable network = backbone_case(name).model().tunable();
    const nn::NamedTensors weights = leaves_of(network);
    back_propagate(network.features({.params = weights}, backbone_case(name).clips()));
    const at::Tensor largest = weights.at("blocks.0.attn.qkv.bias").grad().view({3, -1}).abs().amax(1);
    EXPECT_GT(largest[0].item<double>(), 0) << name;
    EXPECT_EQ(largest[1].item<double>() > 1e-3 * largest[0].item<double>(), has_bias) << name;
  }
}

// Frozen or not, and whichever shortcut the last block takes.
TEST(Tunable, EveryOutputAgreesWithTheFrozenNetworks) {
  std::vector<std::pair<Model, at::Tensor>> cases = {{model_of(small_vjepa()), by_pytorch("vjepa2/clips")}};
  for (const std::string& name : layout_networks) cases.emplace_back(layout_model(name), layout_clips(name));
  for (const std::string& name : reference_models)
    cases.emplace_back(reference_model(name), reference_clips());
  for (const BackboneCase& family : backbone_cases) cases.emplace_back(family.model(), family.clips());
  for (const auto& [model, clips] : cases) {
    SCOPED_TRACE(model.summary());
    const FrozenNetwork frozen = model.load(at::kFloat);
    const Tunable network = model.tunable();
    const Features all = network.backbone->forward({network.initial_values()}, clips, Output::tokens);
    EXPECT_LT(relative_error(frozen(clips, Output::pooled).pooled, all.pooled), 1e-5);
    EXPECT_LT(relative_error(frozen(clips, Output::frames).frames, all.frames), 1e-5);
    EXPECT_LT(relative_error(frozen(clips, Output::tokens).tokens, all.tokens), 1e-5);
    EXPECT_EQ(all.tokens.size(1), all.frames.size(1));
  }
}

TEST(Tunable, TrainsInSixteenBits) {
  for (const std::string& name : layout_networks) {
    SCOPED_TRACE(name);
    const Tunable network = layout_model(name).tunable();
    const nn::NamedTensors weights = leaves_of(network);
    nn::Context pass{.params = weights, .type = at::kBFloat16};
    const at::Tensor features = network.features(pass, layout_clips(name));
    EXPECT_EQ(features.scalar_type(), at::kFloat);
    const double error = relative_error(features, layout_expected(name).at("features"));
    EXPECT_TRUE(error > 1e-5 && error < 0.05) << error;
    pass.training.observe = [&](const std::string& key, const at::Tensor& value) {
      EXPECT_EQ(value.sizes(), weights.at(key).sizes());
    };
    back_propagate(network.features(pass, layout_clips(name)));
    for (const auto& [key, weight] : weights)
      EXPECT_TRUE(!weight.requires_grad() || weight.grad().isfinite().all().item<bool>()) << key;
  }
}

void expect_reloads(const Model& model, const at::Tensor& clips) {
  const Tunable network = model.tunable();
  nn::SavedValues saved{.texts = network.texts};
  for (const auto& [name, value] : network.initial_values()) saved.tensors[name] = value * 1.01 + 0.001;
  const at::Tensor expected = network.features({.params = saved.tensors}, clips);
  saved.tensors[network.head_name + ".weight"] = at::ones({3, network.width});
  saved.tensors[network.head_name + ".bias"] = at::ones({3});
  const Scratch here;
  nn::write_safetensors(here / "tuned.safetensors", saved);
  const nn::SavedValues read = nn::read_saved_values(here / "tuned.safetensors");
  const Model reloaded(nn::Checkpoint{.tensors = read.tensors, .texts = read.texts}, Setting{}, 0);
  EXPECT_LT(relative_error(reloaded.load(at::kFloat)(clips).pooled, expected), 1e-5);
  EXPECT_TRUE(reloaded.default_view() == model.default_view());
  EXPECT_EQ(reloaded.fixes_colours(), model.fixes_colours());
}

TEST(Tunable, SavedWeightsLoadWithNoSettings) {
  for (const std::string& name : layout_networks) {
    SCOPED_TRACE(name);
    expect_reloads(layout_model(name), layout_clips(name));
  }
  for (const std::string& name : reference_models) {
    SCOPED_TRACE(name);
    const Model model = reference_model(name);
    expect_reloads(model, reference_clips());
    const Tunable network = model.tunable();
    const nn::NamedTensors weights = leaves_of(network);
    EXPECT_LT(
        relative_error(network.features({.params = weights}, reference_clips()), reference_features(name)),
        1e-5);
  }
  for (const BackboneCase& family : backbone_cases) {
    SCOPED_TRACE(family.name);
    expect_reloads(family.model(), family.clips());
    const std::string small = "config = {hidden_size = 64, num_hidden_layers = 2, patch_size = 8}";
    expect_reloads(model_of(std::nullopt, "architecture = '" + family.architecture + "'\n" + small),
                   family.clips());
  }
  expect_reloads(model_of(small_vjepa()), by_pytorch("vjepa2/clips"));
  expect_reloads(model_of(nn::open_checkpoint(fixture("layouts/clip_transformers"))), layout_clips("clip"));
  expect_reloads(layout_model("umt", layout_checkpoint("umt"), "layout = 'videomae'"), layout_clips("umt"));
  expect_reloads(layout_model("tclr", layout_checkpoint("tclr"), "config.batch_norm_eps = 0.1"),
                 layout_clips("tclr"));
  for (const std::string layout : {"videomae", "mvd", "umt", "clip"}) {
    const std::string sizes =
        "config = {hidden_size = 64, num_hidden_layers = 1, patch_size = 4, image_size = 8}";
    expect_reloads(model_of(std::nullopt, "layout = '" + layout + "'\n" + sizes), layout_clips("umt"));
  }
}

TEST(Tunable, RecomputedBlocksAndWeightsCastAheadGiveTheSameGradients) {
  for (const std::string& name : layout_networks) {
    const Tunable network = layout_model(name).tunable();
    const auto gradients = [&](std::size_t activation_bytes, bool casts_ahead) {
      const nn::NamedTensors weights = leaves_of(network);
      nn::NamedTensors casts;
      for (const auto& [key, weight] : weights) casts[key] = weight.detach().to(at::kBFloat16);
      const nn::Training training{.drop_path = 0.5,
                                  .drawer = nn::drawer_for(nn::generator_for(0, "paths"), at::kCPU),
                                  .casts = casts_ahead ? &casts : nullptr,
                                  .activation_bytes = activation_bytes};
      back_propagate(network.features({.params = weights, .type = at::kBFloat16, .training = training},
                                      layout_clips(name)));
      std::vector<at::Tensor> all;
      for (const auto& [key, weight] : weights) {
        if (weight.grad().defined()) all.push_back(weight.grad().flatten());
      }
      return at::cat(all);
    };
    const at::Tensor expected = gradients(SIZE_MAX, false);
    EXPECT_TRUE(gradients(0, false).equal(expected)) << name;
    EXPECT_TRUE(gradients(SIZE_MAX, true).equal(expected)) << name;
  }
}

TEST(Tunable, DropsEachClipsPathsAtTheStatedRate) {
  const Tunable network = layout_model("videomae").tunable();
  nn::NamedTensors weights = leaves_of(network);
  const at::Tensor clip =
      layout_clips("videomae").slice(0, 0, 1).slice(1, 0, 2).slice(2, 0, 8).slice(3, 0, 8);
  const c10::NoGradGuard no_gradients;
  const auto dropped = [&] {
    return network.features(
        {.params = weights,
         .training = {.drop_path = 0.2,
                      .drawer = nn::drawer_for(at::make_generator<at::CPUGeneratorImpl>(1), at::kCPU)}},
        clip.expand({2000, -1, -1, -1, -1}));
  };
  const at::Tensor features = dropped();
  EXPECT_TRUE(features.equal(dropped()));
  // Only the second of the two blocks drops paths, and dropping or keeping one is scaling its last layer.
  const nn::NamedTensors whole = weights;
  for (const auto& [attention, mlp, share] :
       {std::tuple{1.25, 1.25, 0.64}, {1.25, 0, 0.16}, {0, 1.25, 0.16}, {0, 0, 0.04}}) {
    for (const std::string part : {".weight", ".bias"}) {
      weights["blocks.1.attn.proj" + part] = whole.at("blocks.1.attn.proj" + part) * attention;
      weights["blocks.1.mlp.fc2" + part] = whole.at("blocks.1.mlp.fc2" + part) * mlp;
    }
    const at::Tensor same = (features - network.features({.params = weights}, clip)).abs().amax(1) < 1e-4;
    EXPECT_NEAR(same.to(at::kFloat).mean().item<double>(), share, 0.03);
  }
}

TEST(Tunable, RandomWeightsStartAsPublishedWithTheirRolesAndLayers) {
  struct Drawn : nn::Weight {
    at::Tensor value;
  };
  const auto drawn = [](const std::string& settings, int last_layer) {
    const Tunable network = model_of(std::nullopt, settings).tunable();
    EXPECT_EQ(network.last_layer, last_layer);
    const nn::NamedTensors values = network.initial_values();
    std::map<std::string, Drawn> weights;
    for (const nn::Weight& weight : network.weights) weights[weight.name] = {weight, values.at(weight.name)};
    return weights;
  };
  const auto expect = [](const Drawn& weight, Role role, int layer, double mean, double deviation) {
    EXPECT_EQ(std::pair(weight.role, weight.layer), std::pair(role, layer)) << weight.name;
    EXPECT_NEAR(weight.value.mean().item<double>(), mean, 0.05 * deviation) << weight.name;
    EXPECT_NEAR(weight.value.std().item<double>(), deviation, 0.05 * deviation) << weight.name;
  };
  const auto convolutional = drawn("architecture = 'r2plus1d_18'\nconfig.width = 8", 9);
  expect(convolutional.at("layer4.1.conv2.0.0.weight"), Role::matrix, 8, 0, std::sqrt(2.0 / (144 * 9)));
  expect(convolutional.at("stem.4.weight"), Role::batch_norm, 0, 1, 0);
  expect(convolutional.at("layer1.0.conv1.1.running_var"), Role::statistic, 1, 1, 0);

  const std::string small = "architecture = 'videomae'\nconfig = {hidden_size = 64, num_hidden_layers = 2}\n";
  const auto transformer = drawn(small, 3);
  expect(transformer.at("patch_embed.proj.weight"), Role::matrix, 0, 0, std::sqrt(1.0 / (3 * 1536)));
  expect(transformer.at("blocks.1.attn.qkv.weight"), Role::matrix, 2, 0, 0.02);
  expect(transformer.at("blocks.0.attn.q_bias"), Role::vector, 1, 0, 0);
  expect(transformer.at("fc_norm.weight"), Role::last_norm, 3, 1, 0);
  const std::string key = "blocks.0.mlp.fc1.weight";
  EXPECT_TRUE(drawn(small, 3).at(key).value.equal(transformer.at(key).value));
  EXPECT_FALSE(drawn(small + "seed = 1", 3).at(key).value.equal(transformer.at(key).value));
}

}  // namespace
}  // namespace reelmark::test
