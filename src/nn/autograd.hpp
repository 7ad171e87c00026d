#pragma once

#include "nn/context.hpp"

// Two ways to save time or memory in training. Neither changes a result.
namespace reelmark::nn {

// The weight in the context's type, from the step's own cast if there is one. Its gradient goes to the
// weight.
at::Tensor cast_weight(const Context& context, const std::string& name);

// Gives function(x), but keeps only `x` for the backward pass, which calls the function again. This is
// activation checkpointing. `x` must need a gradient, or the weights that the function uses get none.
at::Tensor checkpointed(std::function<at::Tensor(const at::Tensor&)> function, const at::Tensor& x);

}  // namespace reelmark::nn
