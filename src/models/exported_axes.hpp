#pragma once

#include "nn/exported/program.hpp"
#include "nn/weight_reader.hpp"

namespace reelmark::models {

// What each axis of an exported graph's input and output means, a letter for each: b for the batch, c for
// channels, t for time, h and w for rows and columns, and n for a flat list of tokens.
struct ExportedAxes {
  std::string input;
  std::string output;

  bool sees_one_frame() const { return input.find('t') == std::string::npos; }
};

// Takes them from the config, or else works them out and notes that as an assumption. `program` is null while
// the config's schema is being made. Throws InputError if the graph leaves them open.
ExportedAxes read_axes(nn::WeightReader& reader, const nn::exported::Program* program);

// Permutes a tensor from one order of axes to another. It gains an axis of 1 for each letter that it lacks.
at::Tensor with_axes(at::Tensor values, std::string from, std::string_view to);

}  // namespace reelmark::models
