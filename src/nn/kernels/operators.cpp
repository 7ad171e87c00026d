#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "nn/kernels.hpp"
#include "nn/kernels/bodies.hpp"

namespace reelmark::nn::gpu {
namespace {

constexpr bool built_with_cuda = REELMARK_CUDA;

// Runs a warp's lanes one after another.
struct HostWarp {
  template <class Part>
  float sum(Part part) const {
    float total = 0;
    for (std::uint32_t lane = 0; lane < warp_lanes; ++lane) total += part(lane);
    return total;
  }

  template <class Work>
  void each(Work work) const {
    for (std::uint32_t lane = 0; lane < warp_lanes; ++lane) work(lane);
  }
};

std::uint32_t narrowed(std::int64_t count) {
  TORCH_CHECK(count <= INT32_MAX, "the batch is too large for one kernel; lower the model's batch_size");
  return static_cast<std::uint32_t>(count);
}

template <class Body>
void run(const Body& body, std::int64_t indices, c10::Device device) {
  const std::uint32_t count = narrowed(indices);
  if (device.is_cpu()) {
    for (std::uint32_t index = 0; index < count; ++index) body(index, HostWarp{});
  } else if constexpr (built_with_cuda) {
    const c10::DeviceGuard on_device(device);
    if (count > 0) launch(body, count);
  }
}

// Calls work(T()) with the C++ type of `type`.
template <class Work>
void with_type(at::ScalarType type, Work work) {
  if (type == at::kFloat) return work(float());
  if (type == at::kHalf) return work(c10::Half());
  TORCH_CHECK(type == at::kBFloat16, "the kernel does not take ", type);
  work(c10::BFloat16());
}

// A misaligned address would be a fault from which a GPU does not recover.
bool holds_quads(const at::Tensor& tensor) {
  return tensor.is_contiguous() && takes_width(tensor.size(-1)) && tensor.storage_offset() % quad_size == 0;
}

template <class T>
Quad<T>* quads_of(const at::Tensor& tensor) {
  TORCH_CHECK(holds_quads(tensor), "the kernel needs whole, aligned groups of four values");
  return reinterpret_cast<Quad<T>*>(tensor.data_ptr<T>());
}

at::Tensor run_bytes_to_patches(const at::Tensor& pixels, at::ArrayRef<double> scale,
                                at::ArrayRef<double> shift, bool reverses_channels, std::int64_t tubelet,
                                std::int64_t patch, at::ScalarType type) {
  TORCH_CHECK(pixels.dim() == 5 && pixels.size(4) == 3, "expected [batch, frames, height, width, 3]");
  const at::Tensor bytes = pixels.contiguous();
  const at::Tensor out =
      at::empty({bytes.size(0), (bytes.size(1) + tubelet - 1) / tubelet, bytes.size(2) / patch,
                 bytes.size(3) / patch, tubelet * patch * patch * 3},
                bytes.options().dtype(type));
  with_type(type, [&]<class T>(T) {
    BytesToPatches<T> body{.bytes = bytes.const_data_ptr<std::uint8_t>(),
                           .out = out.data_ptr<T>(),
                           .frames = narrowed(bytes.size(1)),
                           .height = narrowed(bytes.size(2)),
                           .width = narrowed(bytes.size(3)),
                           .time = narrowed(out.size(1)),
                           .rows = narrowed(out.size(2)),
                           .columns = narrowed(out.size(3)),
                           .tubelet = narrowed(tubelet),
                           .patch = narrowed(patch),
                           .reverses_channels = reverses_channels};
    for (std::size_t channel = 0; channel < 3; ++channel) {
      body.scale[channel] = static_cast<float>(scale.at(channel));
      body.shift[channel] = static_cast<float>(shift.at(channel));
    }
    run(body, out.numel() / 3, out.device());
  });
  return out;
}

std::tuple<at::Tensor, at::Tensor> run_add_norm(const at::Tensor& stream, const at::Tensor& branch,
                                                const at::Tensor& gain, const std::optional<at::Tensor>& bias,
                                                double epsilon) {
  const std::int64_t width = stream.size(-1);
  TORCH_CHECK(stream.sizes() == branch.sizes() && gain.numel() == width && (!bias || bias->numel() == width),
              "the stream, the branch and the norm do not fit each other");
  const at::Tensor x = stream.contiguous();
  const at::Tensor y = branch.contiguous();
  const at::Tensor sum = at::empty(x.sizes(), x.options());
  const at::Tensor normed = at::empty(y.sizes(), y.options());
  with_type(y.scalar_type(), [&]<class T>(T) {
    run(AddNorm<T>{.stream = quads_of<float>(x),
                   .branch = quads_of<T>(y),
                   .gain = quads_of<float>(gain),
                   .bias = bias ? quads_of<float>(*bias) : nullptr,
                   .sum = quads_of<float>(sum),
                   .normed = quads_of<T>(normed),
                   .quads = narrowed(width / quad_size),
                   .epsilon = static_cast<float>(epsilon)},
        x.numel() / width, x.device());
  });
  return {sum, normed};
}

void run_rotary_step(const at::Tensor& qkv, const at::Tensor& table, std::int64_t gap) {
  TORCH_CHECK(qkv.dim() == 3 && table.dim() == 3 && table.size(0) == 2 && table.size(1) == qkv.size(1) &&
                  qkv.size(2) % (3 * table.size(2)) == 0,
              "the rotary table does not fit the tokens");
  TORCH_CHECK(gap > 0 && table.size(2) % (2 * gap) == 0 && takes_rotary(table.size(2), gap),
              "the rotary kernel does not take partners that are ", gap, " channels apart");
  with_type(qkv.scalar_type(), [&]<class T>(T) {
    const Quad<float>* cosines = quads_of<float>(table);
    run(RotaryStep<T>{.qkv = quads_of<T>(qkv),
                      .cosines = cosines,
                      .sines = cosines + table.stride(0) / quad_size,
                      .tokens = narrowed(qkv.size(1)),
                      .quads = narrowed(qkv.size(2) / 3 / quad_size),
                      .head_quads = narrowed(table.size(2) / quad_size),
                      .gap_quads = narrowed(gap / quad_size)},
        qkv.numel() / 3 * 2 / quad_size, qkv.device());
  });
}

template <auto Kernel>
void define_operator(torch::Library& library, const char* name, const std::string& signature) {
  library.def((name + signature).c_str());
  library.impl(name, torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(Kernel)));
  if (built_with_cuda) library.impl(name, torch::dispatch(c10::DispatchKey::CUDA, TORCH_FN(Kernel)));
}

template <class Signature>
auto find_operator(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>();
}

}  // namespace

