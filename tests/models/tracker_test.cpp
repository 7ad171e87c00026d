#include "models/tracker.hpp"

#include <ATen/record_function.h>
#include <c10/core/InferenceMode.h>

#include <thread>

#include "helpers/golden.hpp"
#include "models/cotracker.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

using cotracker::Chunks;
using cotracker::Direction;
using cotracker::Network;

constexpr Size small = {.height = 64, .width = 96};
constexpr TrackerSettings quick = {.resolution = small, .iterations = 2};
const std::string visibility_head = "updateformer.vis_conf_head";

Json tracker_golden() { return read_json_object(fixture("golden/cotracker3.json")); }

at::Tensor queries() { return golden_tensor(tracker_golden()["queries"]).to(at::kFloat); }

at::Tensor video() { return ((golden_uniform("video", {5, 3, 64, 96}) + 1) * 127.5).to(at::kFloat); }

std::vector<at::Tensor> tracker_frames(const at::Tensor& planes = video()) {
  return planes.permute({0, 2, 3, 1}).contiguous().unbind();
}

nn::Checkpoint synthetic() {
  static const nn::NamedTensors tensors = [] {
    nn::NamedTensors weights = golden_weights("cotracker3_offline");
    for (const std::string part : {".weight", ".bias"}) {
      weights["updateformer.flow_head" + part].mul_(0.02);
      weights[visibility_head + part].mul_(-0.125);
    }
    const at::Tensor angles =
        at::outer(at::arange(60, at::kDouble), at::logspace(0, -4, 556, 10, at::kDouble));
    weights["time_emb"].copy_(at::cat({angles.slice(1, 0, -1).sin(), angles.slice(1, 0, -1).cos()}, 1));
    return weights;
  }();
  return {.path = "tracker.pth", .tensors = tensors};
}

Network network_of(const nn::Checkpoint& checkpoint, at::ScalarType type = at::kFloat,
                   Chunks chunks = Chunks::suiting(at::kCPU)) {
  nn::WeightReader weights(&checkpoint, "");
  Network network(weights);
  network.prepare(type, chunks);
  return network;
}

PointTracks tracked(std::optional<nn::Checkpoint> checkpoint, std::uint64_t seed = 0) {
  Tracker tracker(std::move(checkpoint), quick, seed);
  tracker.prepare(at::kCPU);
  return tracker.track(tracker_frames(), small, queries());
}

// It also records the error in the test's report.
void expect_near(const std::string& name, const at::Tensor& values, const at::Tensor& expected,
                 double bound) {
  ASSERT_EQ(values.sizes(), expected.sizes()) << name;
  const auto error = (values - expected).abs().max().item<double>();
  ::testing::Test::RecordProperty(name, fmt::format("{:.1e}", error));
  EXPECT_LT(error, bound) << name;
}

void expect_golden(const Network& network) {
  const cotracker::Pyramid pyramid = network.encode(tracker_frames());
  for (const int iterations : {1, 6}) {
    const std::string name = fmt::format("iters_{}", iterations);
    const Json expected = tracker_golden()[name];
    const at::Tensor found = network.follow(pyramid, queries(), iterations, Direction::forward);
    expect_near(name + "_tracks", found.slice(2, 0, 2), golden_tensor(expected["tracks"]), 1e-3);
    for (const auto& [field, index] : {std::pair{"visibility", 2}, {"confidence", 3}}) {
      expect_near(name + "_" + field, found.select(2, index).sigmoid(), golden_tensor(expected[field]), 1e-4);
    }
  }
}

TEST(Tracker, EncodesAsTheAuthorsDo) {
  const at::Tensor features = network_of(synthetic()).encoded(tracker_frames()[0].unsqueeze(0))[0];
  expect_near("encoder", features.slice(0, 0, 16, 5).slice(1, 0, 22, 7).slice(2, 0, 8).permute({2, 0, 1}),
              golden_tensor(tracker_golden()["encoder_frame0"]), 1e-4);
}

TEST(Tracker, IteratesAsTheAuthorsDo) { expect_golden(network_of(synthetic())); }

// In double precision a CPU takes the path that GPUs take.
TEST(Tracker, AgreesOnAtensLayersToo) {
  expect_golden(network_of(synthetic(), at::kDouble, Chunks::suiting(at::kCUDA)));
}

TEST(Tracker, AgreesInSingleAndInUnevenChunks) {
  expect_golden(network_of(synthetic(), at::kFloat, {.frames = 1, .patches = 1, .tokens = 1}));
  expect_golden(network_of(synthetic(), at::kFloat, {.frames = 2, .patches = 20, .tokens = 150}));
}

