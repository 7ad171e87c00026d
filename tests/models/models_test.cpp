#include <utility>
#include "models/reference.hpp"

#include "core/bytes.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

std::string load_error(const nn::Checkpoint& checkpoint, std::string_view settings = "") {
  return message_of<InputError>(
      [&] { Model(checkpoint, parse_toml(settings, "job.toml", {}), 0).load(at::kFloat); });
}

at::Tensor features_of(const Model& model) { return model.load(at::kFloat)(reference_clips()).pooled; }

TEST(Backbones, AgreeWithTorchvisionAndTransformers) {
  for (const std::string& name : reference_models) {
    EXPECT_LT(relative_error(features_of(reference_model(name)), reference_features(name)), 1e-5) << name;
  }
}

// In double precision a CPU takes the path that GPUs take.
TEST(Backbones, AgreeOnAtensLayersToo) {
  for (const std::string& name : reference_models) {
    const Features features = reference_model(name).load(at::kDouble)(exact(reference_clips()));
    EXPECT_LT(relative_error(features.pooled, reference_features(name)), 1e-5) << name;
  }
}

TEST(Backbones, StayCloseInSixteenBits) {
  for (const std::string& name : reference_models) {
    for (const auto& [type, bound] : {std::pair{at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
      const Features features = reference_model(name).load(type)(reference_clips().to(type));
      EXPECT_LT(relative_error(features.pooled, reference_features(name)), bound) << name << " " << type;
    }
  }
}

TEST(Backbones, TakeAnyFrameCountAndCrop) {
  for (const auto& [name, steps] : {std::pair{"r2plus1d", 1}, {"videomae", 2}, {"dinov2", 3}}) {
    const Features features =
        reference_model(name).load(at::kFloat)(at::ones({2, 3, 17, 30, 3}), Output::frames);
    EXPECT_EQ(features.frames.sizes().vec(), (std::vector<std::int64_t>{2, steps, features.pooled.size(1)}))
        << name;
  }
}

TEST(Backbones, ReadVideoMaesBiasesInEitherForm) {
  nn::Checkpoint checkpoint = nn::open_checkpoint(fixture("models/videomae"));
  for (const std::string block :
       {"videomae.encoder.layer.0.attention.attention.", "videomae.encoder.layer.1.attention.attention."}) {
    checkpoint.tensors[block + "query.bias"] = checkpoint.tensors.extract(block + "q_bias").mapped();
    checkpoint.tensors[block + "value.bias"] = checkpoint.tensors.extract(block + "v_bias").mapped();
    checkpoint.tensors[block + "key.bias"] = at::ones({16});  // It cancels in the softmax.
  }
  EXPECT_LT(relative_error(features_of(Model(checkpoint, {}, 0)), reference_features("videomae")), 1e-5);
}

TEST(Backbones, RandomOnesHaveThePublishedSizesAndFollowTheSeed) {
  const auto random = [](const std::string& settings, std::uint64_t seed) {
    return Model(std::nullopt, parse_toml(settings, "job.toml", {}), seed);
  };
  // torchvision's 31,505,325 less its classifier, plus the batch norms' running statistics.
  EXPECT_EQ(random("architecture = 'r2plus1d_18'", 0).describe()["parameters"].get<int>(),
            31'505'325 - 513 * 400 + 25'350);
  // transformers' 22,056,576 less the mask token.
  EXPECT_EQ(random("architecture = 'dinov2_small'", 0).describe()["parameters"].get<int>(), 22'056'576 - 384);
  const std::string small =
      "architecture = 'videomae'\nconfig = {hidden_size = 64, num_hidden_layers = 1, patch_size = 8}";
  EXPECT_TRUE(features_of(random(small, 1)).equal(features_of(random(small + "\nseed = 1", 5))));
  EXPECT_FALSE(features_of(random(small, 1)).equal(features_of(random(small, 2))));
}

TEST(Loading, NamesEveryMissingOrMisshapenWeight) {
  for (const std::string name : {"r2plus1d", "videomae", "dinov2"}) {
    const nn::Checkpoint whole = nn::open_checkpoint(fixture("models/" + name));
    const Json ignored = reference_model(name).describe()["ignored"];
    for (const auto& [key, tensor] : whole.tensors) {
      if (std::count(ignored.begin(), ignored.end(), key) > 0) continue;
      nn::Checkpoint changed = whole;
      changed.tensors[key] = at::cat({tensor, tensor});
      EXPECT_TRUE(mentions(load_error(changed), {"'" + key + "' has shape"}));
      changed.tensors.erase(key);
      EXPECT_TRUE(mentions(load_error(changed), {"'" + key + "' is missing"}));
    }
  }
}

TEST(Loading, RefusesOtherNetworksAndBrokenValues) {
  const nn::Checkpoint dino = nn::open_checkpoint(fixture("models/dinov2"));
  nn::Checkpoint changed = dino;
  changed.tensors["embeddings.register_tokens"] = at::zeros({1, 4, 16});
  EXPECT_TRUE(mentions(load_error(changed), {"'embeddings.register_tokens' has no place"}));
  changed.config["image_size"] = {35, 35};
  EXPECT_LT(relative_error(
                features_of(Model(changed, parse_toml("ignore = 'embeddings.register'", "job.toml", {}), 0)),
                reference_features("dinov2")),
            1e-5);
  changed = dino;
  changed.tensors["layernorm.bias"] = at::full({16}, NAN);
  EXPECT_TRUE(mentions(load_error(changed), {"'layernorm.bias' holds NaN"}));
  changed = dino;
  changed.config["hidden_act"] = "relu";
  EXPECT_TRUE(mentions(load_error(changed), {"config.json: hidden_act", "'relu'"}));
  changed.config = Json::object();
  EXPECT_TRUE(mentions(load_error(changed), {"num_attention_heads"}));
  changed.tensors = {{"conv1.weight", at::zeros({1})}};
  EXPECT_TRUE(mentions(load_error(changed), {"'conv1.weight'", "known architecture"}));
}

// torch.save keeps strides, such as those of a network that was trained channels-last.
TEST(Loading, TakesWeightsOfAnyStrides) {
  for (const std::string name : {"r2plus1d", "videomae", "dinov2"}) {
    nn::Checkpoint checkpoint = nn::open_checkpoint(fixture("models/" + name));
    for (auto& [key, tensor] : checkpoint.tensors) {
      const at::Tensor pairs = at::stack({tensor.transpose(0, -1), tensor.transpose(0, -1) + 1}, -1);
      tensor = pairs.select(-1, 0).transpose(0, -1);
    }
    EXPECT_LT(relative_error(features_of(Model(checkpoint, {}, 0)), reference_features(name)), 1e-5) << name;
  }
}

TEST(Loading, NeedsAPrefixToChooseBetweenNetworks) {
  nn::Checkpoint both = nn::open_checkpoint(fixture("models/r2plus1d"));
  for (const auto& [key, tensor] : std::exchange(both.tensors, {})) {
    both.tensors["student." + key] = tensor;
    both.tensors["teacher." + key] = tensor * 2;
  }
  EXPECT_TRUE(mentions(load_error(both), {"prefix", "student.", "teacher."}));
  EXPECT_LT(relative_error(features_of(Model(both, parse_toml("prefix = 'student'", "job.toml", {}), 0)),
                           reference_features("r2plus1d")),
            1e-5);
}

TEST(Safetensors, ReadsUnalignedDataAndRefusesBadFiles) {
  const Scratch here;
  const auto file = [&](const std::string& entry, std::string_view data) {
    const std::string header = R"({"w":)" + entry + "}";
    return here.write("w.safetensors",
                      fmt::format("{}{}{}", bytes_of(std::array{header.size()}), header, data));
  };
  const auto message = [](const fs::path& path) {
    return message_of<InputError>([&] { nn::read_safetensors(path); });
  };
  const std::string pair = R"({"dtype":"F32","shape":[2],"data_offsets":[0,8]} )";
  EXPECT_TRUE(nn::read_safetensors(file(pair, bytes_of(std::array{1.5F, -2.0F})))
                  .at("w")
                  .equal(at::tensor({1.5F, -2.0F})));
  EXPECT_TRUE(mentions(message(file(pair, "1234")), {"w.safetensors: 'w'", "truncated"}));
  EXPECT_TRUE(mentions(message(file(R"({"dtype":"F32","shape":[-1,-2],"data_offsets":[0,8]})", "12345678")),
                       {"do not fit"}));
  EXPECT_TRUE(mentions(message(file(R"({"dtype":"F32"})", "")), {"malformed header"}));
  EXPECT_TRUE(
      mentions(message(here.write("a.pth", "PK\3\4 and so on")), {"not a safetensors file", "torch.save"}));
  EXPECT_TRUE(mentions(message(here.write("empty", "")), {"not a safetensors file"}));
}

}  // namespace
}  // namespace reelmark::test
