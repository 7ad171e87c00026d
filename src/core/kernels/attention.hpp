#pragma once

#include "core/kernels/product.hpp"

// Attention with a running softmax, so that the scores never leave the cache. Each lane is one query,
// which leaves the softmax with no sums across lanes, and the keys and values in their own order.
namespace reelmark::kernels::REELMARK_ISA {

constexpr Index key_block = 16 * tile_rows;

inline Index attention_scratch(const Attention& task) {
  return (2 * task.width + key_block) * panel_width + 2 * task.key_count * task.width;
}

// Up to panel_width queries.
class QueryPanel {
 public:
  QueryPanel(const Attention& task, Index first)
      : width_(task.width),
        count_(lesser(panel_width, task.query_count - first)),
        vectors_(parts_of(count_, lanes)),
        queries_(task.scratch),
        sums_(queries_ + width_ * panel_width),
        scores_(sums_ + width_ * panel_width) {
    constexpr float log2_of_e = 1.44269504F;
    const float scale = log2_of_e / __builtin_sqrtf(static_cast<float>(width_));
    __builtin_memset(queries_, 0, 2 * width_ * panel_width * sizeof(float));  // And sums_.
    for (Index query = 0; query < count_; ++query) {
      const float* row = task.queries + (first + query) * task.input_stride;
      for (Index i = 0; i < width_; ++i) queries_[i * vectors_ * lanes + query] = row[i] * scale;
    }
    for (Floats& highest : highest_) highest = splat(-__FLT_MAX__);
  }

  void see(const float* keys, const float* values, Index count) {
    multiply({.a = keys,
              .a_row_stride = width_,
              .a_depth_stride = 1,
              .b = queries_,
              .c = scores_,
              .depth = width_},
             count, vectors_);
    float rescale[panel_width];
    for (Index vector = 0; vector < vectors_; ++vector) store(weigh(vector, count), rescale + vector * lanes);
    multiply({.a = values,
              .a_row_stride = 1,
              .a_depth_stride = width_,
              .b = scores_,
              .c = sums_,
              .depth = count,
              .c_scale = rescale},
             width_, vectors_);
  }

  void write(float* out, Index stride) const {
    for (Index query = 0; query < count_; ++query, out += stride) {
      const float scale = 1 / totals_[query / lanes][query % lanes];
      for (Index i = 0; i < width_; ++i) out[i] = sums_[i * vectors_ * lanes + query] * scale;
    }
  }

 private:
  // Turns scores into weights, and returns the factor that brings earlier keys' weights to the same scale.
  Floats weigh(Index vector, Index keys) {
    float* scores = scores_ + vector * lanes;
    const Index stride = vectors_ * lanes;
    Floats highest = highest_[vector];
    for (Index key = 0; key < keys; ++key) highest = greater(highest, load(scores + key * stride));
    Floats total{};
    for (Index key = 0; key < keys; ++key) {
      const Floats weight = two_to_the(load(scores + key * stride) - highest);
      store(weight, scores + key * stride);
      total += weight;
    }
    const Floats rescale = two_to_the(highest_[vector] - highest);
    totals_[vector] = multiply_add(totals_[vector], rescale, total);
    highest_[vector] = highest;
    return rescale;
  }

  Index width_;
  Index count_;
  Index vectors_;
  float* queries_;  // [width, queries]
  float* sums_;     // [width, queries]
  float* scores_;   // [key_block, queries]
  Floats highest_[panel_vectors]{};
  Floats totals_[panel_vectors]{};
};

inline void attend(const Attention& task) {
  // Every panel reads the keys and values, so copy them together. In place they span too many pages.
  float* keys = task.scratch + (2 * task.width + key_block) * panel_width;
  float* values = keys + task.key_count * task.width;
  for (Index key = 0; key < task.key_count; ++key) {
    __builtin_memcpy(keys + key * task.width, task.keys + key * task.input_stride,
                     task.width * sizeof(float));
    __builtin_memcpy(values + key * task.width, task.values + key * task.input_stride,
                     task.width * sizeof(float));
  }
  for (Index first = 0; first < task.query_count; first += panel_width) {
    QueryPanel panel(task, first);
    for (Index key = 0; key < task.key_count; key += key_block) {
      panel.see(keys + key * task.width, values + key * task.width, lesser(key_block, task.key_count - key));
    }
    panel.write(task.out + first * task.out_stride, task.out_stride);
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
