#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

// A GPU's fast paths are trusted only once they have matched their ATen twins on that GPU. The check runs on
// the first input of each shape, and its verdict holds for the life of the process.
namespace reelmark::nn {

using Computation = c10::function_ref<at::Tensor()>;

// Inputs that agree in this share a verdict: the device, the type, the sizes and any further numbers.
// The first size is the batch's, and counts only by its power of two.
class Shape {
 public:
  Shape(const at::Tensor& input, at::IntArrayRef more) : input_(&input), more_(more.begin(), more.end()) {}

  const at::Tensor& input() const { return *input_; }
  std::vector<std::int64_t> key() const;

 private:
  const at::Tensor* input_;
  c10::SmallVector<std::int64_t, 8> more_;
};

// If `fast` fails, or gives another result than `twin`, the log says so and this is false.
bool passes_self_check(const char* name, const Shape& shape, Computation twin, Computation fast);

struct Candidate {
  const char* name;
  Computation run;
};

// Runs whichever is the fastest on this shape, of `twin` and the candidates that match it.
at::Tensor run_fastest(const Shape& shape, Computation twin, std::initializer_list<Candidate> candidates);

}  // namespace reelmark::nn
