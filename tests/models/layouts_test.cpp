#include <boost/algorithm/string/replace.hpp>

#include "models/classifier_fixtures.hpp"
#include "models/tunable.hpp"
#include "nn/checkpoints/mappings.hpp"

namespace reelmark::test {
namespace {

using Spelling = std::vector<std::pair<std::string, std::string>>;

const Spelling numbered = {{"stem.", "0."}, {"layer", ""}};
const Spelling ctp = {{"stem.0", "stem.conv_s"},           {"stem.1", "stem.bn_s"},
                      {"stem.3", "stem.conv_t"},           {"stem.4", "stem.bn_t"},
                      {"conv1.0.0", "conv1.conv_s"},       {"conv1.0.1", "conv1.bn_s"},
                      {"conv1.0.3", "conv1.conv_t"},       {"conv1.1", "bn1"},
                      {"conv2.0.0", "conv2.conv_s"},       {"conv2.0.1", "conv2.bn_s"},
                      {"conv2.0.3", "conv2.conv_t"},       {"conv2.1", "bn2"},
                      {"downsample.0", "downsample.conv"}, {"downsample.1", "downsample_bn"}};

struct Method {
  std::string network;
  std::string layout;
  std::string prefix;
  Names others;
  std::string twin;  // The prefix of a second network with other values.
  Spelling spelling;
};

const std::vector<Method> methods = {
    {"r2plus1d", "torchvision", "", {"fc.weight"}},
    {"r2plus1d", "torchvision", "state_dict.module.", {"state_dict.module.fc.bias"}},
    {"r2plus1d",
     "torchvision",
     "state_dict.module.encoder_q.",
     {"state_dict.module.queue", "state_dict.module.encoder_q.fc.0.weight"},
     "state_dict.module.encoder_k."},
    {"r2plus1d",
     "torchvision",
     "model.module.video_network.base.",
     {"model.module.audio_network.base.layer1.0.conv1.weight"}},
    {"r2plus1d", "torchvision", "model.module.video_model.", {"model.module.audio_model.conv1.0.weight"}},
    {"r2plus1d",
     "sequential",
     "model.encoder_q.encoder.base_network.",
     {"model.encoder_q.fc1.2.weight"},
     "model.encoder_k.encoder.base_network.",
     numbered},
    {"r2plus1d", "sequential", "module.base_network.", {"module.linear.weight"}, "", numbered},
    {"r2plus1d",
     "ctp",
     "state_dict.backbone.",
     {"state_dict.head.fc.weight"},
     "state_dict.key_encoder.",
     ctp},
    {"tclr", "tclr", "state_dict.module.0.", {"state_dict.module.1.fc1.weight"}},
    {"videomae",
     "videomae",
     "model.encoder.",
     {"model.mask_token", "model.prototypes", "model.head.0.weight"},
     "model.decoder."},
    {"videomae", "videomae", "model._orig_mod.encoder.", {}, "model_ema."},
    {"videomae", "videomae", "module.backbone.", {}},
    {"videomae",
     "videomae",
     "model_state.encoder_q.encoder.model.",
     {},
     "model_state.encoder_k.encoder.model."},
    {"mvd",
     "mvd",
     "model.",
     {"model.pos_embed_img", "model.mask_token_vid", "model.down_vid.weight"},
     "model.decoder_img."},
    {"mvd_token", "mvd", "module.", {}},
    {"umt", "umt", "encoder.", {"clip_decoder.0.head.weight"}},
    {"viclip", "clip", "model.vision_encoder.", {"model.text_encoder.transformer.resblocks.0.ln_1.weight"}},
    {"clip", "clip", "visual.", {"positional_embedding", "logit_scale"}}};

nn::Checkpoint saved_by(const Method& method) {
  nn::Checkpoint checkpoint = layout_checkpoint(method.network);
  for (const auto& [name, tensor] : std::exchange(checkpoint.tensors, {})) {
    std::string key = name;
    for (const auto& [from, to] : method.spelling) boost::replace_first(key, from, to);
    checkpoint.tensors[method.prefix + key] = tensor;
    if (!method.twin.empty()) checkpoint.tensors[method.twin + key] = tensor * 2;
  }
  for (const std::string& key : method.others) checkpoint.tensors[key] = at::ones({2});
  checkpoint.tensors["optimizer.state.0.exp_avg"] = at::full({2}, NAN);
  return checkpoint;
}

std::string layout_refusal(const std::string& name, const nn::Checkpoint& checkpoint,
                           const std::string& settings = "") {
  return message_of<InputError>([&] { layout_model(name, checkpoint, settings).require_finite(); });
}

TEST(Layouts, EveryMethodsFileGivesPyTorchsFeatures) {
  for (const Method& method : methods) {
    SCOPED_TRACE(method.prefix);
    const Model model = layout_model(method.network, saved_by(method));
    EXPECT_EQ(model.describe()["layout"], method.layout);
    EXPECT_EQ(model.describe()["prefix"], method.prefix);
    EXPECT_LT(frozen_error(model, method.network), 1e-5);
    EXPECT_LT(frozen_error(model, method.network, at::kDouble), 1e-5);
    EXPECT_LT(frozen_error(model, method.network, at::kHalf), 0.01);
  }
}

TEST(Layouts, ABadWeightIsNamedAsTheFileHasIt) {
  for (const Method& method : methods) {
    const nn::Checkpoint whole = saved_by(method);
    const Json ignored = layout_model(method.network, whole).describe()["ignored"];
    std::size_t index = 0;
    for (const auto& [key, tensor] : whole.tensors) {
      const bool optional = key.ends_with("cls_token") || key.ends_with("temporal_positional_embedding");
      if (optional || std::count(ignored.begin(), ignored.end(), key) > 0 || index++ % 7 != 0) continue;
      nn::Checkpoint changed = whole;
      changed.tensors[key] = at::full_like(tensor, INFINITY);
      EXPECT_TRUE(mentions(layout_refusal(method.network, changed), {"'" + key + "' holds NaN"}));
      changed.tensors[key] = at::cat({tensor, tensor});
      EXPECT_TRUE(mentions(layout_refusal(method.network, changed), {"'" + key + "' has shape"}));
      changed.tensors.erase(key);
      EXPECT_TRUE(mentions(layout_refusal(method.network, changed), {"'" + key + "' is missing"}));
    }
  }
}

TEST(Layouts, AKeyEncoderAloneIsRefused) {
  EXPECT_TRUE(mentions(layout_refusal("r2plus1d", saved_by({"r2plus1d", "", "module.encoder_k."})),
                       {"only a key encoder", "module.encoder_k."}));
}

TEST(Layouts, TheLogSaysWhatKeysCannotTell) {
  nn::Checkpoint finetuned = layout_checkpoint("mvd");
  finetuned.tensors.erase("pos_embed");
  const Model assumed = layout_model("mvd", finetuned);
  EXPECT_TRUE(mentions(assumed.summary(), {"assuming VideoMAE's position table", "layout = \"mvd\""}));
  EXPECT_GT(frozen_error(assumed, "mvd"), 0.01);
  const Model stated = layout_model("mvd", finetuned, "layout = 'mvd'");
  EXPECT_FALSE(mentions(stated.summary(), {"assuming"}));
  EXPECT_LT(frozen_error(stated, "mvd"), 1e-5);
  EXPECT_NE(stated.identity(), assumed.identity());

  finetuned.tensors["pos_embed"] = at::ones({1, 8, 16});  // A learned table is not silently replaced.
  EXPECT_TRUE(mentions(layout_refusal("mvd", finetuned), {"'pos_embed' has no place"}));
  EXPECT_TRUE(mentions(layout_refusal("mvd", finetuned, "layout = 'mdv'"), {"layout", "mvd"}));
  EXPECT_TRUE(mentions(layout_refusal("r2plus1d", layout_checkpoint("r2plus1d"), "layout = 'tclr'"),
                       {"'layer4.0.conv1.0.weight' is missing"}));
  EXPECT_TRUE(mentions(layout_model("umt").summary(), {"UMT's position table for 8 frames"}));
  EXPECT_EQ(layout_model("umt", saved_by({"umt", "", "vision_encoder.encoder."})).default_view().frames, 4);
}

TEST(Layouts, TclrAndClipBringTheirColours) {
  const Model tclr = layout_model("tclr");
  View expected = View::severe();
  expected.bgr = true;
  expected.mean = {0, 0, 0};
  expected.std = {1, 1, 1};
  EXPECT_TRUE(tclr.default_view() == expected);
  EXPECT_TRUE(tclr.fixes_colours());
  EXPECT_DOUBLE_EQ(layout_model("clip").default_view().mean[0], 0.48145466);
  EXPECT_TRUE(layout_model("clip").fixes_colours());
  EXPECT_FALSE(layout_model("r2plus1d").fixes_colours());
}

TEST(Layouts, AUsersRulesRenameTheRest) {
  nn::Checkpoint mine =
      saved_by({"r2plus1d", "", "state_dict.", {}, "", {{"stem.", "net.front."}, {"layer", "net.stage"}}});
  const std::string rules = "rename = {'net.front.' = 'stem.', 'net.stage' = 'layer', 'net.' = 'other.'}";
  EXPECT_TRUE(mentions(layout_refusal("r2plus1d", mine), {"known architecture", "rename"}));
  EXPECT_LT(frozen_error(model_of(mine, rules), "r2plus1d"), 1e-5);
  EXPECT_TRUE(
      mentions(layout_refusal("r2plus1d", mine, "rename = {'nett.' = ''}"), {"no key starts with 'nett.'"}));
  EXPECT_TRUE(mentions(layout_refusal("r2plus1d", mine, "rename = {'net.stage1' = 'a', 'net.stage2' = 'a'}"),
                       {"would both be named"}));
  mine.tensors.erase("state_dict.net.stage2.0.conv1.1.bias");
  EXPECT_TRUE(mentions(layout_refusal("r2plus1d", mine, rules),
                       {"'state_dict.net.stage2.0.conv1.1.bias' is missing"}));
}

TEST(Layouts, ClipIsReadFromOpenAisArchiveAndFromTransformers) {
  const Model openai =
      model_of(nn::open_checkpoint(fixture("layouts/clip_openai.pt")), "config.num_attention_heads = 2");
  EXPECT_EQ(openai.family(), Model::Family::video_transformer);
  EXPECT_LT(frozen_error(openai, "clip"), 1e-5);
  const at::Tensor frame = layout_clips("clip").slice(1, 0, 1).slice(3, 0, 16);
  const Model transformers = model_of(nn::open_checkpoint(fixture("layouts/clip_transformers")));
  EXPECT_LT(relative_error(transformers.load(at::kFloat)(frame).pooled,
                           layout_expected("clip_transformers").at("features")),
            1e-5);
}

TEST(Layouts, TheOldFormatIsNotCopiedOnOpening) {
  const nn::Checkpoint old = nn::open_checkpoint(fixture("layouts/videomae_old.pth.tar"));
  const auto is_unaligned = [](const auto& entry) {
    return !nn::aligned(entry.second).is_same(entry.second);
  };
  EXPECT_GT(std::ranges::count_if(old.tensors, is_unaligned), 3);
  const Model model = layout_model("videomae", old);
  for (int load = 0; load < 2; ++load) EXPECT_LT(frozen_error(model, "videomae"), 1e-5);
}

TEST(Layouts, CostIsWhatPyTorchCounts) {
  for (const std::string& name : layout_networks) {
    const at::Tensor clips = layout_clips(name);
    const View view{
        .frames = static_cast<int>(clips.size(1)),
        .crop = {.height = static_cast<int>(clips.size(2)), .width = static_cast<int>(clips.size(3))}};
    const Model model = layout_model(name);
    const Backbone::Cost cost = model.cost(view);
    EXPECT_EQ(cost.flops, layout_expected(name).at("flops").item<double>()) << name;
    EXPECT_EQ(model.load(at::kFloat)(clips, Output::tokens).tokens[0].numel(), cost.tokens * cost.width)
        << name;
    EXPECT_EQ(model.load(at::kFloat)(clips, Output::frames).frames.sizes().vec(),
              (std::vector<std::int64_t>{2, cost.steps, cost.width}))
        << name;
  }
}

// Cache keys hash these texts, so they may never change.
TEST(Layouts, LeaveTheIdentityOfTheUsualOnesAlone) {
  EXPECT_EQ(to_text(reference_model("r2plus1d").identity()),
            R"({"architecture":"r2plus1d_18","config":{"width":4},"prefix":""})");
  EXPECT_EQ(
      to_text(reference_model("videomae").identity()),
      R"({"architecture":"videomae","config":{"hidden_size":16,"intermediate_size":24,"tubelet_size":2,)"
      R"("patch_size":8,"num_hidden_layers":2,"layer_norm_eps":1e-12,"num_attention_heads":2,)"
      R"("qkv_bias":true,"use_mean_pooling":true},"prefix":"videomae."})");
}

void expect_runs(const fs::path& file, const std::string& architecture) {
  const std::string setting = "architecture = \"" + architecture + "\"";
  EXPECT_TRUE(mentions(message_of<InputError>([&] { model_of(nn::open_checkpoint(file)); }),
                       {"holds code", setting}));
  const Model model = model_of(nn::open_checkpoint(file), setting);
  EXPECT_TRUE(mentions(message_of<InputError>([&] { model.tunable(); }), {"cannot be finetuned"}));
  const FrozenNetwork network = model.load(at::kFloat);
  const c10::InferenceMode inference;
  for (const std::int64_t batch : {1, 2, 3}) {
    const auto batch_of = [&](const at::Tensor& pair) { return at::cat({pair, pair}).slice(0, 0, batch); };
    const Features features = network(batch_of(layout_clips("other")));
    const at::Tensor expected = batch_of(layout_expected("other").at("steps"));
    EXPECT_LT(relative_error(features.frames, expected), 1e-5);
    EXPECT_LT(relative_error(features.pooled, expected.mean(1)), 1e-5);
  }
  EXPECT_TRUE(mentions(message_of<InputError>([&] { network(at::ones({1, 1, 2, 2, 3})); }),
                       {file.string(), "[1, 3, 1, 2, 2]"}));
}

TEST(Programs, TorchScriptRunsOnlyWhenNamed) {
  expect_runs(fixture("layouts/other.pt"), "torchscript");
  EXPECT_TRUE(
      mentions(layout_refusal("r2plus1d", layout_checkpoint("r2plus1d"), "architecture = 'torchscript'"),
               {"only weights"}));
  const Model echo =
      model_of(nn::open_checkpoint(fixture("layouts/clip_openai.pt")), "architecture = 'torchscript'");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { echo.load(at::kFloat)(layout_clips("clip")); }),
                       {"expected [batch, D]"}));
}

TEST(Programs, TorchScriptFollowsThePrecision) {
  const Model model =
      model_of(nn::open_checkpoint(fixture("classifiers/traced.pt")), "architecture = 'torchscript'");
  const c10::InferenceMode inference;
  const auto error_in = [&](at::ScalarType type) {
    return relative_error(model.load(type)(reference_clips()).frames, by_pytorch("traced/frames"));
  };
  for (const auto& [type, least, most] : {std::tuple{at::kHalf, 2e-5, 0.005}, {at::kBFloat16, 2e-4, 0.03}}) {
    EXPECT_GT(error_in(type), least) << type;
    EXPECT_LT(error_in(type), most) << type;
  }
  EXPECT_LT(error_in(at::kFloat), 1e-5);
}

TEST(Programs, AnAotInductorPackageRunsOnlyWhenNamed) {
  const std::optional<std::string> file = environment("REELMARK_TEST_AOTI");
  if (!file) GTEST_SKIP() << "set REELMARK_TEST_AOTI to a file from tools/fixtures/layouts.py --aoti";
  expect_runs(*file, "aoti");
}

}  // namespace
}  // namespace reelmark::test
