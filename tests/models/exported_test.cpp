#include <boost/algorithm/string/replace.hpp>

#include "core/random.hpp"
#include "models/exported_fixtures.hpp"

namespace reelmark::test {
namespace {

TEST_F(Exported, NeedsNoSettings) {
  const Model tokens = model("tokens");
  EXPECT_EQ(tokens.default_view().frames, 4);
  EXPECT_EQ(tokens.default_view().crop, (Size{32, 32}));
  EXPECT_EQ(to_text(tokens.identity()),
            R"({"architecture":"exported","config":{"output":0,"input_axes":"bcthw","output_axes":"bcthw"},)"
            R"("prefix":""})");
  const Backbone::Cost cost = tokens.cost(tokens.default_view());
  EXPECT_EQ(std::tuple(cost.width, cost.steps, cost.tokens), std::tuple(16, 2, 32));
  EXPECT_EQ(cost.flops, expected.at("tokens_flops").item<double>());

  const at::Tensor maps = channels_last(expected.at("tokens"));
  const Features features = tokens.load(at::kFloat)(clips_of(), Output::tokens);
  EXPECT_LT(relative_error(features.tokens, maps), 1e-5);
  EXPECT_LT(relative_error(features.frames, maps.mean({2, 3})), 1e-5);
  EXPECT_LT(relative_error(features.pooled, maps.mean({1, 2, 3})), 1e-5);
}

TEST_F(Exported, RunsAtAnyBatchSizeWhateverItWasExportedWith) {
  for (const char* name : {"tokens", "tokens_batch_1", "tokens_batch_2"}) {
    for (const std::int64_t count : {1, 2, 3}) {
      const at::Tensor found = tokens_of(model(name), clips_of().narrow(0, 0, count));
      ASSERT_EQ(found.size(0), count);
      EXPECT_LT(relative_error(found, channels_last(expected.at("tokens")).narrow(0, 0, count)), 1e-5)
          << name;
    }
  }
}

// They were exported in training mode, with every size open, and must give what eval() does.
TEST_F(Exported, FilesOfEachPyTorchGiveTheModulesOutput) {
  for (const char* version : {"2_10", "2_11", "2_12", "2_13"}) {
    for (const char* form : {"varied", "varied_decomposed"}) {
      SCOPED_TRACE(fmt::format("{} {}", form, version));
      const Model varied = model(fmt::format("{}_{}", form, version));
      EXPECT_LT(relative_error(tokens_of(varied, clips_of()), expected.at("varied")), 1e-5);
      EXPECT_LT(relative_error(tokens_of(varied, clips_of(1, 6, 16, 40)), expected.at("varied_wide")), 1e-5);
      EXPECT_EQ(varied.cost({.frames = 6, .crop = {16, 40}}).tokens, 3 * 2 * 5);
    }
  }
}

TEST_F(Exported, RefusesSizesThatItWasNotExportedFor) {
  const auto why = [&](const char* name, const View& view) { return model(name).traits().why_unfit(view); };
  EXPECT_TRUE(mentions(why("tokens", {.frames = 8, .crop = {32, 32}}), {"4 frames", "cannot take 8"}));
  EXPECT_EQ(why("varied_2_13", {.frames = 16, .crop = {32, 64}}), "");
  EXPECT_TRUE(mentions(why("varied_2_13", {.frames = 18, .crop = {32, 32}}), {"does not take 18"}));
  EXPECT_TRUE(mentions(why("varied_2_13", {.frames = 4, .crop = {32, 33}}), {"columns", "does not take 33"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { tokens_of(model("tokens"), clips_of(1, 4, 24, 32)); }),
                       {"tokens.pt2", "32 rows"}));
}

TEST_F(Exported, IgnoresTheDeviceThatItWasExportedOn) {
  nn::Checkpoint changed = checkpoint("varied_2_13");
  std::string& text = changed.texts.at(nn::graph_text);
  ASSERT_TRUE(mentions(text, {R"("type":"cpu")"}));
  boost::replace_all(text, R"("cpu")", R"("cuda")");
  EXPECT_LT(relative_error(tokens_of(model_of(changed), clips_of()), expected.at("varied")), 1e-5);
}

// PyTorch computed the expected values in bf16. Sharing the cast's memory would make them half as large
// again.
TEST_F(Exported, ACastFrom16BitsIsStillACopy) {
  const at::Tensor wanted = nn::read_safetensors(fixture("exported/pitfalls.safetensors")).at("changed_cast");
  EXPECT_LT(relative_error(tokens_of(model("changed_cast"), clips_of()).flatten(1), wanted), 0.03);
}

TEST_F(Exported, ABufferThatChangesThroughACastIsRefused) {
  EXPECT_TRUE(mentions(refusal(checkpoint("counting")), {"changes 'count' as it runs"}));
}

TEST_F(Exported, FollowsThePrecision) {
  for (const char* name : {"varied_2_13", "varied_decomposed_2_13"}) {
    const auto error_in = [&](at::ScalarType type) {
      return relative_error(tokens_of(model(name), clips_of(), type), expected.at("varied"));
    };
    EXPECT_GT(error_in(at::kHalf), 2e-5) << name;
    EXPECT_LT(error_in(at::kHalf), 0.01) << name;
    EXPECT_LT(error_in(at::kBFloat16), 0.08) << name;
  }
}

TEST_F(Exported, WeightsThatWereSavedIn16BitsRunInFp32) {
  EXPECT_LT(
      relative_error(tokens_of(model("tokens_bf16"), clips_of()), channels_last(expected.at("tokens_bf16"))),
      1e-5);
}

TEST_F(Exported, TorchvisionsVideoSwinAndMvit) {
  for (const std::string name : {"swin", "mvit"}) {
    const Model network = model(name);
    EXPECT_EQ(network.family(), Model::Family::video_transformer);
    const auto error_in = [&](at::ScalarType type) {
      return relative_error(tokens_of(network, clips_of(3, 8), type).flatten(1), expected.at(name));
    };
    EXPECT_LT(error_in(at::kFloat), 1e-5) << name;
    EXPECT_LT(error_in(at::kHalf), 0.01) << name;
  }
}

TEST_F(Exported, TorchvisionsS3d) {
  nn::NamedTensors state;
  for (const auto& [name, zeros] : checkpoint("s3d").tensors) {
    const at::Tensor drawn = noise(zeros.sizes(), std::ssize(state));
    const bool is_near_one = name.ends_with("weight") || name.ends_with("running_var");
    state[name] = zeros.dim() > 1 ? drawn * std::sqrt(6.0 / static_cast<double>(zeros[0].numel()))
                                  : drawn / 4 + (is_near_one ? 1 : 0);
  }
  const at::Tensor found = tokens_of(with_graph("s3d", state), clips_of(2, 16, 64, 64));
  EXPECT_EQ(found.sizes().vec(), (std::vector<std::int64_t>{2, 2, 2, 2, 1024}));
  EXPECT_LT(relative_error(found.mean({1, 2, 3}), expected.at("s3d")), 1e-4);
}

TEST_F(Exported, AnImageNetworkSeesEachFrame) {
  const Model image = model("image");
  EXPECT_EQ(image.cost({.frames = 5, .crop = {32, 32}}).tokens, 5 * 16);
  EXPECT_LT(
      relative_error(tokens_of(image, clips_of()), channels_last(expected.at("image")).unflatten(0, {3, 4})),
      1e-5);
}

TEST_F(Exported, MayReturnAFlatListOfTokensAmongSeveralOutputs) {
  const Model listed = model("listed");
  EXPECT_TRUE(mentions(listed.summary(), {"the first of its 2 outputs", "axes are bnc"}));
  EXPECT_FALSE(listed.traits().has_feature_maps);
  EXPECT_LT(relative_error(tokens_of(listed, clips_of()), expected.at("listed").view({3, 1, 1, 32, 8})),
            1e-5);
  // The graph's squeeze() must not take the batch of a lone clip.
  const at::Tensor mean = tokens_of(model("listed", "config.output = 1"), clips_of().narrow(0, 0, 1));
  EXPECT_LT(relative_error(mean.flatten(), expected.at("listed")[0].mean(0)), 1e-5);
  EXPECT_TRUE(mentions(refusal(checkpoint("listed"), "config.output = 2"), {"returns 2 tensors"}));
}

TEST_F(Exported, ChannelsAreToldFromTimeByTheGraphOrAskedFor) {
  for (const char* name : {"square_first", "square_last"})
    EXPECT_LT(relative_error(tokens_of(model(name), clips_of()).flatten(2), expected.at("square")), 1e-5)
        << name;
  EXPECT_TRUE(mentions(refusal(checkpoint("colours")), {"[3, 3, 4]", "config.output_axes"}));
  EXPECT_LT(relative_error(tokens_of(model("colours", "config.output_axes = 'bct'"), clips_of()).flatten(2),
                           clips_of().mean({2, 3})),
            1e-5);
  EXPECT_TRUE(mentions(refusal(checkpoint("colours"), "config.output_axes = 'bthwc'"), {"does not fit"}));
  EXPECT_TRUE(mentions(refusal(checkpoint("colours"), "config.output_axes = 'bhc'"), {"both h and w"}));
}

TEST_F(Exported, EveryOperatorThatIsNotRunIsNamedAtOnce) {
  EXPECT_TRUE(mentions(refusal(checkpoint("refused")),
                       {"refused.pt2", "4 operators", "aten._print", "mine.double", "higher_order.cond",
                        "randn_like.default, which draws random numbers"}));
  for (const std::string name : {"from_file.default", "as_strided.default", "set_.default", "resize_.default",
                                 "_foobar.default", "save.default", "no_such_operator.default"}) {
    nn::Checkpoint changed = checkpoint("tokens");
    boost::replace_all(changed.texts.at(nn::graph_text), "aten.relu.default", "aten." + name);
    EXPECT_TRUE(mentions(refusal(changed), {"1 operator that cannot be run", name}));
    EXPECT_TRUE(refusal(changed).ends_with(name));
  }
  EXPECT_TRUE(mentions(refusal(checkpoint("remembering")), {"changes 'mean' as it runs"}));
}

TEST_F(Exported, KeysWithoutEffectAreRefused) {
  for (const char* key : {"architecture = 'aoti'", "architecture = 'videomae'", "prefix = 'a.'", "seed = 1"})
    EXPECT_TRUE(mentions(refusal(checkpoint("tokens"), key), {"has no effect"})) << key;
  EXPECT_EQ(model("tokens", "architecture = 'exported'").identity(), model("tokens").identity());
  EXPECT_TRUE(mentions(refusal(layout_checkpoint("r2plus1d"), "architecture = 'exported'"),
                       {"set the model's graph"}));
  EXPECT_TRUE(mentions(message_of<InputError>([&] { model_of({}, "graph = 'a.pt2'"); }), {"random weights"}));
}

TEST_F(Exported, EachConfigKeyChangesTheIdentity) {
  EXPECT_NE(model("listed", "config.output = 1").identity(), model("listed").identity());
  EXPECT_NE(model("listed", "config.output_axes = 'btc'").identity(), model("listed").identity());
  EXPECT_TRUE(mentions(refusal(checkpoint("listed"), "config.input_axes = 'bcthw'"), {"does not fit"}));
}

// Users keep these files, so every release must open this one. It was trained with a learning rate of 0.
TEST_F(Exported, AStoredFinetunedFileStillOpens) {
  const Model stored = model_of(nn::open_checkpoint(fixture("exported/finetuned.safetensors")));
  EXPECT_LT(relative_error(tokens_of(stored, clips_of()), channels_last(expected.at("tokens"))), 1e-5);
  EXPECT_TRUE(stored.classifier());
}

TEST_F(Exported, TakesAStateDictUnderAnyPrefix) {
  nn::NamedTensors state = state_dict("varied_2_13", "model.module.");
  for (const auto& [key, tensor] : state_dict("varied_2_13", "model_ema."))
    state[key] = at::zeros_like(tensor);
  state["optimizer.state.0.step"] = state["model.module.head.weight"] = at::ones({1});
  state["model.module.blocks.0._checkpoint_wrapped_module.qkv.bias"] =
      state.extract("model.module.blocks.0.qkv.bias").mapped();
  const Model found = with_graph("varied_2_13", state);
  EXPECT_EQ(found.identity()["prefix"], "model.module.");
  EXPECT_EQ(found.files().size(), 2);
  EXPECT_LT(relative_error(tokens_of(found, clips_of()), expected.at("varied")), 1e-5);
  // The values are the state dict's, and not those that the graph was saved with.
  EXPECT_GT(relative_error(tokens_of(with_graph("varied_2_13", state, "prefix = 'model_ema'"), clips_of()),
                           expected.at("varied")),
            0.5);
}

TEST_F(Exported, AStateDictMayLackTheAttributeOfAWrapper) {
  nn::SavedValues wrapped{.tensors = state_dict("tokens", "net."), .texts = checkpoint("tokens").texts};
  for (const std::string key : {"parameter_name", "buffer_name"})
    boost::replace_all(wrapped.texts.at(nn::graph_text), key + "\":\"", key + "\":\"net.");
  nn::write_safetensors(here / "graph.safetensors", wrapped);
  nn::write_safetensors(here / "state.safetensors", {.tensors = state_dict("tokens", "module.")});
  const Model found(nn::open_checkpoint(here / "state.safetensors"), here.toml("graph = 'graph.safetensors'"),
                    0);
  EXPECT_LT(relative_error(tokens_of(found, clips_of()), channels_last(expected.at("tokens"))), 1e-5);
}

TEST_F(Exported, AStateDictMustFitExactly) {
  const auto refusal_of = [&](const nn::NamedTensors& state, const std::string& settings = "") {
    return message_of<InputError>([&] { with_graph("varied_2_13", state, settings); });
  };
  nn::NamedTensors state = state_dict("varied_2_13");
  state["extra.weight"] = at::ones({1});
  EXPECT_TRUE(mentions(refusal_of(state), {"'extra.weight' has no place"}));
  EXPECT_EQ(refusal_of(state, "ignore = 'extra.'"), "(nothing was thrown)");
  state["order"] = state["order"].to(at::kFloat);
  EXPECT_TRUE(mentions(refusal_of(state), {"'order' has the type Float; expected Long"}));
  state.erase("order");
  state["stem.weight"] = at::ones({2});
  EXPECT_TRUE(mentions(refusal_of(state), {"'order' is missing", "'stem.weight' has shape [2]"}));
  EXPECT_TRUE(mentions(refusal_of({{"other", at::ones({1})}}), {"none of its keys", "rename"}));
}

// The parsers' own test changes bytes, which mostly breaks the JSON. This keeps it whole, and runs the
// result.
TEST_F(Exported, AGraphWithOtherNumbersRunsOrIsRefused) {
  const nn::Checkpoint sound = checkpoint("varied_2_13");
  const std::string& text = sound.texts.at(nn::graph_text);
  std::vector<std::size_t> digits;
  for (std::size_t i = 1; i < text.find("\"tensor_values\"", text.rfind("\"target\"")); ++i) {
    if (std::isdigit(text[i]) != 0 && std::strchr(":[,", text[i - 1]) != nullptr) digits.push_back(i);
  }
  int refused = 0;
  for (int seed = 0; seed < 150; ++seed) {
    RandomStream random(seed, "graph");
    nn::Checkpoint changed = sound;
    const Names numbers = {"0", "1", "2", "7", "-1", "-9", "65"};
    changed.texts.at(nn::graph_text)
        .replace(digits[random.below(digits.size())], 1, numbers[random.below(7)]);
    try {
      tokens_of(model_of(changed), clips_of(1, 2, 16, 16));
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 15);
  EXPECT_LT(refused, 150);
}

}  // namespace
}  // namespace reelmark::test
