#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// The hot loops of the CPU. Each is compiled for several instruction sets, and the choice is made at
// run time, since a cluster's nodes differ. They allocate nothing and use one thread.
namespace reelmark::kernels {

using Index = std::ptrdiff_t;

// The inputs of a convolution that is padded by half its kernel, whose sides are odd. Pictures are
// [planes, rows, columns, channels]. A window is [kernel rows, kernel columns x channels], and a zero follows
// each of its rows if their length is odd.
struct Windows {
  Index rows;
  Index columns;
  Index channels;
  Index kernel_rows;
  Index kernel_columns;
  Index row_stride;
  Index column_stride;
};

// in Wᵀ + bias + residual, and then GELU or ReLU if asked. The matrices are row-major, with no gaps.
struct Dense {
  const float* in;
  const float* weights;   // From pack_dense_weights().
  const float* residual;  // May be null.
  float* out;
  Index rows;
  Index inputs;
  Index outputs;
  bool gelu;
  bool relu;
  float* scratch;          // Of dense_scratch() floats.
  Index in_column_stride;  // If not 0, `in` is column-major instead. Only in fp32.
  const Windows* windows;  // If set, `in` is pictures instead, and a row is an output pixel's window.
};

// softmax(Q Kᵀ / √width) V, for one head.
struct Attention {
  const float* queries;
  const float* keys;
  const float* values;
  Index input_stride;  // From one token to the next, in all three.
  float* out;
  Index out_stride;
  Index query_count;
  Index key_count;
  Index width;
  float* scratch;  // Of attention_scratch() floats.
};

// A convolution with a stride and a padding of 1, whose kernel is 3 x 3 or 3 x 1.
// Pictures are [planes, rows, columns, channels], and channels are multiples of winograd_channel_step.
struct Winograd {
  const float* in;
  const float* weights;  // From pack_winograd_weights().
  const float* bias;
  const float* residual;  // Added before the ReLU. May be null.
  float* out;
  Index planes;
  Index rows;
  Index columns;
  Index inputs;
  Index outputs;
  bool square;  // Whether the kernel is 3 x 3.
  bool relu;
  float* scratch;  // Of winograd_scratch() floats.
};

constexpr Index winograd_channel_step = 16;

// For each position of a resized axis: `width` fixed-point weights, on the inputs from `first` on.
struct Taps {
  const int* first;
  const std::int32_t* weights;
  Index width;
  Index count;
};

constexpr int tap_fraction_bits = 22;  // Pillow's: a byte times a weight, with overshoot, fits 32 bits.

// A strip is 8 frames of a video: [width + 1, 8], where the width is even and the last row has their lengths.
constexpr Index strip_frames = 8;

// 1 - a b / (|a| |b| + epsilon), for each frame of each query strip and each of each support strip.
// A cost's place in `out` is the sum of its strips' offsets, and its frames' numbers times their strides.
struct StripCosts {
  const float* const* queries;
  const Index* query_offsets;
  Index query_count;
  Index query_frame_stride;
  const float* const* supports;  // With one more at the end, which is only fetched ahead.
  const Index* support_offsets;
  Index support_count;
  Index support_frame_stride;
  Index width;
  float epsilon;
  float* out;
  float* scratch;  // Of strip_costs_scratch() floats.
};

// OTAM's distance in one direction, from costs [rows, columns, pairs].
struct Alignment {
  const float* costs;
  Index rows;
  Index row_stride;
  Index columns;
  Index column_stride;
  Index pairs;
  float lambda;
  float* out;
  float* scratch;  // Of 16 floats for each row.
};

// Dense layers and attention. They take, sum and return fp32, whatever type they multiply in.
struct Layers {
  // `weights` is [outputs, inputs], and `packed` takes dense_weight_count() floats.
  Index (*dense_weight_count)(const Dense& shape);
  void (*pack_dense_weights)(const Dense& shape, const float* weights, const float* bias, float* packed);
  Index (*dense_scratch)(const Dense&);
  void (*dense)(const Dense&);

  Index (*attention_scratch)(const Attention&);
  void (*attend)(const Attention&);
};

struct Table {
  const char* name;
  bool wide;  // False without wide vectors and fused multiply-adds. ATen's layers are then faster.

  Index panel_width;  // Dense layers are fastest when their outputs are a multiple of it.

  Layers fp32;
  // For fp32.dense(), from [inputs, columns], with no bias. Outputs past `columns` get zero weights.
  void (*pack_dense_matrix)(const Dense& shape, const float* matrix, Index stride, Index columns,
                            float* packed);

  // `kernel` is [outputs, inputs, 3, 3 or 1], and `packed` takes 36 or 6 floats for each pair of channels.
  void (*pack_winograd_weights)(const Winograd& shape, const float* kernel, float* packed);
  Index (*winograd_scratch)(const Winograd&);
  void (*convolve)(const Winograd&);

  // Also computes the norms of the mean's frames, and ignores the inputs' norms. With `rectify`, a ReLU
  // follows the mean.
  void (*average_strips)(const float* const* strips, Index count, Index width, bool rectify, float* mean);
  Index (*strip_costs_scratch)(Index width);
  void (*strip_costs)(const StripCosts&);
  void (*align)(const Alignment&);

  // The remaining kernels give the same bits with every instruction set.
  void (*sum_rows)(const float* const* rows, Index count, Index width, float* sum);
  void (*dot_rows)(const float* row, const float* const* others, Index count, Index width, float* dots);

  // RGB to RGB. Reads one byte past the last pixel, and writes one value past the last.
  void (*resize_across)(const Taps&, const std::uint8_t* row, bool clip_to_bytes, std::int16_t* out);
  void (*resize_down)(const std::int16_t* const* rows, const std::int32_t* weights, Index count, Index length,
                      std::uint8_t* out);
};

// The tables that this CPU can run, slowest first. All that follows obeys REELMARK_MAX_ISA.
std::vector<const Table*> supported();
const Table& best();

// The layers that round their operands to bf16. Null unless this CPU has instructions for that.
const Layers* bf16();
// Whether this CPU has matrix units, which LibTorch uses for bf16 and these kernels do not.
bool has_amx();

}  // namespace reelmark::kernels
