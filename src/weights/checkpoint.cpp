#include "reelmark/weights/checkpoint.hpp"

#include <set>

#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/weights/contents.hpp"
#include "saved_values.hpp"

namespace reelmark {
namespace {

std::vector<fs::path> tensor_files(const fs::path& folder) {
  for (const std::string name : {"model.safetensors", "pytorch_model.bin"}) {
    if (fs::exists(folder / name)) return {folder / name};
    const fs::path index = folder / (name + ".index.json");
    if (!fs::exists(index)) continue;
    std::set<fs::path> parts;
    for (const Json& part : read_json_object(index).value("weight_map", Json::object())) {
      parts.insert(folder / to_plain_text(part));
    }
    return {parts.begin(), parts.end()};
  }
  fail<InputError>("{}: the folder has no model.safetensors or pytorch_model.bin", folder.string());
}

SavedValues values_in(const fs::path& file) {
  const Contents contents = contents_of(file);
  if (contents == Contents::values) return read_values(file, Unaligned::left);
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

}  // namespace

Checkpoint open_checkpoint(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  const fs::path folder = is_folder ? path : path.parent_path();
  Checkpoint checkpoint{.path = path, .files = is_folder ? tensor_files(path) : std::vector{path}};
  for (const fs::path& file : checkpoint.files) {
    SavedValues values = values_in(file);
    checkpoint.tensors.merge(values.tensors);
    checkpoint.texts.merge(values.texts);
  }
  checkpoint.config = optional_json(folder / "config.json");
  checkpoint.preprocessor_file = folder / "video_preprocessor_config.json";
  if (!fs::exists(checkpoint.preprocessor_file))
    checkpoint.preprocessor_file = folder / "preprocessor_config.json";
  checkpoint.preprocessor = optional_json(checkpoint.preprocessor_file);
  return checkpoint;
}

}  // namespace reelmark
