#pragma once

#include <deque>
#include <map>
#include <memory>
#include "nn/checkpoints/archive.hpp"

namespace reelmark::nn {

// The offset and the strides are in elements.
struct TensorLayout {
  at::ScalarType type;
  std::int64_t offset = 0;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;  // Empty for row-major.
};

// Makes tensors of a file's bytes, which they keep alive. Bytes that cannot be used in place are copied,
// but only once, however many tensors share them.
class FileViews {
 public:
  FileViews(const fs::path& file, Unaligned unaligned)
      : memory_(std::make_shared<Memory>(file)), unaligned_(unaligned) {}

  std::string_view file() const { return memory_->file.bytes(); }
  // The content of a Python bytes object, in any protocol's form.
  std::string_view bytes_of(const pickle::Value& value);
  std::string_view byte_swapped(std::string_view bytes, std::size_t element);
  // `storage` is a part of file() or came from this object. Throws unless the tensor lies within it.
  at::Tensor tensor(std::string_view storage, const TensorLayout& layout);

 private:
  enum class Change : std::uint8_t { aligned, decoded, swapped };

  struct Memory {
    explicit Memory(const fs::path& path) : file(path) {}
    WeightsMapping file;
    std::deque<std::vector<char>> copies;
  };

  std::string_view copy_of(std::string_view bytes, Change change, std::size_t element = 0);

  std::shared_ptr<Memory> memory_;
  Unaligned unaligned_;
  std::map<std::tuple<const char*, std::size_t, Change, std::size_t>, std::string_view> copied_;
  std::size_t copied_bytes_ = 0;
  std::int64_t repeated_elements_ = 0;
};

// Does what the few functions that rebuild PyTorch's tensors and NumPy's arrays would do.
class PickledTensors {
 public:
  PickledTensors(const Archive& archive, FileViews& views) : archive_(archive), views_(views) {}

  // Undefined if the value is anything else.
  at::Tensor tensor(const pickle::Value& value);

 private:
  struct Storage {
    std::string_view bytes;
    at::ScalarType type;
  };

  at::Tensor rebuilt(const pickle::Value& function, const pickle::Value& arguments, int wrappers);
  Storage storage(const pickle::Value& value);
  static Storage storage_in(const Archive& archive, const pickle::Value& persistent);

  const Archive& archive_;
  FileViews& views_;
  // A pickle may refer to one value any number of times.
  std::map<const pickle::Value*, at::Tensor> tensors_;
  std::map<const char*, Storage> embedded_;
};

}  // namespace reelmark::nn