TEST(Tracker, PredictsAsTheAuthorsDo) {
  Tracker tracker(synthetic(), {}, 0);
  tracker.prepare(at::kCPU);
  const PointTracks tracks =
      tracker.track(tracker_frames(at::upsample_bilinear2d(video(), {384, 512}, true)), small, queries());
  const Json expected = tracker_golden()["predictor"];
  expect_near("tracks", tracks.positions, golden_tensor(expected["tracks"]), 1e-3);
  EXPECT_TRUE(tracks.visible.equal(golden_tensor(expected["visible"]).to(at::kBool)));
}

TEST(Tracker, SeesAPointAboveNineTenthsWhateverTheConfidence) {
  for (const auto& [chance, confidence, visible] : {std::tuple{0.899, 9.0, 6}, {0.901, -9.0, 5 * 6}}) {
    nn::Checkpoint checkpoint = synthetic();
    checkpoint.tensors[visibility_head + ".weight"] = at::zeros({2, 384});
    checkpoint.tensors[visibility_head + ".bias"] =
        at::tensor({std::log(chance / (1 - chance)) / quick.iterations, confidence});
    EXPECT_EQ(tracked(checkpoint).visible.sum().item<int>(), visible) << chance;
  }
}

TEST(Tracker, TakesVisibilityBeforeTheQueryFromTheReversedClip) {
  nn::Checkpoint checkpoint = synthetic();
  const Network network = network_of(checkpoint);
  const at::Tensor last = at::tensor({4.0F, 40.0F, 30.0F}).unsqueeze(0);
  const at::Tensor all = at::cat({last, at::constant_pad_nd(tracker_grid(6, small, small), {1, 0})});
  const auto logit = [&](const at::Tensor& planes, int frame) {
    return network.follow(network.encode(tracker_frames(planes)), all, 1, Direction::forward)[frame][0][2]
        .item<double>();
  };
  const double forward = logit(video(), 0);
  all.select(1, 0).neg_().add_(4);
  const double backward = logit(video().flip(0), 4);
  ASSERT_GT(std::abs(forward - backward), 0.01);

  // This puts the threshold between the two.
  at::Tensor& bias = checkpoint.tensors[visibility_head + ".bias"];
  bias = bias + std::log(9) - (forward + backward) / 2;
  Tracker tracker(checkpoint, {.resolution = small, .iterations = 1}, 0);
  tracker.prepare(at::kCPU);
  EXPECT_EQ(tracker.track(tracker_frames(), small, last).visible[0][0].item<bool>(), backward > forward);
}

TEST(Tracker, ResizesWithAlignedCorners) {
  // Two rows of two pixels, each followed by two bytes that are not the picture's.
  const std::array<std::uint8_t, 16> bytes = {0, 0, 7, 190, 0, 7, 99, 99, 0, 252, 7, 190, 252, 7, 99, 99};
  const at::Tensor frame =
      Tracker(std::nullopt, quick, 0)
          .resized({.pixels = bytes.data(), .size = {.height = 2, .width = 2}, .stride = 8});
  const at::Tensor ramps = at::stack(
      at::broadcast_tensors({at::arange(96) * 2, at::arange(64).unsqueeze(1) * 4, at::tensor({7L})}), 2);
  expect_near("resized", frame, ramps, 1e-3);
}

TEST(Tracker, TakesOneFrameAndNoPointsAndRefusesStrayQueries) {
  Tracker tracker(synthetic(), quick, 0);
  tracker.prepare(at::kCPU);
  const std::vector<at::Tensor> one = {tracker_frames()[0]};
  const PointTracks tracks = tracker.track(one, {.height = 1, .width = 200}, queries().slice(0, 0, 2));
  EXPECT_TRUE(tracks.positions.equal(queries().slice(0, 0, 2).slice(1, 1).unsqueeze(0)));
  EXPECT_TRUE(tracks.visible.equal(at::ones({1, 2}, at::kBool)));
  EXPECT_EQ(tracker.track(one, small, at::empty({0, 3})).positions.sizes(), at::IntArrayRef({1, 0, 2}));
  EXPECT_TRUE(
      mentions(message_of<c10::Error>([&] { tracker.track(one, small, queries()); }), {"outside the clip"}));
}

TEST(Tracker, GivesSeveralThreadsTheSameTracks) {
  Tracker tracker(synthetic(), quick, 0);
  tracker.prepare(at::kCPU);
  std::array<PointTracks, 3> results;
  {
    std::vector<std::jthread> threads;
    for (PointTracks& result : results) {
      threads.emplace_back([&] {
        const c10::InferenceMode inference;
        result = tracker.track(tracker_frames(), small, queries());
      });
    }
  }
  const at::Tensor alone = tracked(synthetic()).positions;
  for (const PointTracks& result : results) expect_near("tracks", result.positions, alone, 1e-4);
}

