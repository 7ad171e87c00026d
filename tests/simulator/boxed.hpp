#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace reelmark::simulator {

// Replaces each defined tensor in an operator's argument or result by change(tensor).
template <class Change>
void change_tensors(c10::IValue& value, const Change& change) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = change(at::Tensor(value.toTensor()));
  } else if (value.isTensorList()) {
    c10::List<at::Tensor> list;
    for (const at::Tensor& tensor : value.toTensorVector())
      list.push_back(tensor.defined() ? change(tensor) : tensor);
    value = std::move(list);
  } else if (value.isOptionalTensorList()) {
    c10::List<std::optional<at::Tensor>> list;
    for (std::optional<at::Tensor> tensor : value.toOptionalTensorVector()) {
      if (tensor && tensor->defined()) tensor = change(*tensor);
      list.push_back(tensor);
    }
    value = std::move(list);
  }
}

}  // namespace reelmark::simulator
