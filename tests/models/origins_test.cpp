// Networks whose keys are the same, and what else tells them apart.
#include <boost/algorithm/string/replace.hpp>

#include "models/classifier_fixtures.hpp"

namespace reelmark::test {
namespace {

using KeyChanges = std::vector<std::pair<std::string, std::string>>;

nn::Checkpoint respelled(nn::Checkpoint checkpoint, const KeyChanges& changes) {
  for (const auto& [name, tensor] : std::exchange(checkpoint.tensors, {})) {
    std::string key = name;
    for (const auto& [from, to] : changes) boost::replace_first(key, from, to);
    checkpoint.tensors[key] = tensor;
  }
  return checkpoint;
}

// Joins transformers' query, key and value weights, whose names differ only in `parts`.
void join_qkv(nn::NamedTensors& tensors, const std::string& start, const Names& parts, const std::string& end,
              const std::string& joined) {
  std::vector<at::Tensor> pieces;
  for (const std::string& part : parts) pieces.push_back(tensors.extract(start + part + end).mapped());
  tensors[start + joined] = at::cat(pieces);
}

// One block of zeros, as wide as a published network.
nn::Checkpoint at_width(const std::string& layout, std::int64_t width, std::int64_t patch,
                        std::int64_t side = 224) {
  const Tunable network =
      model_of(std::nullopt, fmt::format("layout = '{}'\nconfig = {{hidden_size = {}, num_hidden_layers = 1, "
                                         "intermediate_size = 8, patch_size = {}, image_size = {}}}",
                                         layout, width, patch, side))
          .tunable();
  nn::Checkpoint checkpoint{.path = "wide.pth", .tensors = network.initial_values()};
  if (layout == "clip") checkpoint.tensors["conv1.weight"] = checkpoint.tensors["conv1.weight"].squeeze(2);
  return checkpoint;
}

std::string why_refused(const nn::Checkpoint& checkpoint, const std::string& settings = "") {
  return message_of<InputError>([&] { model_of(checkpoint, settings); });
}

Json config_of(const nn::Checkpoint& checkpoint, const std::string& settings = "") {
  return model_of(checkpoint, settings).identity()["config"];
}

// The counts are those of VideoMAE V2's and OpenCLIP's model definitions.
TEST(Origins, WideNetworksHaveTheirPublishedHeads) {
  EXPECT_EQ(config_of(at_width("videomae", 1408, 14))["num_attention_heads"], 16);
  for (const int width : {1408, 1664})
    EXPECT_EQ(config_of(at_width("clip", width, 14), "config.hidden_act = 'gelu'")["num_attention_heads"],
              16);
  EXPECT_TRUE(mentions(why_refused(at_width("videomae", 1152, 14)), {"set config.num_attention_heads"}));
}

TEST(Origins, AFinetunedMvdIsToldByTheArgumentsInItOrAboveIt) {
  const nn::Checkpoint saved = nn::open_checkpoint(fixture("origins/mvd_finetuned.pth"));
  const Model model = layout_model("mvd", saved);
  EXPECT_LT(frozen_error(model, "mvd"), 1e-5);
  EXPECT_EQ(model.default_view().frames, 6);

  const Scratch here;
  const fs::path file = here / "run/checkpoint-9/mp_rank_00_model_states.pt";
  nn::write_safetensors(file, {.tensors = saved.tensors});
  here.write("run/config.txt", "model                vit_base_patch16_224\nuse_cls_token        False\n");
  EXPECT_LT(frozen_error(layout_model("mvd", nn::open_checkpoint(file)), "mvd"), 1e-5);
}

TEST(Origins, WhereVideoMaeAndMvdBothFitTheLayoutIsAskedFor) {
  nn::Checkpoint finetuned = at_width("videomae", 384, 16);
  EXPECT_TRUE(mentions(why_refused(finetuned), {"layout = \"videomae\"", "layout = \"mvd\""}));
  const Json stated = model_of(finetuned, "layout = 'videomae'").identity();
  EXPECT_EQ(model_of(respelled(finetuned, {{"fc_norm.", "norm."}})).identity(), stated);  // As pretrained.
  nn::Checkpoint distilled = finetuned;
  distilled.path = "vit_s_k710_dl_from_giant.pth";  // As VideoMAE V2's authors name it.
  EXPECT_EQ(model_of(distilled).identity(), stated);
  distilled.path = "model.safetensors";
  distilled.files = {fixture("layouts/videomae.safetensors")};
  distilled.config = {{"model_type", "VideoMAEv2_Base"}};
  EXPECT_EQ(model_of(distilled).identity(), stated);
  finetuned.arguments = {{"model", "vit_small_patch16_224"}};
  EXPECT_EQ(model_of(finetuned).identity(), stated);
}

TEST(Origins, ATubeletOfOneFrameIsUmtsUnlessAnotherScriptWroteIt) {
  nn::Checkpoint checkpoint = layout_checkpoint("umt");
  checkpoint.arguments = {{"sampling_rate", "4"}};
  EXPECT_EQ(layout_model("umt", checkpoint).describe()["layout"], "videomae");
  checkpoint.arguments.insert({{"use_learnable_pos_emb", "0"}, {"use_cls_token", "0"}});
  EXPECT_LT(frozen_error(layout_model("umt", checkpoint), "umt"), 1e-5);
}

TEST(Origins, AStoredTableMustBeTheOneThatIsComputed) {
  nn::Checkpoint mvd = layout_checkpoint("mvd");
  mvd.tensors["pos_embed"] = mvd.tensors["pos_embed"].clone();
  mvd.tensors["pos_embed"][0][5] += 0.1;
  EXPECT_TRUE(mentions(why_refused(mvd, "config.num_attention_heads = 2"), {"'pos_embed' has no place"}));
}

TEST(Origins, AClassifierWithoutFcNormGivesItsFirstToken) {
  nn::Checkpoint checkpoint =
      respelled(nn::open_checkpoint(fixture("models/videomae_first_token")),
                {{"videomae.embeddings.patch_embeddings.projection", "patch_embed.proj"},
                 {"videomae.encoder.layer", "blocks"},
                 {"attention.attention", "attn"},
                 {"attention.output.dense", "attn.proj"},
                 {"layernorm_before", "norm1"},
                 {"layernorm_after", "norm2"},
                 {"intermediate.dense", "mlp.fc1"},
                 {"output.dense", "mlp.fc2"},
                 {"videomae.layernorm", "norm"},
                 {"classifier", "head"}});
  checkpoint.config = Json::object();
  for (const char* block : {"blocks.0.attn.", "blocks.1.attn."})
    join_qkv(checkpoint.tensors, block, {"query", "key", "value"}, ".weight", "qkv.weight");
  const std::string sizes = "config.num_attention_heads = 2\nconfig.layer_norm_eps = 1e-12\n";
  const auto error_of = [&](const std::string& settings) {
    return relative_error(model_of(checkpoint, sizes + settings).load(at::kFloat)(reference_clips()).pooled,
                          reference_features("videomae_first_token"));
  };
  EXPECT_LT(error_of(""), 1e-5);
  EXPECT_LT(relative_error(logits_of(model_of(checkpoint, sizes), reference_clips()),
                           by_pytorch("logits/videomae_first_token")),
            1e-5);
  // The mean's features are cached apart.
  EXPECT_NE(config_of(checkpoint, sizes), config_of(checkpoint, sizes + "config.use_mean_pooling = true"));
  EXPECT_TRUE(mentions(why_refused(checkpoint, sizes + "config.fc_norm_eps = 0.1"), {"has no effect"}));

  std::erase_if(checkpoint.tensors, [](const auto& entry) { return entry.first.starts_with("head."); });
  EXPECT_GT(error_of(""), 0.01);
  EXPECT_LT(error_of("config.use_mean_pooling = false"), 1e-5);
  checkpoint.arguments = {{"use_mean_pooling", "0"}};
  EXPECT_LT(error_of(""), 1e-5);
}

// transformers' network with the exact GELU, under OpenCLIP's keys.
nn::NamedTensors open_clip_tensors() {
  nn::NamedTensors tensors = respelled(nn::open_checkpoint(fixture("layouts/clip_transformers")),
                                       {{"vision_model.", "visual."},
                                        {"embeddings.patch_embedding", "conv1"},
                                        {"embeddings.class_embedding", "class_embedding"},
                                        {"embeddings.position_embedding.weight", "positional_embedding"},
                                        {"pre_layrnorm", "ln_pre"},
                                        {"post_layernorm", "ln_post"},
                                        {"encoder.layers", "transformer.resblocks"},
                                        {"layer_norm", "ln_"},
                                        {"self_attn", "attn"},
                                        {"fc1", "c_fc"},
                                        {"fc2", "c_proj"}})
                                 .tensors;
  for (const std::string block : {"0", "1"}) {
    for (const std::string kind : {"weight", "bias"})
      join_qkv(tensors, "visual.transformer.resblocks." + block + ".attn.", {"q", "k", "v"}, "_proj." + kind,
               "in_proj_" + kind);
  }
  return tensors;
}

double gelu_clip_error(const Model& model) {
  const at::Tensor frame = layout_clips("clip").slice(1, 0, 1).slice(3, 0, 16);
  return relative_error(model.load(at::kFloat)(frame).pooled,
                        layout_expected("clip_transformers").at("features"));
}

TEST(Origins, OpenClipsConfigGivesItsActivationHeadsAndColours) {
  const Scratch here;
  nn::write_safetensors(here / "open_clip_model.safetensors", {.tensors = open_clip_tensors()});
  Json config = Json::parse(
      R"({"model_cfg": {"vision_cfg": {"width": 16, "layers": 2, "head_width": 8, "patch_size": 4}},
                                "preprocess_cfg": {"mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5]}})");
  const auto configured = [&] {
    here.write("open_clip_config.json", to_text(config));
    return nn::open_checkpoint(here.path());
  };
  const Model model = model_of(configured());
  EXPECT_LT(gelu_clip_error(model), 1e-5);
  EXPECT_EQ(model.default_view().mean[0], 0.5);
  EXPECT_GT(model.default_view().short_side, 0);
  config["preprocess_cfg"]["resize_mode"] = "longest";
  EXPECT_TRUE(mentions(why_refused(configured()), {"resize_mode", "longest"}));
  config["preprocess_cfg"]["resize_mode"] = "squash";
  const View squashed = model_of(configured()).default_view();
  EXPECT_EQ(squashed.short_side, 0);
  EXPECT_EQ(squashed.resize, squashed.crop);
  config["model_cfg"]["quick_gelu"] = true;
  EXPECT_EQ(config_of(configured())["hidden_act"], "quick_gelu");
  config["model_cfg"]["vision_cfg"]["pool_type"] = "avg";
  EXPECT_TRUE(mentions(why_refused(configured()), {"pool_type"}));
  config["model_cfg"]["vision_cfg"]["layers"] = 12;  // It is then another network's.
  EXPECT_TRUE(mentions(why_refused(configured()), {"set config.hidden_act"}));
}

TEST(Origins, OpenClipsTrainingIsToldByItsParams) {
  const Scratch here;
  const fs::path file = here / "run/checkpoints/epoch_3.pt";
  nn::write_safetensors(file, {.tensors = open_clip_tensors()});
  const std::string heads = "config.num_attention_heads = 2";
  here.write("run/params.txt", "force_quick_gelu: False\nimage_mean: None\nmodel: ViT-B-32\n");
  EXPECT_LT(gelu_clip_error(model_of(nn::open_checkpoint(file), heads)), 1e-5);
  here.write("run/params.txt",
             "force_quick_gelu: False\nimage_mean: [0.1, 0.2, 0.3]\nmodel: ViT-B-32-quickgelu\n");
  EXPECT_EQ(config_of(nn::open_checkpoint(file), heads)["hidden_act"], "quick_gelu");
  EXPECT_EQ(model_of(nn::open_checkpoint(file), heads).default_view().mean[1], 0.2);
}

TEST(Origins, ABareClipIsAskedAboutUnlessItsSizeOrItsTensorsTell) {
  nn::Checkpoint base = at_width("clip", 768, 32);
  EXPECT_TRUE(mentions(why_refused(base), {"set config.hidden_act"}));
  base.tensors["input_resolution"] = at::full({}, 224);
  EXPECT_EQ(config_of(base, "ignore = 'input_resolution'")["hidden_act"], "quick_gelu");
  EXPECT_EQ(config_of(at_width("clip", 896, 16, 240))["hidden_act"], "gelu");
}

TEST(Origins, WrappersWithinANetworkAreLookedThrough) {
  for (const auto& [name, changes] : std::map<std::string, KeyChanges>{
           {"r2plus1d", {{"stem.", "stem._orig_mod."}, {"layer1.", "layer1.module."}}},
           {"dinov2", {{"layer.0.", "layer.0._checkpoint_wrapped_module._orig_mod."}}},
           {"videomae",
            {{"videomae.", "videomae._orig_mod."}, {"classifier.", "classifier._fsdp_wrapped_module."}}}}) {
    const Model model = model_of(respelled(nn::open_checkpoint(fixture("models/" + name)), changes));
    EXPECT_LT(relative_error(model.load(at::kFloat)(reference_clips()).pooled, reference_features(name)),
              1e-5)
        << name;
    EXPECT_EQ(model.classifier().has_value(), name != "dinov2") << name;
  }
  nn::Checkpoint compiled = nn::open_checkpoint(fixture("cases/compiled-blocks/checkpoint-19.pth"));
  compiled.tensors["model.blocks.0._orig_mod.norm1.bias"] = at::zeros({3});
  EXPECT_TRUE(mentions(why_refused(compiled), {"'model.blocks.0._orig_mod.norm1.bias' has shape"}));
}

TEST(Origins, OfDinosTwoNetworksTheTeacherIsTaken) {
  const nn::Checkpoint teacher = nn::open_checkpoint(fixture("cases/dinov2-teacher/teacher_checkpoint.pth"));
  nn::Checkpoint both = respelled(teacher, {{"teacher.", "model.teacher."}});
  both.tensors.merge(respelled(teacher, {{"teacher.", "model.student."}}).tensors);
  const Model model = model_of(both);
  EXPECT_EQ(model.identity()["prefix"], "model.teacher.backbone.");
  EXPECT_TRUE(mentions(to_text(model.assumptions({})), {"model.student.backbone."}));
}

TEST(Origins, Mmaction2sConfigGivesItsHeadsAndColours) {
  nn::Checkpoint checkpoint =
      nn::open_checkpoint(fixture("cases/mmaction2-videomae/best_acc_top1_epoch_9.pth"));
  EXPECT_EQ(model_of(checkpoint).classifier().value().classes, 5);
  checkpoint.texts["meta.cfg"] = R"(model = dict(
    backbone=dict(norm_cfg=dict(eps=1e-06, type='LN'), num_heads=4, type='VisionTransformer'),
    cls_head=dict(num_heads=8),
    data_preprocessor=dict(
        mean=[
            123.675,
            127.5,
            0,
        ],
        std=[255, 255, 51]))
)";
  const Model model = model_of(checkpoint);
  EXPECT_EQ(model.identity()["config"]["num_attention_heads"], 4);
  EXPECT_EQ(model.default_view().mean, (std::array{0.485, 0.5, 0.0}));
  EXPECT_EQ(model.default_view().std, (std::array{1.0, 1.0, 0.2}));
}

TEST(Origins, AFolderMayHoldShardsOfTorchsFormat) {
  const Model model = model_of(nn::open_checkpoint(fixture("origins/dinov2_shards")));
  EXPECT_LT(relative_error(model.load(at::kFloat)(reference_clips()).pooled, reference_features("dinov2")),
            1e-5);
}

}  // namespace
}  // namespace reelmark::test
