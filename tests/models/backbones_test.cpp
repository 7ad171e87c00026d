// The families of transformer against their own code, and what tells those with the same keys apart.
#include "models/backbone_fixtures.hpp"

namespace reelmark::test {
namespace {

std::string refusal_by(const BackboneCase& network, const nn::Checkpoint& checkpoint,
                       const std::string& more = "") {
  return message_of<InputError>([&] { network.model(checkpoint, more); });
}

double feature_error(const BackboneCase& network, const Model& model) {
  return relative_error(model.load(at::kFloat)(network.clips()).pooled, network.expected("pooled"));
}

// The network at each size of clip that the fixtures have for it.
std::vector<BackboneCase> at_each_size(BackboneCase network) {
  std::vector found = {network};
  for (const auto& size : {std::array<std::int64_t, 3>{1, 12, 20}, {2, 12, 20}, {1, 32, 32}}) {
    network.size = size;
    if (network.expected("pooled").defined()) found.push_back(network);
  }
  return found;
}

void expect_outputs(const BackboneCase& network, const Model& model, at::ScalarType type, double bound) {
  const FrozenNetwork frozen = model.load(type);
  const at::Tensor clips = network.clips().to(type);
  const Features all = frozen(clips, Output::tokens);
  EXPECT_LT(relative_error(frozen(clips).pooled, network.expected("pooled")), bound);
  EXPECT_LT(relative_error(all.pooled, network.expected("pooled")), bound);
  ASSERT_EQ(all.tokens.flatten(1, 3).sizes(), network.expected("tokens").sizes());
  EXPECT_LT(relative_error(all.tokens.flatten(1, 3), network.expected("tokens")), bound);
  const at::Tensor class_tokens = network.expected("class_tokens");
  ASSERT_EQ(all.class_tokens.defined(), class_tokens.defined());
  if (class_tokens.defined()) {
    EXPECT_LT(relative_error(all.class_tokens, class_tokens), bound);
  }
}

TEST(Families, AreRecognisedAndGiveTheirOwnCodesOutputsAtEachSize) {
  std::size_t compared = 0;
  for (const BackboneCase& listed : backbone_cases) {
    const Model model = listed.model();
    EXPECT_EQ(model.identity()["architecture"], listed.architecture) << listed.name;
    for (const BackboneCase& network : at_each_size(listed)) {
      for (const auto& [type, bound] :
           {std::pair{at::kFloat, 1e-5}, {at::kDouble, 1e-5}, {at::kHalf, 0.01}, {at::kBFloat16, 0.08}}) {
        SCOPED_TRACE(
            fmt::format("{} at a width of {} in {}", network.name, network.size[2], c10::toString(type)));
        expect_outputs(network, model, type, bound);
      }
      ++compared;
    }
  }
  EXPECT_EQ(compared, std::ranges::count_if(BackboneCase::all_expected(), [](const auto& entry) {
              return entry.first.ends_with("/pooled");
            }));
}

TEST(Families, AnEarlierLayerGivesWhatTheShortenedNetworkDoes) {
  for (const BackboneCase& network : backbone_cases) {
    const FrozenNetwork frozen = network.model().load(at::kFloat);
    const std::vector<Features> found = frozen.backbone->features_at(
        frozen.context, network.clips(), Output::pooled, std::array{network.early, frozen.backbone->depth()});
    EXPECT_LT(relative_error(found[0].pooled, BackboneCase::all_expected().at(network.name + "/early")), 1e-5)
        << network.name;
    EXPECT_LT(relative_error(found[1].pooled, network.expected("pooled")), 1e-5) << network.name;
  }
}

TEST(Families, TheirCostHasTheShapesOfTheirOutputs) {
  for (const BackboneCase& network : backbone_cases) {
    const Model model = network.model();
    const auto [frames, height, width] = network.size;
    const Backbone::Cost cost =
        model.cost({.frames = static_cast<int>(frames),
                    .crop = {.height = static_cast<int>(height), .width = static_cast<int>(width)}});
    EXPECT_EQ(model.load(at::kFloat)(network.clips(), Output::frames).frames.sizes().vec(),
              (std::vector<std::int64_t>{2, cost.steps, cost.width}))
        << network.name;
    EXPECT_EQ(network.expected("tokens").sizes().vec(),
              (std::vector<std::int64_t>{2, cost.tokens, cost.token_width}))
        << network.name;
  }
}

TEST(Families, ALinearHeadGivesItsLogits) {
  for (const BackboneCase& network : backbone_cases) {
    const Model model = network.model();
    const at::Tensor logits = network.expected("logits");
    ASSERT_EQ(model.classifier().has_value(), logits.defined()) << network.name;
    if (logits.defined()) {
      EXPECT_LT(relative_error(logits_of(model, network.clips()), logits), 1e-5) << network.name;
    }
  }
}

TEST(Families, NameEveryMissingWeight) {
  // Without these, a file is a whole network of another kind.
  const auto is_optional = [](const std::string& key) {
    return std::ranges::any_of(
               Names{"bias_mask", "periods", "reg_token", "register_tokens", "storage_tokens"},
               [&](const std::string& end) { return key.ends_with(end); }) ||
           key == "visual.proj" || key.ends_with("backbone.pos_embed") || key.starts_with("head.");
  };
  for (const BackboneCase& network : backbone_cases) {
    const nn::Checkpoint whole = network.checkpoint();
    const Json ignored = network.model().describe()["ignored"];
    for (const auto& [key, tensor] : whole.tensors) {
      if (is_optional(key) || std::count(ignored.begin(), ignored.end(), key) > 0) continue;
      nn::Checkpoint changed = whole;
      changed.tensors.erase(key);
      EXPECT_THROW(network.model(changed), InputError) << network.name << " without " << key;
    }
  }
}

TEST(Families, TimmsWeightsAreRecognisedWithoutTheirConfig) {
  for (const std::string name :
       {"timm_vit", "timm_deit3", "timm_dinov2_registers", "timm_dinov3", "timm_siglip", "timm_pe_core"}) {
    const BackboneCase& network = backbone_case(name);
    const Model model = model_of(nn::Checkpoint{.path = "bare.pth", .tensors = network.checkpoint().tensors},
                                 "config.num_attention_heads = 2");
    EXPECT_LT(feature_error(network, model), 1e-5) << name;
  }
  const BackboneCase& clip = backbone_case("timm_clip");
  const nn::Checkpoint bare{.path = "bare.pth", .tensors = clip.checkpoint().tensors};
  EXPECT_TRUE(mentions(refusal_by(clip, bare, "config.num_attention_heads = 2"), {"set config.hidden_act"}));
}

TEST(Families, TimmsOtherNetworksAreRefused) {
  const BackboneCase& network = backbone_case("timm_vit");
  for (const auto& [change, cause] : std::map<std::string, std::string>{
           {R"({"architecture": "vit_base_patch16_rpn_224"})", "vit_base_patch16_rpn_224 is not built in"},
           {R"({"architecture": "vit_base_patch16_rope_ape_224"})", "is not built in"},
           {R"({"architecture": "eva02_tiny_patch14_224"})", "is not built in"},
           {R"({"global_pool": "max"})", "global_pool = 'max'"},
           {R"({"model_args": {"pool_include_prefix": true}})", "pool_include_prefix = true"},
           {R"({"model_args": {"act_layer": "relu"}})", "act_layer 'relu'"},
           {R"({"pretrained_cfg": {"input_size": [3, 32, 8]}})", "oblong"}}) {
    nn::Checkpoint changed = network.checkpoint();
    changed.config.merge_patch(Json::parse(change));
    EXPECT_TRUE(mentions(refusal_by(network, changed), {cause}));
  }
  for (const auto& [key, cause] :
       std::map<std::string, std::string>{{"dist_token", "distillation token"},
                                          {"blocks.0.attn.q_norm.weight", "has no place in vit"},
                                          {"time_embed", "has no place in vit"}}) {
    nn::Checkpoint changed = network.checkpoint();
    changed.tensors[key] = at::zeros({16});
    EXPECT_TRUE(mentions(refusal_by(network, changed), {key, cause}));
  }
}

TEST(Families, APerceptionEncoderWhosePositionsTimmStretchedIsRefused) {
  const BackboneCase network = backbone_case("timm_pe_core");
  nn::Checkpoint changed = network.checkpoint();
  changed.config["model_args"].erase("ref_feat_shape");
  EXPECT_TRUE(mentions(refusal_by(network, changed), {"stretches the rotary code", "16 pixels"}));
}

TEST(Families, ClipWithoutItsLastNormIsNotTakenForPerceptionEncoder) {
  nn::Checkpoint clip = layout_checkpoint("clip");
  std::erase_if(clip.tensors,
                [](const auto& entry) { return entry.first.find("ln_post") != std::string::npos; });
  EXPECT_TRUE(
      mentions(message_of<InputError>([&] { layout_model("clip", clip); }), {"ln_post.weight' is missing"}));
  EXPECT_TRUE(mentions(to_text(backbone_case("pe_spatial").model().assumptions({})), {"rotary code"}));
}

TEST(Families, APrefixChoosesBetweenNetworksOfTwoFamilies) {
  nn::Checkpoint both{.path = "both.pth"};
  for (const std::string name : {"meta_dinov2_registers", "meta_dinov3"}) {
    for (const auto& [key, tensor] : backbone_case(name).checkpoint().tensors)
      both.tensors[name + "." + key] = tensor;
  }
  for (const std::string name : {"meta_dinov2_registers", "meta_dinov3"}) {
    const BackboneCase& network = backbone_case(name);
    EXPECT_LT(feature_error(network, network.model(both, "prefix = '" + name + "'")), 1e-5) << name;
  }
}

TEST(Families, OnlyDinov2WithoutRegistersChangesForPatchTokens) {
  for (BackboneCase network : {backbone_case("dinov2_registers"), backbone_case("vit")}) {
    network.size = {1, 12, 20};
    expect_outputs(network, network.model().for_patch_tokens(), at::kFloat, 1e-5);
  }
}

TEST(Families, VjepasTableIsComputedAsItsAuthorsStoreIt) {
  const at::Tensor stored =
      backbone_case("vjepa").checkpoint().tensors.at("target_encoder.module.backbone.pos_embed");
  const Model random = model_of(
      std::nullopt,
      "architecture = 'vjepa'\nconfig = {hidden_size = 16, num_hidden_layers = 1, num_attention_heads = 2}");
  // The file has 16 bits.
  EXPECT_LT(relative_error(random.tunable().initial_values().at("pos_embed"), stored.to(at::kFloat)), 5e-4);
}

TEST(Families, TheirDefaultViewsAreThePublishedOnes) {
  const auto view_of = [](const std::string& name) {
    return model_of(std::nullopt, "architecture = '" + name + "'").default_view();
  };
  const auto sizes = [&](const std::string& name) {
    const View view = view_of(name);
    return std::tuple(view.frames, view.inputs(), view.short_side, view.resize.width, view.crop.width,
                      view.mean[0]);
  };
  EXPECT_EQ(sizes("vjepa_large"), std::tuple(16, 1, 256, 0, 224, 0.485));
  EXPECT_EQ(sizes("vjepa2_1_base"), std::tuple(16, 1, 438, 0, 384, 0.485));
  EXPECT_EQ(sizes("internvideo2_small"), std::tuple(8, 12, 224, 0, 224, 0.485));
  EXPECT_EQ(sizes("dinov3_small"), std::tuple(8, 1, 256, 0, 224, 0.485));
  EXPECT_EQ(sizes("siglip_large"), std::tuple(8, 1, 0, 256, 256, 0.5));
  EXPECT_EQ(sizes("pe_core_large"), std::tuple(8, 1, 0, 336, 336, 0.5));
  EXPECT_EQ(view_of("pe_core_base").filter, Filter::bilinear);

  // This is all that google/vit-base-patch16-224 says, and its processor squashes.
  nn::Checkpoint vit = backbone_case("vit").checkpoint();
  vit.preprocessor = {{"image_mean", {0.5, 0.5, 0.5}}, {"image_std", {0.5, 0.5, 0.5}}, {"size", 24}};
  const View squashed = model_of(vit).default_view();
  EXPECT_EQ(std::tuple(squashed.short_side, squashed.resize.width, squashed.crop.width, squashed.filter),
            std::tuple(0, 24, 24, Filter::bilinear));
}

// PyTorch's counts for the networks that timm, transformers or the authors build at these sizes, less their
// heads and mask tokens.
TEST(Families, NamedSizesHaveThePublishedNumbersOfWeights) {
  for (const auto& [name, count] : std::map<std::string, std::int64_t>{{"vit_huge", 630'764'800},
                                                                       {"siglip_so400m", 427'680'704},
                                                                       {"siglip_giant", 1'163'168'256},
                                                                       {"pe_core_giant", 1'882'032'640},
                                                                       {"pe_core_large", 317'151'232},
                                                                       {"pe_spatial_giant", 1'851'887'104},
                                                                       {"pe_spatial_base", 86'433'792},
                                                                       {"internvideo2_1b", 1'020'708'608},
                                                                       {"vjepa2_1_gigantic", 1'845'216'768},
                                                                       {"dinov3_small_plus", 28'692'480},
                                                                       {"dinov3_huge_plus", 840'591'360}}) {
    EXPECT_EQ(model_of(std::nullopt, "architecture = '" + name + "'").describe()["parameters"], count)
        << name;
  }
}

}  // namespace
}  // namespace reelmark::test
