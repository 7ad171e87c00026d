#include "models/programs.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "models/architecture.hpp"
#include "nn/out_of_memory.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/gpu_fault.hpp"

namespace reelmark::models {
namespace {

std::string cause_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return trimmed(torch_error != nullptr ? torch_error->what_without_backtrace() : error.what());
}

using LoadProgram = Program (*)(const std::string&, at::Device);

// TorchScript passes on only the text of an error. A GPU that fails or is full is not the file's fault.
[[noreturn]] void blame_program(const std::exception& error, const std::string& context) {
  const std::string cause = cause_of(error);
  if (is_gpu_fault(error)) throw GpuFault(std::string(sticky_cuda_error_in(cause)));
  TORCH_CHECK_WITH(OutOfMemoryError, !nn::is_out_of_memory(cause), cause);
  fail<InputError>("{}: {}", context, cause);
}

class ProgramBackbone final : public Backbone {
 public:
  ProgramBackbone(std::string file, LoadProgram load, c10::Device device) : file_(std::move(file)) {
    try {
      program_ = load(file_, device);
    } catch (const std::exception& error) {
      blame_program(error, file_ + ": cannot be loaded");
    }
  }

  Cost cost(const View& /*view*/) const override { return {}; }

  Features forward(const nn::Context& context, const nn::Pixels& pixels, Output /*output*/) const override {
    const at::Tensor clips = pixels.normalised(at::kFloat).permute({0, 4, 1, 2, 3}).contiguous();
    const at::Tensor output = run(clips, context.type).to(at::kFloat);
    if (output.dim() < 2 || output.dim() > 3 || output.size(0) != clips.size(0) || output.numel() == 0) {
      fail<InputError>("{}: gives the shape {} for {}; expected [batch, D] or [batch, time, D]", file_,
                       output.sizes().vec(), counted(clips.size(0), "clip"));
    }
    const at::Tensor frames = output.dim() == 2 ? output.unsqueeze(1) : output;
    return {.pooled = frames.mean(1), .frames = frames};
  }

 private:
  at::Tensor run(const at::Tensor& input, at::ScalarType type) const {
    try {
      return program_(input, type);
    } catch (const std::exception& error) {
      blame_program(
          error,
          fmt::format("{}: fails on an input of shape {}, which the model's frames, crop and batch_size set",
                      file_, input.sizes().vec()));
    }
  }

  std::string file_;
  Program program_;
};

template <LoadProgram Load>
Architecture program_architecture(const std::string& name, nn::Contents contents) {
  return {
      .name = name, .contents = contents, .layouts = {{.name = name}}, .build = [](nn::WeightReader& reader) {
        return NetworkDefinition{
            .load_program = [file = reader.checkpoint()->files.at(0)](c10::Device device) {
              return std::make_shared<ProgramBackbone>(file, Load, device);
            }};
      }};
}

}  // namespace

Architecture torchscript_architecture() {
  return program_architecture<load_torchscript>("torchscript", nn::Contents::torchscript);
}

Architecture aoti_architecture() { return program_architecture<load_aoti>("aoti", nn::Contents::aoti); }

}  // namespace reelmark::models
