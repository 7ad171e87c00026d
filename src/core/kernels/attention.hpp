#pragma once

#include "core/kernels/product.hpp"
#include "core/kernels/transpose.hpp"

// Attention with a running softmax, so that the scores never leave the cache. Each lane is one query,
// which leaves the softmax with no sums across lanes, and the keys and values in their own order.
namespace reelmark::kernels::REELMARK_ISA {

constexpr Index key_block = 16 * tile_rows;

// A head's keys and values, as words. Every panel reads them, and in place they span too many pages.
// In bf16 each has its mean subtracted, or a large part that all tokens share would take up the 8 bits. The
// keys' mean cancels in the softmax, and the values' is added to the result.
class KeysAndValues {
 public:
  static Index floats(const Attention& task) {
    return 3 * padded(task.width) + task.key_count * word_count(task.width) +
           word_count(task.key_count) * padded(task.width);
  }

  KeysAndValues(const Attention& task, float* scratch)
      : width_(task.width),
        key_mean_(scratch),
        value_mean_(key_mean_ + padded(width_)),
        row_(value_mean_ + padded(width_)),
        values_(row_ + padded(width_)),
        keys_(values_ + word_count(task.key_count) * padded(width_)) {
    average(task, task.keys, key_mean_);
    average(task, task.values, value_mean_);
    for (Index key = 0; key < task.key_count; ++key) {
      for (Index i = 0; i < width_; i += lanes)
        store(centred(task.keys + key * task.input_stride, key_mean_, i), row_ + i);
      copy_as_words(row_, width_, keys_ + key * key_stride());
    }
    for (Index key = 0; key < task.key_count; key += word_values) {
      for (Index i = 0; i < width_; i += lanes) {
        Floats parts[word_values] = {};
        for (Index part = 0; part < word_values && key + part < task.key_count; ++part)
          parts[part] = centred(task.values + (key + part) * task.input_stride, value_mean_, i);
        store(words_across(parts), values_ + key / word_values * value_stride() + i);
      }
    }
  }

  Index key_stride() const { return word_count(width_); }
  Index value_stride() const { return padded(width_); }
  const float* keys(Index first) const { return keys_ + first * key_stride(); }
  const float* values(Index first) const { return values_ + first / word_values * value_stride(); }
  float value_mean(Index channel) const { return value_mean_[channel]; }

 private:
  static Index padded(Index width) { return parts_of(width, lanes) * lanes; }

  void average(const Attention& task, const float* rows, float* mean) const {
    __builtin_memset(mean, 0, padded(width_) * sizeof(float));
    if (!in_bf16) return;
    const Index step =
        parts_of(task.key_count, 32);  // Any vector near the mean will do, so a sample is enough.
    const Index samples = parts_of(task.key_count, step);
    const float share = 1 / static_cast<float>(samples);
    for (Index sample = 0; sample < samples; ++sample, rows += step * task.input_stride) {
      for (Index i = 0; i < width_; i += lanes)
        store(multiply_add(share, load_some(rows + i, width_ - i), load(mean + i)), mean + i);
    }
  }

  Floats centred(const float* row, const float* mean, Index first) const {
    return load_some(row + first, width_ - first) - load(mean + first);
  }

  Index width_;
  float* key_mean_;
  float* value_mean_;
  float* row_;
  float* values_;  // [words of keys, width]
  float* keys_;    // [keys, words of channels]
};

// Up to panel_width queries.
class QueryPanel {
 public:
  static Index floats(const Attention& task) { return (2 * task.width + key_block) * panel_width; }

  QueryPanel(const Attention& task, const KeysAndValues& head, Index first)
      : task_(task),
        head_(head),
        first_(first),
        width_(task.width),
        count_(lesser(panel_width, task.query_count - first)),
        vectors_(parts_of(count_, lanes)),
        queries_(task.scratch),
        sums_(queries_ + width_ * panel_width),
        scores_(sums_ + width_ * panel_width) {
    constexpr float log2_of_e = 1.44269504F;
    const float scale = log2_of_e / __builtin_sqrtf(static_cast<float>(width_));
    __builtin_memset(queries_, 0, 2 * width_ * panel_width * sizeof(float));  // And sums_.
    transpose(task.queries + first * task.input_stride, task.input_stride, count_, width_, queries_,
              stride());
    for (Index channel = 0; channel < width_; channel += word_values) {
      for (Index query = 0; query < stride(); query += lanes) {
        Floats parts[word_values] = {};
        for (Index part = 0; part < word_values && channel + part < width_; ++part)
          parts[part] = load(queries_ + (channel + part) * stride() + query) * scale;
        store(words_across(parts), queries_ + channel / word_values * stride() + query);
      }
    }
    for (Floats& highest : highest_) highest = splat(-__FLT_MAX__);
  }

