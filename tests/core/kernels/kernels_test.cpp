// Every instruction set that this CPU has, against ATen in double precision.
#include "core/kernels/kernels.hpp"

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include "helpers/tensors.hpp"
#include "nn/ops/ops.hpp"

namespace reelmark::test {
namespace {

using kernels::Index;

float* floats(const at::Tensor& tensor) { return tensor.data_ptr<float>(); }

// NaN reveals any value that is read before it is written.
at::Tensor unwritten(at::IntArrayRef shape) { return at::full(shape, NAN, at::kFloat); }

// `task` gives the rows, the epilogue and any windows.
at::Tensor dense(const kernels::Layers& layers, kernels::Dense task, const at::Tensor& in,
                 const at::Tensor& weight, const at::Tensor& bias) {
  const at::Tensor out = unwritten({task.rows, weight.size(0)});
  task.in = floats(in);
  task.out = floats(out);
  task.inputs = weight.size(1);
  task.outputs = weight.size(0);
  const at::Tensor packed = unwritten(layers.dense_weight_count(task));
  const at::Tensor scratch = unwritten(layers.dense_scratch(task));
  layers.pack_dense_weights(task, floats(weight), floats(bias), floats(packed));
  task.weights = floats(packed);
  task.scratch = floats(scratch);
  layers.dense(task);
  return out;
}

// `qkv` is [tokens, 3, width].
at::Tensor attended(const kernels::Layers& layers, const at::Tensor& qkv) {
  const Index tokens = qkv.size(0);
  const Index width = qkv.size(2);
  const at::Tensor out = unwritten({tokens, width});
  kernels::Attention task{.queries = floats(qkv),
                          .keys = floats(qkv) + width,
                          .values = floats(qkv) + 2 * width,
                          .input_stride = 3 * width,
                          .out = floats(out),
                          .out_stride = width,
                          .query_count = tokens,
                          .key_count = tokens,
                          .width = width};
  const at::Tensor scratch = unwritten(layers.attention_scratch(task));
  task.scratch = floats(scratch);
  layers.attend(task);
  return out;
}

at::Tensor attended_by_aten(const at::Tensor& qkv) {
  const std::vector<at::Tensor> parts = exact(qkv).unbind(1);
  return (parts[0].mm(parts[1].t()) / std::sqrt(qkv.size(2))).softmax(-1).mm(parts[2]);
}

// The layers must round their operands to `type` as ATen does, and lose no more than fp32 after that.
void expect_dense_layers(const kernels::Layers& layers, at::ScalarType type, double gelu_bound) {
  for (const auto& [rows, inputs, outputs] : {std::array<Index, 3>{1, 1, 9},
                                              {5, 7, 64},
                                              {13, 384, 70},
                                              {301, 900, 131},
                                              {151, 1024, 70},
                                              {20, 1553, 48}}) {
    const at::Tensor in = at::randn({rows, inputs});
    const at::Tensor weight = at::randn({outputs, inputs}) / std::sqrt(inputs);
    const at::Tensor bias = at::randn({outputs});
    const at::Tensor residual = at::randn({rows, outputs});
    const at::Tensor plain = at::linear(exact(in.to(type)), exact(weight.to(type)), exact(bias));
    EXPECT_LT(relative_error(dense(layers, {.rows = rows}, in, weight, bias), plain), 2e-6) << rows;
    const at::Tensor activated =
        dense(layers, {.residual = floats(residual), .rows = rows, .gelu = true}, in, weight, bias);
    EXPECT_LT(relative_error(activated, at::gelu(plain + residual)), gelu_bound) << rows;
  }
}

void expect_direct_convolutions(const kernels::Layers& layers, at::ScalarType type) {
  // Rows, columns and channels, the kernel's sides, and the strides. The last windows span several blocks.
  for (const kernels::Windows& windows : {kernels::Windows{1, 1, 3, 7, 7, 2, 2},
                                          {21, 18, 3, 7, 7, 2, 2},
                                          {9, 10, 48, 3, 1, 2, 1},
                                          {7, 8, 16, 1, 1, 2, 2},
                                          {5, 4, 112, 3, 3, 1, 1},
                                          {6, 5, 101, 3, 3, 2, 2}}) {
    const at::Tensor in = at::randn({3, windows.rows, windows.columns, windows.channels});
    const at::Tensor weight = at::randn({80, windows.kernel_rows, windows.kernel_columns, windows.channels});
    const at::Tensor bias = at::randn({80});
    const auto planar = [&](const at::Tensor& x) { return exact(x.to(type)).permute({0, 3, 1, 2}); };
    const at::Tensor plain =
        at::conv2d(planar(in), planar(weight), exact(bias), {windows.row_stride, windows.column_stride},
                   {windows.kernel_rows / 2, windows.kernel_columns / 2})
            .permute({0, 2, 3, 1})
            .flatten(0, 2);
    const at::Tensor residual = at::randn(plain.sizes());
    const at::Tensor runs = weight.flatten(2);
    const at::Tensor out = dense(
        layers, {.residual = floats(residual), .rows = plain.size(0), .relu = true, .windows = &windows}, in,
        at::constant_pad_nd(runs, {0, runs.size(2) % 2}).flatten(1), bias);
    EXPECT_LT(relative_error(out, (plain + residual).relu()), 2e-6) << windows.rows;
  }
}

class Kernels : public ::testing::TestWithParam<const kernels::Table*> {
 protected:
  Kernels() { at::manual_seed(0); }