TORCH_LIBRARY(reelmark, library) {
  define_operator<run_bytes_to_patches>(
      library, "bytes_to_patches",
      "(Tensor bytes, float[] scale, float[] shift, bool reverses_channels, "
      "int tubelet, int patch, ScalarType type) -> Tensor");
  define_operator<run_add_norm>(
      library, "add_norm",
      "(Tensor stream, Tensor branch, Tensor gain, Tensor? bias, float epsilon) -> (Tensor, Tensor)");
  define_operator<run_rotary_step>(library, "rotate_", "(Tensor(a!) qkv, Tensor table, int gap) -> ()");
}

at::Tensor bytes_to_patches(const at::Tensor& bytes, at::ArrayRef<double> scale, at::ArrayRef<double> shift,
                            bool reverses_channels, std::int64_t tubelet, std::int64_t patch,
                            at::ScalarType type) {
  static const auto handle = find_operator<decltype(run_bytes_to_patches)>("reelmark::bytes_to_patches");
  return handle.call(bytes, scale, shift, reverses_channels, tubelet, patch, type);
}

std::tuple<at::Tensor, at::Tensor> add_norm(const at::Tensor& stream, const at::Tensor& branch,
                                            const at::Tensor& gain, const std::optional<at::Tensor>& bias,
                                            double epsilon) {
  static const auto handle = find_operator<decltype(run_add_norm)>("reelmark::add_norm");
  return handle.call(stream, branch, gain, bias, epsilon);
}

void rotate_in_place(const at::Tensor& qkv, const at::Tensor& table, std::int64_t gap) {
  static const auto handle = find_operator<decltype(run_rotary_step)>("reelmark::rotate_");
  handle.call(qkv, table, gap);
}

}  // namespace reelmark::nn::gpu
