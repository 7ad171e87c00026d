#include <ATen/ATen.h>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "nn/checkpoints/stored_tensors.hpp"
#include "nn/checkpoints/safetensors.hpp"
#include "nn/checkpoints/saved_values.hpp"

namespace reelmark {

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
      "its "
      "metadata",
      file.string());
}

}  // namespace reelmark
