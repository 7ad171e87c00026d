#include "nn/checkpoints/checkpoint.hpp"

#include <set>

#include <ATen/ATen.h>
#include "core/files.hpp"
#include "nn/checkpoints/archive.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::nn {
namespace {

std::vector<fs::path> tensor_files(const fs::path& folder) {
  for (const std::string name : {"model.safetensors", "pytorch_model.bin", "open_clip_model.safetensors",
                                 "open_clip_pytorch_model.bin"}) {
    if (fs::exists(folder / name)) return {folder / name};
    const fs::path index = folder / (name + ".index.json");
    if (!fs::exists(index)) continue;
    std::set<fs::path> parts;
    for (const Json& part : read_json_object(index).value("weight_map", Json::object()))
      parts.insert(folder / to_plain_text(part));
    if (parts.empty()) fail<InputError>("{}: its weight_map names no file", index.string());
    return {parts.begin(), parts.end()};
  }
  fail<InputError>("{}: the folder has no model.safetensors or pytorch_model.bin", folder.string());
}

SavedValues values_in(const fs::path& file) {
  const Contents contents = contents_of(file);
  if (contents == Contents::values || contents == Contents::exported_graph)
    return read_values(file, Unaligned::left);
  if (contents != Contents::torchscript) return {};
  try {
    return read_values(file, Unaligned::left);
  } catch (const InputError&) {
    return {};  // LibTorch may still be able to run it.
  }
}

Json optional_json(const fs::path& file) {
  return fs::exists(file) ? read_json_object(file) : Json::object();
}

// Looks in the same order as transformers, which since version 5 nests the processors in one file.
void find_preprocessor(const fs::path& folder, Checkpoint& checkpoint) {
  for (const auto& [name, part] : {std::pair{"processor_config.json", "video_processor"},
                                   {"video_preprocessor_config.json", ""},
                                   {"processor_config.json", "image_processor"},
                                   {"preprocessor_config.json", ""}}) {
    const Json whole = optional_json(folder / name);
    const Json found = std::string_view(part).empty() ? whole : whole.value(part, Json());
    if (!found.is_object() || found.empty()) continue;
    checkpoint.preprocessor = found;
    checkpoint.preprocessor_file = folder / name;
    return;
  }
}

// MVD's and OpenCLIP's scripts list their options one folder above their checkpoints, a line for each.
ScriptArguments logged_arguments(const fs::path& file) {
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
  const std::string name = file.filename();
  const bool by_deepspeed = name == "mp_rank_00_model_states.pt";
  const bool by_open_clip = folder.filename() == "checkpoints" && name.starts_with("epoch_");
  const fs::path log = folder.parent_path() / (by_deepspeed ? "config.txt" : "params.txt");
  if ((!by_deepspeed && !by_open_clip) || !fs::exists(log)) return {};
  ScriptArguments arguments;
  const std::string text = read_text(log);
  for (const std::string_view line : lines_of(text)) {
    const std::size_t gap = line.find_first_of(": ");
    if (gap == std::string_view::npos) continue;
    std::string value = trimmed(line.substr(gap + 1));
    if (value == "True" || value == "False") value = value == "True" ? "1" : "0";
    arguments[std::string(line.substr(0, gap))] = value == "None" ? "" : value;
  }
  return arguments;
}

}  // namespace

Checkpoint open_checkpoint(const fs::path& path, Checksums checksums) {
  const bool is_folder = fs::is_directory(path);
  const fs::path folder = is_folder ? path : path.parent_path();
  Checkpoint checkpoint{.path = path, .files = is_folder ? tensor_files(path) : std::vector{path}};
  for (const fs::path& file : checkpoint.files) {
    if (checksums == Checksums::verified) verify_checksums(file);
    SavedValues values = values_in(file);
    checkpoint.tensors.merge(values.tensors);
    if (!values.tensors.empty())
      fail<InputError>("{}: another shard has '{}' too", file.string(), values.tensors.begin()->first);
    checkpoint.texts.merge(values.texts);
    checkpoint.arguments.merge(values.arguments);
  }
  if (checkpoint.arguments.empty()) checkpoint.arguments = logged_arguments(path);
  checkpoint.config = optional_json(folder / "config.json");
  checkpoint.open_clip_config = optional_json(folder / "open_clip_config.json");
  find_preprocessor(folder, checkpoint);
  return checkpoint;
}

std::string checksum_of(const SavedValues& values) {
  Digest digest;
  for (const auto& [name, tensor] : values.tensors) {
    const at::Tensor dense = aligned(tensor.detach().cpu()).contiguous();
    digest = digest.then(name).then({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    release_pages(dense);
  }
  for (const auto& [name, text] : values.texts) {
    if (name != "checksum") digest = digest.then(name).then(text);
  }
  return digest.hex();
}

void verify_checksums(const fs::path& file) {
  if (!looks_like_safetensors(MappedFile(file).bytes())) return verify_crcs(file);
  const SavedValues values = read_safetensors_values(file, Unaligned::left);
  const auto stored = values.texts.find("checksum");
  // Another program's checksum is of another kind.
  if (stored == values.texts.end() || !values.texts.contains("reelmark_format")) return;
  if (stored->second == checksum_of(values)) return;
  fail<InputError>(
      "{}: is damaged: it does not match its checksum; if you changed it on purpose, remove 'checksum' from "
      "its metadata",
      file.string());
}

}  // namespace reelmark::nn