  void see(Index first, Index count) {
    const Index step = vectors_ == 1 ? count : tile_rows;
    for (Index key = 0; key < count; key += step) {
      const Index keys = lesser(step, count - key);
      prefetch(first + key, keys);
      multiply({.a = head_.keys(first + key),
                .a_row_stride = head_.key_stride(),
                .a_depth_stride = 1,
                .b = queries_,
                .c = scores_ + key * stride(),
                .depth = word_count(width_)},
               keys, vectors_);
    }
    // The key that fills a last half word gets no weight.
    for (Index i = count * stride(); i < word_count(count) * word_values * stride(); ++i)
      scores_[i] = -__FLT_MAX__;
    float rescale[panel_width];
    weigh<panel_vectors>(word_count(count), rescale);
    multiply({.a = head_.values(first),
              .a_row_stride = 1,
              .a_depth_stride = head_.value_stride(),
              .b = scores_,
              .c = sums_,
              .depth = word_count(count),
              .c_scale = rescale},
             width_, vectors_);
  }

  void write() {
    for (Index vector = 0; vector < vectors_; ++vector) {
      const Floats scale = 1 / totals_[vector];
      for (Index channel = 0; channel < width_; ++channel) {
        float* sums = sums_ + channel * stride() + vector * lanes;
        const Floats mean = load(sums) * scale;
        store(in_bf16 ? mean + head_.value_mean(channel) : mean, sums);
      }
    }
    transpose(sums_, stride(), width_, count_, task_.out + first_ * task_.out_stride, task_.out_stride);
  }

 private:
  Index stride() const { return vectors_ * lanes; }

  // Tokens lie too far apart for the processor's own prefetching. So each key that a panel sees also fetches
  // a row that is needed soon: of the next queries, of the output, or of the next head's keys or values.
  void prefetch(Index first_key, Index keys) const {
    const auto fetch = [&](const float* row) {
      for (Index i = 0; i < width_; i += line_floats) __builtin_prefetch(row + i, 0, 2);
    };
    for (Index key = first_key; key < lesser(first_key + keys, 4 * panel_width); ++key) {
      const Index token = first_ + key / 4;
      const Index next = token + panel_width;
      const Index stride = task_.input_stride;
      if (key % 4 == 0)
        fetch(task_.queries + (next < task_.query_count ? next * stride : key / 4 * stride + width_));
      if (key % 4 == 1) fetch(task_.out + token * task_.out_stride);
      if (key % 4 == 2) fetch(task_.keys + token * stride + width_);
      if (key % 4 == 3) fetch(task_.values + token * stride + width_);
    }
  }

  // Turns scores into words of weights. `rescale` gets the factors that bring earlier keys' weights to the
  // same scale.
  template <Index Vectors>
  void weigh(Index words, float* rescale) {
    if constexpr (Vectors > 1) {
      if (vectors_ < Vectors) return weigh<Vectors - 1>(words, rescale);
    }
    float* scores = scores_;
    Floats highest[Vectors];
    Floats totals[Vectors] = {};
    for (Index i = 0; i < Vectors; ++i) highest[i] = highest_[i];
    for (Index key = 0; key < words * word_values; ++key) {
      for (Index i = 0; i < Vectors; ++i)
        highest[i] = greater(highest[i], load(scores + (key * Vectors + i) * lanes));
    }
    for (Index word = 0; word < words; ++word) {
#pragma GCC unroll 4
      for (Index i = 0; i < Vectors; ++i) {
        Floats weights[word_values];
        for (Index part = 0; part < word_values; ++part) {
          weights[part] =
              two_to_the(load(scores + ((word * word_values + part) * Vectors + i) * lanes) - highest[i]);
          totals[i] += weights[part];
        }
        store(words_across(weights), scores + (word * Vectors + i) * lanes);
      }
    }
    for (Index i = 0; i < Vectors; ++i) {
      const Floats factor = two_to_the(highest_[i] - highest[i]);
      totals_[i] = multiply_add(totals_[i], factor, totals[i]);
      highest_[i] = highest[i];
      store(factor, rescale + i * lanes);
    }
  }

  const Attention& task_;
  const KeysAndValues& head_;
  Index first_;
  Index width_;
  Index count_;
  Index vectors_;
  float* queries_;  // [words of channels, queries]
  float* sums_;     // [width, queries]
  float* scores_;   // [key_block, queries]
  Floats highest_[panel_vectors]{};
  Floats totals_[panel_vectors]{};
};

inline Index attention_scratch(const Attention& task) {
  return QueryPanel::floats(task) + KeysAndValues::floats(task);
}

inline void attend(const Attention& task) {
  const KeysAndValues head(task, task.scratch + QueryPanel::floats(task));
  for (Index first = 0; first < task.query_count; first += panel_width) {
    QueryPanel panel(task, head, first);
    for (Index key = 0; key < task.key_count; key += key_block)
      panel.see(key, lesser(key_block, task.key_count - key));
    panel.write();
  }
}

}  // namespace reelmark::kernels::REELMARK_ISA
