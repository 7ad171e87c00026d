#pragma once

#include "nn/checkpoints/archive.hpp"
#include "nn/checkpoints/file_views.hpp"

namespace reelmark {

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

}  // namespace reelmark
