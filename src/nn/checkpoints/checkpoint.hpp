#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::nn {

using NamedTensors = std::map<std::string, at::Tensor>;

// The tensors are read-only views of the file, which is read only where they are used.
// Throws InputError.
NamedTensors read_safetensors(const std::filesystem::path& file);

// The options of the script that wrote a file. A flag is "0" or "1"; only texts and integers are kept.
using ScriptArguments = std::map<std::string, std::string>;

struct SavedValues {
  NamedTensors tensors;
  std::map<std::string, std::string> texts;
  ScriptArguments arguments;
};

// A safetensors file, either format of torch.save, or a pickle, told by content. Nothing in it is executed.
// Nested dicts and lists give dotted keys, such as "model_state.dino.cls_token", and objects of other classes
// are left out. `texts` has the strings in dicts, or a safetensors file's metadata.
// The tensors are read-only, may have any strides, and are views of the file where they are aligned in it.
// Throws InputError, also for a zip archive that does not match its CRCs.
SavedValues read_saved_values(const std::filesystem::path& file);

// The file appears whole or not at all. The tensors may have any device and strides.
void write_safetensors(const std::filesystem::path& file, const SavedValues& values);

// Hashes the tensors and every text but `checksum`, which is where Reelmark's own files keep the result.
std::string checksum_of(const SavedValues& values);

struct Checkpoint {
  std::filesystem::path path;
  std::vector<std::filesystem::path> files;  // Those that hold the tensors.
  NamedTensors tensors;          // Unread views of the files, which may be unaligned: see aligned().
  Json config = Json::object();  // config.json, if there is one beside the weights.
  Json open_clip_config = Json::object();
  // The settings of transformers' video or image processor. Like the configs, they may be another model's.
  Json preprocessor = Json::object();
  std::filesystem::path preprocessor_file;
  std::map<std::string, std::string> texts;
  ScriptArguments arguments;
};

// Reads the whole file, if it has checksums. Throws InputError unless it matches them.
void verify_checksums(const std::filesystem::path& file);

enum class Checksums : std::uint8_t { verified, left_to_caller };

// Opens a file that read_saved_values() reads, a Hugging Face folder, or an exported program. A program gives
// only the tensors that can be read without running it.
Checkpoint open_checkpoint(const std::filesystem::path& path, Checksums checksums = Checksums::verified);

// All but `values` are programs. An `exported_graph` is from torch.export.save, and only Python runs it.
enum class Contents : std::uint8_t { values, torchscript, aoti, exported_graph };

// Executes nothing. Throws InputError.
Contents contents_of(const std::filesystem::path& file);

}  // namespace reelmark::nn
