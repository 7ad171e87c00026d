#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <cmath>
#include <cstdint>
#include <variant>

// The bodies of our CUDA kernels. Each is a function of an index that compiles for the host too, so that a
// machine without a GPU can test it. Indices have 32 bits, since a GPU divides 64-bit numbers slowly.
namespace reelmark::nn::gpu {

constexpr std::uint32_t warp_lanes = 32;
constexpr std::uint32_t quad_size = 4;

// Four neighbouring values, which a thread moves with one instruction.
template <class T>
struct alignas(quad_size * sizeof(T)) Quad {
  T values[quad_size];
};

// Normalises bytes [batch, frames, height, width, 3] and gathers them into
// [batch, time, rows, columns, tubelet, patch, patch, 3]. An index is one pixel of the output.
template <class T>
struct BytesToPatches {
  static constexpr std::uint32_t lanes = 1;

  const std::uint8_t* bytes;
  T* out;
  std::uint32_t frames, height, width;
  std::uint32_t time, rows, columns, tubelet, patch;
  bool reverses_channels;
  float scale[3];
  float shift[3];

  template <class Warp>
  C10_HOST_DEVICE void operator()(std::uint32_t index, Warp /*warp*/) const {
    std::uint32_t rest = index;
    const auto next = [&rest](std::uint32_t size) {
      const std::uint32_t place = rest % size;
      rest /= size;
      return place;
    };
    std::uint32_t x = next(patch);
    std::uint32_t y = next(patch);
    std::uint32_t frame = next(tubelet);
    x += next(columns) * patch;
    y += next(rows) * patch;
    frame += next(time) * tubelet;
    if (frame >= frames) frame = frames - 1;  // The last frame fills its tubelet.
    const std::uint8_t* pixel = bytes + 3 * (((std::size_t{rest} * frames + frame) * height + y) * width + x);
    for (int channel = 0; channel < 3; ++channel) {
      const auto value = static_cast<float>(pixel[reverses_channels ? 2 - channel : channel]);
      out[3 * std::size_t{index} + channel] = static_cast<T>(value * scale[channel] + shift[channel]);
    }
  }
};

// Adds a branch to the fp32 residual stream, and gives both the sum and its layer norm. An index is one
// token, which the lanes of a warp share. Each lane reads back only the sums that it wrote itself.
template <class T>
struct AddNorm {
  static constexpr std::uint32_t lanes = warp_lanes;

  const Quad<float>* stream;
  const Quad<T>* branch;
  const Quad<float>* gain;
  const Quad<float>* bias;  // Null for an RMS norm.
  Quad<float>* sum;
  Quad<T>* normed;
  std::uint32_t quads;  // In one token.
  float epsilon;

  template <class Warp>
  C10_HOST_DEVICE void operator()(std::uint32_t token, Warp warp) const {
    const std::size_t first = std::size_t{token} * quads;
    const auto width = static_cast<float>(quads * quad_size);
    const float total = warp.sum([&](std::uint32_t lane) {
      float part = 0;
      for (std::uint32_t i = lane; i < quads; i += lanes) {
        Quad<float> x = stream[first + i];
        const Quad<T> y = branch[first + i];
        for (std::uint32_t k = 0; k < quad_size; ++k) {
          x.values[k] += static_cast<float>(y.values[k]);
          part += x.values[k];
        }
        sum[first + i] = x;
      }
      return part;
    });
    const float mean = bias != nullptr ? total / width : 0;
    // A second pass, since the mean of squares would lose the variance of a token with a large mean.
    const float squares = warp.sum([&](std::uint32_t lane) {
      float part = 0;
      for (std::uint32_t i = lane; i < quads; i += lanes) {
        const Quad<float> x = sum[first + i];
        for (const float value : x.values) part += (value - mean) * (value - mean);
      }
      return part;
    });
    const float factor = 1 / ::sqrtf(squares / width + epsilon);
    warp.each([&](std::uint32_t lane) {
      for (std::uint32_t i = lane; i < quads; i += lanes) {
        const Quad<float> x = sum[first + i];
        const Quad<float> gains = gain[i];
        const Quad<float> biases = bias != nullptr ? bias[i] : Quad<float>{};
        Quad<T> out;
        for (std::uint32_t k = 0; k < quad_size; ++k)
          out.values[k] = static_cast<T>((x.values[k] - mean) * factor * gains.values[k] + biases.values[k]);
        normed[first + i] = out;
      }
    });
  }
};

// The rotary step, in place on the queries and keys of [batch, tokens, 3 x heads x channels]. Channel j
// becomes x[j] cosine[j] + x[partner] sine[j]. An index is four channels.
template <class T>
struct RotaryStep {
  static constexpr std::uint32_t lanes = 1;

  Quad<T>* qkv;
  const Quad<float>* cosines;  // [tokens, channels]
  const Quad<float>* sines;
  std::uint32_t tokens;
  std::uint32_t quads;  // In a token's query, over all heads.
  std::uint32_t head_quads;
  std::uint32_t gap_quads;  // From a channel to its partner, or 0 if they are neighbours.

  template <class Warp>
  C10_HOST_DEVICE void operator()(std::uint32_t index, Warp /*warp*/) const {
    const std::uint32_t row = index / (2 * quads);
    const std::uint32_t column = index % (2 * quads);
    const std::uint32_t entry = row % tokens * head_quads + column % head_quads;
    Quad<T>* place = qkv + std::size_t{row} * 3 * quads + column;
    if (gap_quads == 0) {
      const Quad<T> x = *place;
      *place = turned(x, {{x.values[1], x.values[0], x.values[3], x.values[2]}}, entry);
    } else if (column / gap_quads % 2 == 0) {
      // One index writes both partners, since each needs the other's old value.
      const Quad<T> first = *place;
      const Quad<T> second = place[gap_quads];
      *place = turned(first, second, entry);
      place[gap_quads] = turned(second, first, entry + gap_quads);
    }
  }

  C10_HOST_DEVICE Quad<T> turned(const Quad<T>& x, const Quad<T>& partners, std::uint32_t entry) const {
    const Quad<float> cosine = cosines[entry];
    const Quad<float> sine = sines[entry];
    Quad<T> out;
    for (std::uint32_t k = 0; k < quad_size; ++k) {
      out.values[k] = static_cast<T>(static_cast<float>(x.values[k]) * cosine.values[k] +
                                     static_cast<float>(partners.values[k]) * sine.values[k]);
    }
    return out;
  }
};

template <template <class> class... Bodies>
using InEveryType = std::variant<Bodies<float>..., Bodies<c10::Half>..., Bodies<c10::BFloat16>...>;
using AnyBody = InEveryType<BytesToPatches, AddNorm, RotaryStep>;

// Queues body(0) to body(count - 1) on the current stream of the current GPU. Only a CUDA build has it.
void launch(const AnyBody& body, std::uint32_t count);

}  // namespace reelmark::nn::gpu