TEST(Tracker, RandomWeightsFollowTheSeedAndKeepTracksNear) {
  const at::Tensor positions = tracked(std::nullopt, 1).positions;
  EXPECT_TRUE(positions.equal(tracked(std::nullopt, 1).positions));
  EXPECT_FALSE(positions.equal(tracked(std::nullopt, 2).positions));
  EXPECT_LT((positions - queries().slice(1, 1)).abs().max().item<double>(), 4);
}

TEST(Tracker, FindsAPrefixAndReadsTheTimeTable) {
  const at::Tensor expected = tracked(synthetic()).positions;
  nn::Checkpoint wrapped = {.tensors = {{"optimizer.step", at::ones({1})}}};
  for (const auto& [key, tensor] : synthetic().tensors) wrapped.tensors["model." + key] = tensor;
  EXPECT_TRUE(tracked(wrapped).positions.equal(expected));
  wrapped.tensors["model.time_emb"] = at::zeros({1, 60, 1110});
  EXPECT_FALSE(tracked(wrapped).positions.allclose(expected));
}

std::string error_of(const nn::Checkpoint& checkpoint, TrackerSettings settings = {}) {
  return message_of<InputError>([&] { const Tracker tracker(checkpoint, settings, 0); });
}

TEST(Tracker, NamesEveryFaultyWeight) {
  for (const auto& [key, tensor] : synthetic().tensors) {
    nn::Checkpoint changed = synthetic();
    changed.tensors[key] = tensor.unsqueeze(0);
    EXPECT_TRUE(mentions(error_of(changed), {"tracker.pth", "'" + key + "' has shape"}));
    changed.tensors.erase(key);
    EXPECT_TRUE(mentions(error_of(changed), {"'" + key + "' is missing"}));
  }
  nn::Checkpoint changed = synthetic();
  changed.tensors["fnet.conv3.bias"] = at::full({128}, NAN);
  EXPECT_TRUE(mentions(error_of(changed), {"'fnet.conv3.bias' holds NaN"}));
  changed.tensors["fnet.conv4.bias"] = at::ones({1});
  EXPECT_TRUE(mentions(error_of(changed), {"'fnet.conv4.bias' has no place"}));
  changed.tensors["teacher.corr_mlp.fc1.weight"] = at::ones({1});
  EXPECT_TRUE(mentions(error_of(changed), {"several trackers", "teacher."}));
}

TEST(Tracker, RefusesSettingsThatItCannotRun) {
  EXPECT_TRUE(mentions(error_of(synthetic(), {.resolution = {.height = 32, .width = 64}}), {"one is 32"}));
  EXPECT_TRUE(mentions(error_of(synthetic(), {.resolution = {.height = 64, .width = 80}}), {"one is 80"}));
  EXPECT_TRUE(mentions(error_of(synthetic(), {.iterations = 0}), {"one iteration"}));
}

thread_local std::int64_t multiply_adds = 0;

// A call's inputs, kept because ATen has dropped them by the time that the call ends.
struct Inputs : at::ObserverContext {
  std::vector<c10::IValue> values;
};

std::unique_ptr<at::ObserverContext> keep_inputs(const at::RecordFunction& call) {
  auto inputs = std::make_unique<Inputs>();
  inputs->values.assign(call.inputs().begin(), call.inputs().end());
  return inputs;
}

void count_work(const at::RecordFunction& call, at::ObserverContext* inputs) {
  const std::string_view name = call.name();
  const auto input = [&](std::size_t index) {
    return static_cast<Inputs*>(inputs)->values[index].toTensor();
  };
  const auto outputs = [&] { return call.outputs()[0].toTensor().numel(); };
  if (name == "aten::convolution") multiply_adds += outputs() * input(1).numel() / input(1).size(0);
  if (name == "aten::mm" || name == "aten::bmm") multiply_adds += outputs() * input(0).size(-1);
  if (name == "aten::addmm") multiply_adds += outputs() * input(1).size(-1);
  if (name == "aten::_scaled_dot_product_flash_attention_for_cpu") {
    multiply_adds += 2 * outputs() * input(1).size(-2);
  }
}

// In double precision every layer is ATen's, which reports its calls.
TEST(Tracker, FlopsAreThoseOfTheCallsToAten) {
  const Network network = network_of(synthetic(), at::kDouble);
  const at::Tensor with_helpers = at::zeros({7 + 36, 3});
  multiply_adds = 0;
  const at::CallbackHandle observer = at::addThreadLocalCallback(
      at::RecordFunctionCallback(keep_inputs, count_work).needsInputs(true).needsOutputs(true));
  for (const Direction direction : {Direction::forward, Direction::backward}) {
    network.follow(network.encode(tracker_frames()), with_helpers, quick.iterations, direction);
  }
  at::removeCallback(observer);
  EXPECT_EQ(tracker_flops(quick, 5, 7), 2 * static_cast<double>(multiply_adds));
}

}  // namespace
}  // namespace reelmark::test
