#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/jit/api/module.h>

#include "gpu/gpu.hpp"
#include "models/layout_fixtures.hpp"

namespace reelmark::test {
namespace {

// As two workers do at their first batches: whatever one makes for a new shape, the other may read at once.
TEST_F(Gpu, StreamsCanShareWhatABackboneMakesAtItsFirstBatch) {
  const c10::Device gpu(c10::kCUDA, 0);
  const c10::impl::VirtualGuardImpl cuda(gpu.type());
  at::globalContext().setAllowTF32CuDNN(false);
  for (const std::string& name : layout_networks) {
    const std::unique_ptr<Backbone> backbone = layout_model(name).load(at::device(gpu).dtype(at::kFloat));
    const at::Tensor clips = layout_clips(name).to(gpu);
    const c10::InferenceMode inference;
    std::vector<std::pair<c10::Stream, at::Tensor>> features;
    for (int worker = 0; worker < 2; ++worker) {
      const c10::StreamGuard on_stream(cuda.getStreamFromGlobalPool(gpu));
      features.emplace_back(on_stream.current_stream(), backbone->forward(clips).pooled);
    }
    for (const auto& [stream, pooled] : features) {
      const c10::StreamGuard on_stream(stream);
      EXPECT_LT(relative_error(pooled, layout_expected(name).at("features")), 1e-3) << name;
    }
  }
}

// Tracing writes the device of each tensor that the model makes into the program.
TEST_F(Gpu, ATorchScriptModelThatNamesTheCpuRuns) {
  const Scratch here;
  torch::jit::Module module("Traced");
  module.define(R"(def forward(self, clips):
    return clips.mean([2, 3, 4]) + torch.arange(3, dtype=6, device=torch.device("cpu"))
)");
  module.save((here / "traced.pt").string());
  const Model model = model_of(open_checkpoint(here / "traced.pt"), "architecture = 'torchscript'");
  const c10::Device gpu(c10::kCUDA, 0);
  const at::Tensor clips = layout_clips("other");
  const c10::InferenceMode inference;
  const at::Tensor features = model.load(at::device(gpu).dtype(at::kFloat))->forward(clips.to(gpu)).pooled;
  EXPECT_LT(relative_error(features, clips.mean({1, 2, 3}) + at::arange(3)), 1e-5);
}

}  // namespace
}  // namespace reelmark::test
