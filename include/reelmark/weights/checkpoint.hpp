#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "reelmark/support/json.hpp"

namespace reelmark {

using NamedTensors = std::map<std::string, at::Tensor>;

// The tensors are read-only views of the file, which is read only where they are used.
// Throws InputError.
NamedTensors read_safetensors(const std::filesystem::path& file);

struct Checkpoint {
  std::filesystem::path path;
  std::vector<std::filesystem::path> files;  // Those that hold the tensors.
  NamedTensors tensors;
  Json config = Json::object();        // config.json, if there is one beside the weights.
  Json preprocessor = Json::object();  // preprocessor_config.json, likewise.
};

// A safetensors file, or a Hugging Face folder with one or several.
Checkpoint open_checkpoint(const std::filesystem::path& path);

}  // namespace reelmark
