#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "gpu/gpu.hpp"
#include "models/backbone_fixtures.hpp"
#include "models/positions.hpp"
#include "nn/gpu_modes.hpp"

namespace reelmark::test {
namespace {

// As two workers do at their first batches: whatever one makes for a new shape, the other may read at once.
TEST_F(Gpu, StreamsCanShareWhatABackboneMakesAtItsFirstBatch) {
  const c10::Device gpu(c10::kCUDA, 0);
  const c10::impl::VirtualGuardImpl cuda(gpu.type());
  nn::turn_tf32_off();
  for (const std::string& name : layout_networks) {
    const FrozenNetwork network = layout_model(name).load(at::device(gpu).dtype(at::kFloat));
    const at::Tensor clips = layout_clips(name).to(gpu);
    const c10::InferenceMode inference;
    std::vector<std::pair<c10::Stream, at::Tensor>> features;
    for (int worker = 0; worker < 2; ++worker) {
      const c10::StreamGuard on_stream(cuda.getStreamFromGlobalPool(gpu));
      features.emplace_back(on_stream.current_stream(), network(clips).pooled);
    }
    for (const auto& [stream, pooled] : features) {
      const c10::StreamGuard on_stream(stream);
      EXPECT_LT(relative_error(pooled, layout_expected(name).at("features")), 1e-3) << name;
    }
  }
}

TEST_F(Gpu, BackbonesRunInSixteenBitsAndHavePyTorchsGradients) {
  const c10::Device gpu(c10::kCUDA, 0);
  nn::turn_tf32_off();
  for (const std::string name : {"resnet", "r3d", "mc3", "vindlu"}) {
    SCOPED_TRACE(name);
    const Model model = layout_model(name);
    const at::Tensor clips = layout_clips(name).to(gpu);
    const nn::NamedTensors expected = layout_expected(name);
    for (const auto& [type, bound] : {std::pair{at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
      const FrozenNetwork network = model.load(at::device(gpu).dtype(type));
      const c10::InferenceMode inference;
      EXPECT_LT(relative_error(network(clips).pooled, expected.at("features")), bound) << type;
    }

    const Tunable network = model.tunable();
    const nn::NamedTensors weights = nn::moved_to(network.initial_values(), gpu);
    for (const auto& [key, weight] : weights) weight.set_requires_grad(!mentions(key, {"running_"}));
    const nn::Training training{.observe = [](const std::string&, const at::Tensor&) {}};
    const at::Tensor features = network.features({.params = weights, .training = training}, clips);
    (features.flatten() * at::arange(features.numel()).cos().to(gpu)).sum().backward();
    for (const auto& [key, weight] : weights) {
      if (!weight.requires_grad()) continue;
      EXPECT_LT(relative_error(weight.grad().view_as(expected.at(key)), expected.at(key)), 1e-3) << key;
    }
  }
}

// In a whole network the self-checks' own waits would hide this race.
TEST_F(Gpu, APositionTableIsFinishedBeforeAnotherStreamReadsIt) {
  const c10::Device gpu(c10::kCUDA, 0);
  const c10::impl::VirtualGuardImpl cuda(gpu.type());
  const TableCache tables;
  const auto make = [&](TokenGrid grid) { return at::ones({grid.count()}, gpu) * 2; };
  {
    const c10::StreamGuard first(cuda.getStreamFromGlobalPool(gpu));
    tables.get({.time = 3}, gpu, make);
  }
  const c10::StreamGuard second(cuda.getStreamFromGlobalPool(gpu));
  EXPECT_EQ(tables.get({.time = 3}, gpu, make).sum().item<double>(), 6);
}

// Tracing has written the CPU into this program, as the device of each tensor that it makes.
TEST_F(Gpu, ATracedModelRunsInEachPrecision) {
  const Model model =
      model_of(nn::open_checkpoint(fixture("classifiers/traced.pt")), "architecture = 'torchscript'");
  const c10::Device gpu(c10::kCUDA, 0);
  nn::turn_tf32_off();
  const c10::InferenceMode inference;
  for (const auto& [type, least, most] :
       {std::tuple{at::kFloat, 0.0, 1e-5}, {at::kHalf, 2e-5, 0.005}, {at::kBFloat16, 2e-4, 0.03}}) {
    const at::Tensor frames = model.load(at::device(gpu).dtype(type))(reference_clips().to(gpu)).frames;
    const double error = relative_error(frames, by_pytorch("traced/frames"));
    EXPECT_TRUE(error >= least && error < most) << error << " in " << type;
  }
}

TEST_F(Gpu, Vjepa2GivesTransformersLogits) {
  nn::turn_tf32_off();
  for (const auto& [type, bound] : {std::pair{at::kFloat, 1e-4}, {at::kHalf, 0.01}, {at::kBFloat16, 0.05}}) {
    const at::Tensor logits = logits_of(model_of(small_vjepa()), by_pytorch("vjepa2/clips"),
                                        at::device(c10::Device(c10::kCUDA, 0)).dtype(type));
    EXPECT_LT(relative_error(logits, by_pytorch("vjepa2/logits")), bound) << type;
  }
}

TEST_F(Gpu, EachFamilyGivesItsOwnCodesFeaturesFrozenOrInTraining) {
  const c10::Device gpu(c10::kCUDA, 0);
  nn::turn_tf32_off();
  for (BackboneCase family : backbone_cases) {
    // At this size an image model's table is resized on the GPU.
    const std::array own_size = std::exchange(family.size, {1, 12, 20});
    if (!family.expected("pooled").defined()) family.size = own_size;
    const Model model = family.model();
    const Tunable tunable = model.tunable();
    const nn::NamedTensors weights = nn::moved_to(tunable.initial_values(), gpu);
    const at::Tensor clips = family.clips().to(gpu);
    for (const auto& [type, bound] :
         {std::pair{at::kFloat, 1e-4}, {at::kHalf, 0.01}, {at::kBFloat16, 0.08}}) {
      for (const at::Tensor& features : {model.load(at::device(gpu).dtype(type))(clips).pooled,
                                         tunable.features({.params = weights, .type = type}, clips)})
        EXPECT_LT(relative_error(features, family.expected("pooled")), bound) << family.name << " " << type;
    }
  }
}

}  // namespace
}  // namespace reelmark::test
