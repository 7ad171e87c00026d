#include "programs.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "architecture.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

std::string cause_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return trimmed(torch_error != nullptr ? torch_error->what_without_backtrace() : error.what());
}

class ProgramNetwork final : public VideoNetwork {
 public:
  using Load = Program (*)(const std::string&, at::Device);

  ProgramNetwork(const Parameters& weights, Load load)
      : file_(weights.checkpoint()->files.at(0)), load_(load) {}

  View default_view() const override { return {}; }
  int smallest_crop() const override { return 1; }
  Model::Cost cost(const View& /*view*/) const override { return {}; }

  void prepare(const at::TensorOptions& options) override {
    try {
      program_ = load_(file_, options.device());
    } catch (const std::exception& error) {
      fail<InputError>("{}: cannot be loaded: {}", file_, cause_of(error));
    }
  }

  Features forward(const at::Tensor& clips) const override {
    const at::Tensor output = run(clips.permute({0, 4, 1, 2, 3}).to(at::kFloat).contiguous()).to(at::kFloat);
    if (output.dim() < 2 || output.dim() > 3 || output.size(0) != clips.size(0) || output.numel() == 0) {
      fail<InputError>("{}: gives the shape {} for {}; expected [batch, D] or [batch, time, D]", file_,
                       output.sizes().vec(), counted(clips.size(0), "clip"));
    }
    const at::Tensor steps = output.dim() == 2 ? output.unsqueeze(1) : output;
    return {.pooled = steps.mean(1), .steps = steps};
  }

 private:
  at::Tensor run(const at::Tensor& input) const {
    try {
      return program_(input);
    } catch (const std::exception& error) {
      // TorchScript passes on only the text of an error, and the caller halves the batch for this one.
      const std::string cause = cause_of(error);
      TORCH_CHECK_WITH(OutOfMemoryError, cause.find("out of memory") == std::string::npos, cause);
      fail<InputError>(
          "{}: fails on an input of shape {}, which the model's frames, crop and batch_size set: {}", file_,
          input.sizes().vec(), cause);
    }
  }

  std::string file_;
  Load load_;
  Program program_;
};

template <ProgramNetwork::Load Loader>
Architecture program_architecture(const std::string& name, Contents contents) {
  return {.name = name,
          .contents = contents,
          .layouts = {{.name = name}},
          .build = [](Parameters& weights) -> std::unique_ptr<VideoNetwork> {
            return std::make_unique<ProgramNetwork>(weights, Loader);
          }};
}

}  // namespace

Architecture torchscript_architecture() {
  return program_architecture<load_torchscript>("torchscript", Contents::torchscript);
}

Architecture aoti_architecture() { return program_architecture<load_aoti>("aoti", Contents::aoti); }

}  // namespace reelmark
