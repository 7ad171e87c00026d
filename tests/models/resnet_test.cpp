#include "models/classifier_fixtures.hpp"

namespace reelmark::test {
namespace {

nn::Checkpoint resnet_folder(const std::string& name) {
  return nn::open_checkpoint(fixture("resnets/" + name));
}

at::Tensor resnet_expected(const std::string& key) {
  return nn::read_safetensors(fixture("resnets/expected.safetensors")).at(key).to(at::kFloat, false, true);
}

// Two clips of one frame. Its sides are odd at some stages and even at others.
at::Tensor resnet_frames() { return resnet_expected("frames").unsqueeze(1) / 64; }

std::string resnet_refusal(const nn::Checkpoint& checkpoint) {
  return message_of<InputError>([&] { model_of(checkpoint); });
}

TEST(ResNets, GiveTheLogitsOfTransformersAndTimm) {
  for (const std::string name : {"basic", "caffe", "timm"}) {
    const Model model = model_of(resnet_folder(name));
    for (const auto& [type, bound] :
         {std::pair{at::kFloat, 1e-5}, {at::kDouble, 1e-5}, {at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
      EXPECT_LT(relative_error(logits_of(model, resnet_frames(), type), resnet_expected(name + "/logits")),
                bound)
          << name << " " << type;
    }
    EXPECT_EQ(model.assumptions(model.default_view()), Names{}) << name;
  }
  EXPECT_EQ(model_of(resnet_folder("timm")).classifier().value().names, (Names{"sea", "sky", "land"}));
}

TEST(ResNets, TheLayersAreTheBlocksAndTheTokensTheirMaps) {
  for (const auto& [name, stage_ends] : {std::pair{"basic", std::vector{1, 3, 4}}, {"caffe", {1, 2, 4, 5}}}) {
    const Model model = model_of(resnet_folder(name));
    const FrozenNetwork network = model.load(at::kFloat);
    const std::vector<Features> found =
        network.backbone->features_at(network.context, resnet_frames(), Output::tokens, stage_ends);
    ASSERT_EQ(found.size(), stage_ends.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      const at::Tensor map = resnet_expected(fmt::format("{}/stage{}", name, i + 1));
      ASSERT_EQ(found[i].tokens.squeeze(1).sizes(), map.sizes());
      EXPECT_LT(relative_error(found[i].tokens.squeeze(1), map), 1e-5) << name << i;
      EXPECT_LT(relative_error(found[i].pooled, map.mean({1, 2})), 1e-5) << name << i;
    }
    EXPECT_EQ(model.cost({.frames = 1, .crop = {.height = 67, .width = 74}}).tokens,
              found.back().tokens[0].flatten(0, 2).size(0));
  }
}

TEST(ResNets, FinetunedFilesKeepWhatOnlyAConfigStated) {
  for (const std::string name : {"basic", "caffe", "timm"}) {
    const Model model = model_of(resnet_folder(name));
    const Tunable network = model.tunable();
    const Model reloaded =
        model_of(nn::Checkpoint{.tensors = network.initial_values(), .texts = network.texts});
    EXPECT_TRUE(reloaded.load(at::kFloat)(resnet_frames())
                    .pooled.equal(model.load(at::kFloat)(resnet_frames()).pooled));
    EXPECT_EQ(reloaded.default_view(), model.default_view());
    EXPECT_EQ(reloaded.assumptions(reloaded.default_view()), Names{});
  }
}

TEST(ResNets, TrxsFileBringsItsView) {
  nn::Checkpoint checkpoint = resnet_folder("trx.safetensors");
  const Model trx = model_of(checkpoint);
  EXPECT_LT(frozen_error(trx, "resnet"), 1e-5);
  EXPECT_EQ(trx.default_view().sampling, View::Sampling::trx);
  EXPECT_EQ(std::pair(trx.default_view().mean[0], trx.default_view().std[0]), std::pair(0.0, 1.0));
  // Other codebases keep the same list, and normalise.
  checkpoint.tensors.erase("model_state_dict.transformers.0.k_linear.weight");
  EXPECT_EQ(model_of(checkpoint).default_view(), layout_model("resnet").default_view());
}

TEST(ResNets, BareWeightsReportWhatIsAssumed) {
  const Model resnet = layout_model("resnet");
  EXPECT_TRUE(mentions(to_text(resnet.describe()["assumed"]), {"torchvision's strides", "ImageNet's mean"}));
  const Model r3d = layout_model("r3d");
  EXPECT_EQ(r3d.assumptions(r3d.default_view()), Names{"its authors' mean and std"});
  const Json view = r3d.default_view().to_json();
  EXPECT_EQ(to_text(Json::array({view["frames"], view["resize"], view["crop"], view["mean"]})),
            "[16,[128,171],[112,112],[0.43216,0.394666,0.37645]]");
}

TEST(ResNets, VideoOnesClassifyWithTheirLinearLayer) {
  for (const std::string name : {"r3d", "mc3", "resnet"}) {
    nn::Checkpoint checkpoint = layout_checkpoint(name);
    const at::Tensor features = layout_expected(name).at("features");
    const at::Tensor& weight = checkpoint.tensors["fc.weight"] =
        at::arange(3 * features.size(1)).cos().view({3, -1});
    const at::Tensor& bias = checkpoint.tensors["fc.bias"] = at::arange(3).sin();
    EXPECT_LT(relative_error(logits_of(model_of(checkpoint), layout_clips(name)),
                             at::linear(features, weight, bias)),
              1e-5);
  }
}

// The counts are torchvision's, less the classifier.
TEST(ResNets, RandomOnesHaveThePublishedSizes) {
  for (const auto& [name, parameters] :
       std::map<std::string, std::int64_t>{{"resnet18", 11'689'512 - 513'000},
                                           {"resnet34", 21'797'672 - 513'000},
                                           {"resnet50", 25'557'032 - 2'049'000},
                                           {"resnet101", 44'549'160 - 2'049'000},
                                           {"resnet152", 60'192'808 - 2'049'000},
                                           {"r3d_18", 33'371'472 - 205'200},
                                           {"mc3_18", 11'695'440 - 205'200}}) {
    std::int64_t count = 0;
    const Tunable network = model_of(std::nullopt, "architecture = '" + name + "'").tunable();
    for (const nn::Weight& weight : network.weights)
      count += weight.role == nn::Weight::Role::statistic ? 0 : c10::multiply_integers(weight.shape);
    EXPECT_EQ(count, parameters) << name;
  }
}

TEST(ResNets, TheDeepestRandomOneFitsSixteenBits) {
  const Model model = model_of(std::nullopt, "architecture = 'resnet152'\nconfig.width = 8");
  const auto largest = model.load(at::kFloat)(resnet_frames(), Output::tokens).tokens.max().item<double>();
  EXPECT_TRUE(largest > 0.1 && largest < 6000) << largest;
}

TEST(ResNets, VariantsAreRefusedByTheirKeys) {
  for (const auto& [key, cause] :
       std::map<std::string, std::string>{{"conv1.0.weight", "deep stem"},
                                          {"conv2.weight", "CLIP's"},
                                          {"layer2.0.downsample.2.weight", "pools"},
                                          {"layer1.0.se.fc1.weight", "channel attention"},
                                          {"layer2.0.aa.filt", "anti-aliased"},
                                          {"layer1.0.conv2.weight", "ResNeXt"}}) {
    nn::Checkpoint checkpoint = layout_checkpoint("resnet");
    checkpoint.tensors[key] = at::zeros({3, 1, 3, 3});
    EXPECT_TRUE(mentions(resnet_refusal(checkpoint), {key, cause, "not supported"}));
  }
}

TEST(ResNets, VariantsAreRefusedByTheirConfigs) {
  for (const auto& [name, change, cause] :
       {std::tuple{"timm", R"({"architecture": "resnetaa50"})", "resnetaa50"},
        {"timm", R"({"architecture": "resnetblur18"})", "resnetblur18"},
        {"timm", R"({"model_args": {"output_stride": 8}})", "model_args.output_stride"},
        {"timm", R"({"global_pool": "max"})", "global_pool"},
        {"basic", R"({"hidden_act": "silu"})", "hidden_act"}}) {
    nn::Checkpoint checkpoint = resnet_folder(name);
    checkpoint.config.update(Json::parse(change));
    EXPECT_TRUE(mentions(resnet_refusal(checkpoint), {cause, "not supported"}));
  }
  nn::Checkpoint trained = layout_checkpoint("resnet");
  trained.texts["arch"] = "resnetaa50";
  EXPECT_TRUE(mentions(resnet_refusal(trained), {"resnetaa50", "not supported"}));
}

std::string sizes_in_view(const Model& model) {
  const Json view = model.default_view().to_json();
  return to_text(Json::array({view["resize"], view["crop"], view["crop_rounding"], view["filter"]}));
}

TEST(ResNets, TransformersCropCoversItsShareOrAllOfALargeFrame) {
  nn::Checkpoint checkpoint = resnet_folder("basic");
  EXPECT_EQ(sizes_in_view(model_of(checkpoint)), R"([40,[32,32],"down","bicubic"])");
  checkpoint.preprocessor["size"] = 384;
  EXPECT_EQ(sizes_in_view(model_of(checkpoint)), R"([[384,384],[384,384],"down","bicubic"])");
  EXPECT_EQ(model_of(resnet_folder("basic/model.safetensors")).default_view(),
            model_of(resnet_folder("basic")).default_view());
}

TEST(TimmConfigs, GiveTheViewAndTheColours) {
  const auto model_with = [](const char* change) {
    nn::Checkpoint checkpoint = resnet_folder("timm");
    checkpoint.config["pretrained_cfg"].update(Json::parse(change));
    return model_of(checkpoint);
  };
  const Model saved = model_with("{}");
  EXPECT_EQ(sizes_in_view(saved), R"([35,[32,32],"even","bicubic"])");
  EXPECT_EQ(std::pair(saved.default_view().mean[1], saved.default_view().std[2]), std::pair(0.2, 0.6));
  EXPECT_EQ(sizes_in_view(model_with(
                R"({"crop_mode": "squash", "input_size": [3, 32, 64], "interpolation": "bilinear"})")),
            R"([[35,71],[32,64],"even","bilinear"])");
  for (const auto& [change, key] : {std::pair{R"({"crop_mode": "border"})", "resize"},
                                    {R"({"crop_pct": 1.15})", "resize"},
                                    {R"({"crop_pct": "all"})", "resize"},
                                    {R"({"input_size": 32})", "crop"},
                                    {R"({"interpolation": "lanczos"})", "filter"}})
    EXPECT_TRUE(model_with(change).unknown_view_keys().contains(key)) << change;

  nn::Checkpoint flat = resnet_folder("timm");
  flat.config.update(Json(flat.config["pretrained_cfg"]));
  flat.config.erase("pretrained_cfg");
  EXPECT_EQ(model_of(flat).default_view(), saved.default_view());
}

TEST(TimmConfigs, BelongOnlyToTheFilesThatTimmWrites) {
  const Scratch here;
  fs::copy(fixture("resnets/timm"), here.path());
  fs::copy(fixture("layouts/resnet.safetensors"), here / "other.safetensors");
  EXPECT_EQ(model_of(nn::open_checkpoint(here / "model.safetensors")).default_view().mean[0], 0.1);
  const Model other = model_of(nn::open_checkpoint(here / "other.safetensors"));
  EXPECT_EQ(other.default_view(), layout_model("resnet").default_view());
  EXPECT_TRUE(mentions(other.summary(), {"config.json beside it is another model's"}));
}

}  // namespace
}  // namespace reelmark::test
