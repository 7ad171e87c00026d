#include "nn/exported/program.hpp"

namespace reelmark::nn::exported {
namespace {

// The length of the sum behind each of a product's outputs, or 0 for another operator.
double terms_of(const Program& program, const Node& node, const Symbols& symbols) {
  const auto last_of = [&](std::size_t operand) {
    const Shape& shape = program.shape_of(node.operands.at(operand));
    return shape.empty() ? 0 : product_of(std::span(shape).last(1), symbols);
  };
  const std::string& name = node.name;
  if (name == "linear" || name == "matmul" || name == "mm" || name == "bmm") return last_of(0);
  if (name == "addmm" || name == "baddbmm") return last_of(1);
  if (name == "conv1d" || name == "conv2d" || name == "conv3d" || name == "convolution") {
    const Shape& kernel = program.shape_of(node.operands.at(1));
    return kernel.empty() ? 0 : product_of(std::span(kernel).subspan(1), symbols);
  }
  if (node.kind != Node::Kind::attention) return 0;
  const Shape& keys = program.shape_of(node.operands[1]);
  if (keys.size() < 2 || last_of(2) == 0) return 0;
  return product_of(std::span(keys).last(2).first(1), symbols) * (1 + last_of(0) / last_of(2));
}

}  // namespace

std::vector<std::size_t> Node::inputs() const {
  std::vector<std::size_t> values;
  for (const Operand& operand : operands) {
    for (const Operand& item : operand.items ? std::span(*operand.items) : std::span(&operand, 1)) {
      if (item.value) values.push_back(*item.value);
    }
  }
  return values;
}

std::vector<std::size_t> Node::outputs() const {
  std::vector<std::size_t> values;
  for (const Result& result : results)
    values.insert(values.end(), result.values.begin(), result.values.end());
  return values;
}

const Shape& Program::shape_of(const Operand& operand) const {
  static const Shape none;
  return operand.value ? values[*operand.value].shape : none;
}

Program::Bounds Program::bounds_of(const Size& size) const {
  const auto found = bounds.find(size.symbol());
  return found != bounds.end() ? found->second : Bounds{};
}

double flops_of(const Program& program, const Symbols& symbols) {
  double flops = 0;
  for (const Node& node : program.nodes) {
    if (const double terms = terms_of(program, node, symbols); terms > 0 && !node.outputs().empty())
      flops += 2 * terms * product_of(program.values[node.outputs()[0]].shape, symbols);
  }
  return flops;
}

}  // namespace reelmark::nn::exported
