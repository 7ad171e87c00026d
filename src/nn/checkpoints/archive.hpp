#pragma once

#include <c10/core/ScalarType.h>

#include <functional>
#include <optional>
#include <string_view>

#include "nn/checkpoints/checkpoint.hpp"
#include "nn/checkpoints/mappings.hpp"
#include "nn/checkpoints/pickle.hpp"
#include "reelmark/core/text.hpp"

// The formats in which tensors are saved: safetensors, and containers of a pickle and its tensors' bytes.
namespace reelmark::nn {

// How torch.save's pickle refers to the bytes behind a tensor.
struct StorageId {
  std::string_view key;
  c10::ScalarType type;
  std::uint64_t bytes;

  // Empty for a persistent id of another kind.
  static std::optional<StorageId> of(const pickle::Value& persistent);
};

// An archive holds views of the bytes that it was opened on, which must outlive it.
struct Archive {
  pickle::Pickle pickle;
  std::function<std::string_view(std::string_view key)> storage;  // Throws if there is none.
};

// torch.save's format since PyTorch 1.6, which TorchScript shares.
Archive open_zip_archive(std::string_view file);
// The records of one of PyTorch's zip archives, by their names within its folder.
struct Records {
  Names names;
  std::function<std::string_view(const std::string& name)> bytes;  // Throws if there is none.
};

Records zip_records(std::string_view file);
Contents zip_contents(std::string_view file);
void verify_zip(std::string_view file);

// torch.save's older format, which is five pickles and then the storages; or one plain pickle.
Archive open_pickle_archive(std::string_view file);

// Either of the two, told by content.
Archive open_archive(std::string_view bytes);

bool looks_like_safetensors(std::string_view bytes);
bool is_lfs_pointer(std::string_view bytes);

// As read_safetensors, with the metadata.
SavedValues read_safetensors_values(const std::filesystem::path& file, Unaligned unaligned);

// As read_saved_values, and it also takes the tensors of a TorchScript archive or an exported graph.
SavedValues read_values(const fs::path& file, Unaligned unaligned);

// It does nothing unless the file is a zip archive. Throws InputError.
void verify_crcs(const fs::path& file);

}  // namespace reelmark::nn