  const kernels::Table& kernel = *GetParam();
};

class Bf16Kernels : public ::testing::Test {
 protected:
  void SetUp() override {
    if (kernels::bf16() == nullptr) GTEST_SKIP() << "needs AVX512-BF16";
    at::manual_seed(0);
  }
};

TEST_P(Kernels, DenseLayersOfAnyShape) { expect_dense_layers(kernel.fp32, at::kFloat, 2e-6); }
TEST_F(Bf16Kernels, DenseLayersOfAnyShape) { expect_dense_layers(*kernels::bf16(), at::kBFloat16, 2e-5); }

TEST_P(Kernels, DirectConvolutionsOfAnyShape) { expect_direct_convolutions(kernel.fp32, at::kFloat); }
TEST_F(Bf16Kernels, DirectConvolutionsOfAnyShape) {
  expect_direct_convolutions(*kernels::bf16(), at::kBFloat16);
}

TEST_P(Kernels, ProductsOfAColumnMajorMatrixAndOneWithGaps) {
  for (const auto& [rows, depth, columns] : {std::array<Index, 3>{1, 1, 1}, {7, 5, 64}, {151, 769, 174}}) {
    const at::Tensor a = at::randn({depth, rows + 2}).narrow(1, 0, rows).t();
    const at::Tensor b = at::randn({depth, columns + 3}).narrow(1, 0, columns);
    const at::Tensor out = unwritten({rows, columns + 1});
    kernels::Dense task{.in = floats(a),
                        .out = floats(out),
                        .rows = rows,
                        .inputs = depth,
                        .outputs = columns + 1,
                        .in_column_stride = a.stride(1)};
    const at::Tensor packed = unwritten(kernel.fp32.dense_weight_count(task));
    const at::Tensor scratch = unwritten(kernel.fp32.dense_scratch(task));
    kernel.pack_dense_matrix(task, floats(b), b.stride(0), columns, floats(packed));
    task.weights = floats(packed);
    task.scratch = floats(scratch);
    kernel.fp32.dense(task);
    EXPECT_LT(relative_error(out, at::constant_pad_nd(at::mm(exact(a), exact(b)), {0, 1})), 2e-6) << rows;
  }
}

TEST(Ops, MatmulTakesAnyLayout) {
  const at::Tensor whole = at::randn({300, 300});
  const std::array layouts = {whole, whole.t(), whole.narrow(0, 7, 1), whole.t().narrow(0, 7, 1),
                              whole.slice(0, 0, 300, 2)};
  for (const at::Tensor& a : layouts) {
    for (const at::Tensor& b : layouts)
      EXPECT_LT(relative_error(nn::ops::matmul(a, b.t()), at::mm(exact(a), exact(b).t())), 2e-6)
          << a.strides() << b.strides();
  }
}

TEST_P(Kernels, GeluIsTheExactFormAndKeepsNan) {
  const auto gelu = [&](const at::Tensor& x) {
    return dense(kernel.fp32, {.rows = x.size(0), .gelu = true}, x.unsqueeze(1), at::ones({64, 1}),
                 at::zeros({64}))
        .select(1, 0);
  };
  const at::Tensor x = at::cat({at::linspace(-12, 12, 9601), at::tensor({-1e30F, 1e30F})});
  EXPECT_TRUE(at::allclose(exact(gelu(x)), at::gelu(exact(x)), 1e-7, 3e-7));
  EXPECT_TRUE(gelu(unwritten(1)).isnan().item<bool>());
}

TEST_P(Kernels, AttentionOfAnyLengthAndSharpness) {
  for (const auto& [tokens, width, sharpness] :
       {std::array<Index, 3>{1, 4, 1}, {17, 8, 1}, {257, 64, 1}, {100, 80, 30}}) {
    const at::Tensor qkv = at::randn({tokens, 3, width});
    qkv.select(1, 0).mul_(sharpness);
    EXPECT_LT(relative_error(attended(kernel.fp32, qkv), attended_by_aten(qkv)),
              2e-6 * static_cast<double>(sharpness))
        << tokens;
  }
}

// Rounding these keys or values as they are would be off by up to 0.25.
TEST_F(Bf16Kernels, AttentionOfAnyLengthIgnoresWhatTokensShare) {
  constexpr double shared = 100;
  for (const auto& [tokens, width] : {std::array<Index, 2>{2, 4}, {17, 7}, {257, 64}, {100, 80}, {97, 33}}) {
    const at::Tensor qkv = at::randn({tokens, 3, width});
    qkv.slice(1, 1).add_(shared);
    EXPECT_LT(relative_error(attended(*kernels::bf16(), qkv) - shared, attended_by_aten(qkv) - shared), 0.01)
        << tokens;
  }
}

TEST_F(Bf16Kernels, KeepNan) {
  const at::Tensor qkv = at::randn({40, 3, 16});
  qkv[7][1][3] = NAN;
  EXPECT_TRUE(attended(*kernels::bf16(), qkv).isnan().all().item<bool>());
  for (const kernels::Dense& task : {kernels::Dense{.rows = 1, .gelu = true}, {.rows = 1, .relu = true}})
    EXPECT_TRUE(dense(*kernels::bf16(), task, unwritten({1, 1}), at::ones({1, 1}), at::zeros({1}))
                    .isnan()
                    .item<bool>());
}

TEST_P(Kernels, ConvolutionsOfAnySize) {
  for (const auto& [rows, columns, inputs, outputs] :
       {std::array<Index, 4>{1, 1, 16, 16}, {7, 5, 32, 48}, {14, 30, 64, 144}}) {
    for (const bool square : {false, true}) {
      const at::Tensor in = at::randn({3, rows, columns, inputs});
      const at::Tensor weight = at::randn({outputs, inputs, 3, square ? 3 : 1}) / std::sqrt(inputs);
      const at::Tensor bias = at::randn({outputs});
      const at::Tensor residual = at::randn({3, rows, columns, outputs});
      const at::Tensor out = unwritten(residual.sizes());
      kernels::Winograd task{.in = floats(in),
                             .bias = floats(bias),
                             .out = floats(out),
                             .planes = 3,
                             .rows = rows,
                             .columns = columns,
                             .inputs = inputs,
                             .outputs = outputs,
                             .square = square};
      const at::Tensor packed = unwritten(inputs * outputs * (square ? 36 : 6));
      const at::Tensor scratch = unwritten(kernel.winograd_scratch(task));
      kernel.pack_winograd_weights(task, floats(weight), floats(packed));
      task.weights = floats(packed);
      task.scratch = floats(scratch);
      const at::Tensor plain =
          at::conv2d(exact(in).permute({0, 3, 1, 2}), exact(weight), exact(bias), 1, {1, square ? 1 : 0})
              .permute({0, 2, 3, 1});
      kernel.convolve(task);
      EXPECT_LT(relative_error(out, plain), 5e-6) << rows << " " << square;
      task.residual = floats(residual);
      task.relu = true;
      kernel.convolve(task);
      EXPECT_LT(relative_error(out, (plain + residual).relu()), 5e-6) << rows << " " << square;
    }
  }
}

TEST_P(Kernels, SumsAndDotsHaveTheBaselinesBits) {
  for (const Index width : {3, 16, 70, 768}) {
    const at::Tensor matrix = at::randn({11, width});
    std::vector<const float*> rows;
    for (const at::Tensor& row : matrix.unbind()) rows.push_back(floats(row));
    const auto sum_and_dots = [&](const kernels::Table& table) {
      const at::Tensor out = unwritten(width + 11);
      table.sum_rows(rows.data(), 11, width, floats(out));
      table.dot_rows(floats(out), rows.data(), 11, width, floats(out) + width);
      return out;
    };
    const at::Tensor sum = exact(matrix).sum(0);
    EXPECT_LT(relative_error(sum_and_dots(kernel), at::cat({sum, exact(matrix).mv(sum)})), 1e-6) << width;
    EXPECT_TRUE(sum_and_dots(kernel).equal(sum_and_dots(*kernels::supported().front()))) << width;
  }
}

TEST_P(Kernels, ResizingRoundsAndClips) {
  constexpr Index unit = Index{1} << kernels::tap_fraction_bits;
  const at::Tensor bytes = at::randint(256, {20, 1100}, at::kByte);
  const at::Tensor shorts = bytes.to(at::kShort);
  for (const Index width : {1, 2, 4, 6, 7, 19}) {
    const at::Tensor weights = at::randint(-unit / width, 2 * unit / width, {width}, at::kInt);
    const auto weighted = [&](const at::Tensor& values) {
      return (exact(weights).matmul(exact(values)) / unit + 0.5).floor();
    };
    const int first = 5;
    for (const bool clip : {false, true}) {
      const at::Tensor pixel = at::empty({4}, at::kShort);
      kernel.resize_across(
          {.first = &first, .weights = weights.data_ptr<std::int32_t>(), .width = width, .count = 1},
          bytes.data_ptr<std::uint8_t>(), clip, pixel.data_ptr<std::int16_t>());
      const at::Tensor expected = weighted(bytes[0].narrow(0, 3 * first, 3 * width).view({width, 3}));
      EXPECT_TRUE(exact(pixel.slice(0, 0, 3)).equal(clip ? expected.clamp(0, 255) : expected)) << width;
    }
    std::vector<const std::int16_t*> rows;
    for (const at::Tensor& row : shorts.unbind()) rows.push_back(row.data_ptr<std::int16_t>());
    const at::Tensor out = at::empty({1100}, at::kByte);
    kernel.resize_down(rows.data(), weights.data_ptr<std::int32_t>(), width, 1100,
                       out.data_ptr<std::uint8_t>());
    EXPECT_TRUE(exact(out).equal(weighted(bytes.slice(0, 0, width)).clamp(0, 255))) << width;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Kernels, ::testing::ValuesIn(kernels::supported()));

}  // namespace
}  // namespace reelmark::test
