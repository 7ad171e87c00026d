#pragma once

#include "reelmark/core/layers.hpp"
#include "reelmark/core/matrix.hpp"

namespace reelmark::metrics {

struct Embedding {
  Matrix points;  // [rows, 2]
  double perplexity = 0;
  double divergence = 0;  // Kullback-Leibler's, which t-SNE minimises.
};

// Exact t-SNE (van der Maaten and Hinton, 2008) of at least four rows, scaled to unit length, from a fixed
// seed. Its time and memory grow with the square of the rows.
Embedding tsne(const Matrix& features);

}  // namespace reelmark::metrics
