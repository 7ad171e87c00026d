#pragma once

#include "nn/weight_reader.hpp"

// OpenAI's and OpenCLIP's networks have the same keys, and differ in what keys do not show.
namespace reelmark {

struct ClipSizes {
  std::int64_t width = 0;
  std::int64_t depth = 0;
  std::int64_t patch = 0;
  int side = 0;  // In pixels.
};

struct ClipOrigin {
  bool has_quick_gelu = true;  // Unless the config says otherwise.
  std::optional<std::int64_t> heads;
  Json pixels = Json::object();  // As view keys.
};

// Throws InputError if neither the config nor anything else tells the activation.
ClipOrigin clip_origin(nn::WeightReader& reader, const ClipSizes& sizes);

}  // namespace reelmark
