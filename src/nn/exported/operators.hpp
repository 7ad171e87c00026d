#pragma once

#include "nn/exported/program.hpp"

// Which operators a graph may call, and how each is called.
namespace reelmark::nn::exported {

// A node as the file has it. Some operands have no name.
struct Call {
  std::string target;
  std::vector<std::pair<std::string, Operand>> operands;
  std::vector<Node::Result> results;
};

// Thrown for an operator that is not run. The text says what to call it in a list of them.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Empty for a call that only asserts what PyTorch saw. Throws Unsupported or InputError.
std::optional<Node> node_of(Call call, Program& program);

// One that is known to exist.
c10::OperatorHandle aten_operator(const std::string& name, const std::string& overload = "");

// The value as an operator's argument of this type. Throws InputError if it cannot be one.
c10::IValue coerced(const c10::IValue& value, const c10::TypePtr& type);

// Settles what happens in training, drops what the output does not need, and plans when to free each value.
// Throws InputError.
void simplify(Program& program);

}  // namespace reelmark::nn::exported
