#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "reelmark/core/layers.hpp"

// A fast GPU kernel is used only once it has matched its ATen reference on that GPU. The check runs on the
// first input of each shape, and its result holds until the process ends.
namespace reelmark::nn {

using Computation = c10::function_ref<at::Tensor()>;

// Inputs share a check if they agree in device, type, sizes and `more`. The batch size counts only by its
// power of two.
struct Shape {
  const at::Tensor& input;
  c10::SmallVector<std::int64_t, 8> more;
};

// Returns false, and logs why, if `fast` throws or differs from `reference`.
bool passes_self_check(const char* name, const Shape& shape, Computation reference, Computation fast);

struct Candidate {
  const char* name;
  Computation run;
};

// Runs whichever is the fastest on this shape, of `reference` and the candidates that match it.
at::Tensor run_fastest(const Shape& shape, Computation reference,
                       std::initializer_list<Candidate> candidates);

}  // namespace reelmark::nn
