#include "nn/autograd.hpp"

#include <torch/csrc/autograd/custom_function.h>

namespace reelmark::nn {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct CastAhead : torch::autograd::Function<CastAhead> {
  static at::Tensor forward(AutogradContext* /*saved*/, const at::Tensor& /*weight*/,
                            const at::Tensor& cast) {
    return cast.detach();
  }

  static variable_list backward(AutogradContext* /*saved*/, const variable_list& gradients) {
    return {gradients[0], at::Tensor()};
  }
};

struct Recomputation : torch::CustomClassHolder {
  std::function<at::Tensor(const at::Tensor&)> function;
};

struct Checkpointing : torch::autograd::Function<Checkpointing> {
  static at::Tensor forward(AutogradContext* saved, const at::Tensor& x,
                            const c10::intrusive_ptr<Recomputation>& work) {
    saved->saved_data["work"] = c10::IValue::make_capsule(work);
    saved->save_for_backward({x});
    return work->function(x);
  }

  static variable_list backward(AutogradContext* saved, const variable_list& gradients) {
    const auto work =
        c10::static_intrusive_pointer_cast<Recomputation>(saved->saved_data["work"].toCapsule());
    const at::Tensor x = saved->get_saved_variables()[0].detach().requires_grad_();
    const c10::AutoGradMode with_gradients(true);
    work->function(x).backward(gradients[0]);
    return {x.grad(), at::Tensor()};
  }
};

}  // namespace

at::Tensor cast_weight(const Context& context, const std::string& name) {
  const NamedTensors* casts = context.training.casts;
  if (casts == nullptr || !casts->contains(name) || casts->at(name).scalar_type() != context.type)
    return context.params[name].to(context.type);
  return CastAhead::apply(context.params[name], casts->at(name));
}

at::Tensor checkpointed(std::function<at::Tensor(const at::Tensor&)> function, const at::Tensor& x) {
  TORCH_CHECK(x.requires_grad(), "a checkpoint's input needs a gradient");
  const auto work = c10::make_intrusive<Recomputation>();
  work->function = std::move(function);
  return Checkpointing::apply(x, work);
}

}  // namespace reelmark::nn
