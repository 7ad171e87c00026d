#include <ATen/ATen.h>
#include <torch/library.h>

#include "helpers/tensors.hpp"
#include "simulator/on_simulator.hpp"

namespace reelmark::test {
namespace {

using OperatorCounts = std::map<std::string, std::size_t>;

TEST_F(Simulator, GradientsEqualTheCpus) {
  const at::Tensor input = at::rand({2, 3, 8, 8});
  const at::Tensor weight = at::rand({4, 3, 3, 3});
  at::globalContext().setAllowTF32CuDNN(false);
  const auto gradient = [&](c10::Device device) {
    const at::Tensor own = weight.to(device, at::kFloat, false, /*copy=*/true).requires_grad_();
    const at::Tensor map =
        at::batch_norm(at::conv2d(input.to(device), own), {}, {}, {}, {}, true, 0.1, 1e-5, true);
    at::scaled_dot_product_attention(map, map, map).relu().sum().backward();
    return own.grad();
  };
  EXPECT_LT(relative_error(gradient(gpu), gradient(c10::kCPU)), 1e-3);
}

TEST_F(Simulator, TheProgramsOwnOperatorsRunTheirCpuKernels) {
  torch::Library library(torch::Library::FRAGMENT, "reelmark", std::nullopt, __FILE__, __LINE__);
  library.def("add_and_double_(Tensor(a!) sum, Tensor term) -> Tensor");
  library.def("without_a_kernel(Tensor input) -> Tensor");
  library.impl("add_and_double_",
               torch::dispatch(c10::kCPU, [](const at::Tensor& sum, const at::Tensor& term) {
                 return sum.add_(term) * 2;
               }));
  const auto call = [](const char* name, torch::jit::Stack values) {
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(values);
    return values[0].toTensor();
  };
  const at::Tensor sum = on_gpu.clone();
  const at::Tensor doubled = call("reelmark::add_and_double_", {sum, on_gpu});
  EXPECT_TRUE(doubled.is_cuda() && doubled.cpu().equal(4 * on_cpu) && sum.cpu().equal(2 * on_cpu));
  EXPECT_EQ(simulator::counters().operators["reelmark::add_and_double_"], 1);
  EXPECT_TRUE(refuses([&] { call("reelmark::without_a_kernel", {on_gpu}); }, "has no CPU kernel"));

  simulator::settings().spoiled = {"reelmark::add_and_double_"};
  EXPECT_GT(relative_error(call("reelmark::add_and_double_", {sum, on_gpu}), 6 * on_cpu), 0.1);
  EXPECT_GT(relative_error(sum, 3 * on_cpu), 0.1);
  EXPECT_TRUE(on_gpu.add(1).cpu().equal(on_cpu + 1));
}

TEST_F(Simulator, FusedConvolutionsAreOneOperatorEach) {
  const at::Tensor input = at::randn({2, 3, 4, 6, 6});
  const at::Tensor weight = at::randn({5, 3, 1, 3, 3});
  const at::Tensor bias = at::randn({5});
  const at::Tensor plain = at::conv3d(input, weight, bias, {1, 2, 2}, {0, 1, 1});
  const at::Tensor residual = at::randn_like(plain);
  const auto half = [&](const at::Tensor& values) { return values.to(gpu, at::kHalf); };
  const at::Tensor rectified =
      at::cudnn_convolution_relu(half(input), half(weight), half(bias), {1, 2, 2}, {0, 1, 1}, {1, 1, 1}, 1);
  const at::Tensor added = at::cudnn_convolution_add_relu(half(input), half(weight), half(residual), 2,
                                                          half(bias), {1, 2, 2}, {0, 1, 1}, {1, 1, 1}, 1);
  EXPECT_EQ(simulator::counters().operators, (OperatorCounts{{"aten::copy_", 7},
                                                             {"aten::cudnn_convolution_relu", 1},
                                                             {"aten::cudnn_convolution_add_relu", 1}}));
  EXPECT_EQ(added.scalar_type(), at::kHalf);
  EXPECT_LT(relative_error(rectified, plain.relu()), 2e-3);
  EXPECT_LT(relative_error(added, (plain + 2 * residual).relu()), 2e-3);
}

TEST_F(Simulator, EachAttentionKernelTakesItsOwnTypes) {
  const at::Tensor query = at::randn({2, 3, 5, 8});
  const at::Tensor key = at::randn({2, 3, 7, 8});
  const at::Tensor expected = at::matmul(at::softmax(0.3 * at::matmul(query, key.mT()), -1), key);
  using Kernel = std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>;
  const Kernel flash = [](const at::Tensor& q, const at::Tensor& k) {
    return std::get<0>(at::_scaled_dot_product_flash_attention(q, k, k, 0, false, false, 0.3));
  };
  const Kernel cudnn = [](const at::Tensor& q, const at::Tensor& k) {
    return std::get<0>(at::_scaled_dot_product_cudnn_attention(q, k, k, {}, false, 0, false, false, 0.3));
  };
  const Kernel efficient = [](const at::Tensor& q, const at::Tensor& k) {
    return std::get<0>(at::_scaled_dot_product_efficient_attention(q, k, k, {}, false, 0, false, 0.3));
  };
  const at::Tensor half_query = query.to(gpu, at::kHalf);
  const at::Tensor half_key = key.to(gpu, at::kHalf);
  for (const Kernel& kernel : {flash, cudnn, efficient}) {
    EXPECT_LT(relative_error(kernel(half_query, half_key), expected), 5e-3);
    EXPECT_THROW(kernel(half_query.slice(3, 0, 6), half_key.slice(3, 0, 6)), c10::Error);
  }
  EXPECT_LT(relative_error(efficient(query.to(gpu), key.to(gpu)), expected), 1e-5);
  for (const Kernel& kernel : {flash, cudnn}) EXPECT_THROW(kernel(query.to(gpu), key.to(gpu)), c10::Error);
}

TEST_F(Simulator, AProductsGeluIsTheTanhForm) {
  const at::Tensor product = at::addmm(on_cpu[0], on_cpu, on_cpu);
  const at::Tensor fused = at::_addmm_activation(on_gpu[0], on_gpu, on_gpu, 1, 1, /*use_gelu=*/true);
  EXPECT_LT(relative_error(fused, at::gelu(product, "tanh")), 1e-6);
  EXPECT_GT(relative_error(fused, at::gelu(product)), 1e-5);
}

TEST_F(Simulator, SoftmaxTurnsFp16IntoFp32) {
  const at::Tensor logits = on_gpu.to(at::kHalf).requires_grad_();
  const at::Tensor shares = logits.softmax(1, at::kFloat);
  EXPECT_LT(relative_error(shares, on_cpu.softmax(1)), 5e-3);
  logits.log_softmax(1, at::kFloat).sum().backward();
  EXPECT_LT(relative_error(logits.grad(), 1 - 8 * on_cpu.softmax(1)), 5e-3);
}

TEST_F(Simulator, Tf32KeepsTenBitsWhileItIsAllowed) {
  const at::Tensor values = at::tensor({1 + 0x1p-10F, 1 + 0x1p-12F, -1 - 0x3p-12F}).view({3, 1});
  const at::Tensor rounded = at::tensor({1 + 0x1p-10F, 1.0F, -1 - 0x1p-10F}).view({3, 1});
  const at::Tensor one = at::ones({1, 1}, gpu);
  for (const bool products : {true, false}) {
    at::globalContext().setAllowTF32CuBLAS(products);
    at::globalContext().setAllowTF32CuDNN(!products);
    EXPECT_TRUE(values.to(gpu).mm(one).cpu().equal(products ? rounded : values));
    EXPECT_TRUE(at::conv1d(values.to(gpu).unsqueeze(2), one.unsqueeze(2))
                    .squeeze(2)
                    .cpu()
                    .equal(products ? values : rounded));
  }
  EXPECT_EQ(simulator::counters().tf32_operators, 2);
}

}  // namespace
}  // namespace reelmark::test
