#pragma once

#include <c10/core/ScalarType.h>

#include <functional>
#include <optional>

#include "nn/checkpoints/checkpoint.hpp"
#include "nn/checkpoints/pickle.hpp"

// The containers that hold a pickle and, beside it, the bytes of its tensors.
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
Contents zip_contents(std::string_view file);
void verify_zip(std::string_view file);

// torch.save's older format, which is five pickles and then the storages; or one plain pickle.
Archive open_pickle_archive(std::string_view file);

}  // namespace reelmark::nn
