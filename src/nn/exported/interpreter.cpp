#include <ATen/ATen.h>

#include <numeric>

#include "nn/autograd.hpp"
#include "nn/exported/operators.hpp"

namespace reelmark::nn::exported {
namespace {

using Registers = std::vector<c10::IValue>;
using Stack = std::vector<c10::IValue>;

std::optional<at::Tensor> optional_tensor(const c10::IValue& value) { return value.toOptional<at::Tensor>(); }

// One forward pass over some parts of a batch. They go through the nodes side by side, so that batch norm
// can take its statistics from all of them.
class Pass {
 public:
  // The parts hold each item `copies` times.
  Pass(const Program& program, const Context& context, at::TensorList parts, std::int64_t copies)
      : program_(program), context_(context), device_(parts[0].device()), copies_(copies) {
    Registers start(program.values.size());
    for (const StoredTensor& stored : program.stored) {
      if (!stored.is_packed) start[stored.value] = context.params[stored.name];
    }
    // The graph may write to its input.
    for (const at::Tensor& part : parts)
      parts_.emplace_back(start)[program.input] = part.clone(at::MemoryFormat::Contiguous);
  }

  std::vector<at::Tensor> run() && {
    const bool has_gradients = at::GradMode::is_enabled();
    for (const Node& node : program_.nodes) {
      const at::AutoGradMode gradients(has_gradients && node.has_gradient);
      if (node.kind == Node::Kind::batch_norm && node.trains.value_or(false) && context_.training.observe) {
        normalise_together(node);
      } else {
        for (Registers& registers : parts_) keep(node, compute(node, operands(node, registers)), registers);
      }
      for (Registers& registers : parts_) {
        for (const std::size_t value : node.last_uses) registers[value] = c10::IValue();
      }
    }
    std::vector<at::Tensor> outputs;
    for (const Registers& registers : parts_) outputs.push_back(registers[program_.output].toTensor());
    return outputs;
  }

 private:
  // The type for a node's 16-bit and fp32 tensors, if they need one.
  std::optional<at::ScalarType> type_for(const Node& node, const Registers& registers) const {
    if (c10::elementSize(context_.type) != 2 || node.cast == Node::Cast::none) return {};
    if (node.cast == Node::Cast::to_16_bits) return context_.type;
    if (node.cast == Node::Cast::to_fp32) return at::kFloat;
    const at::ScalarType type = registers[node.written[0]].toTensor().scalar_type();
    return type == at::kFloat || type == context_.type ? std::optional(type) : std::nullopt;
  }

  c10::IValue value_of(const Operand& operand, const Registers& registers,
                       std::optional<at::ScalarType> type) const {
    if (operand.items) {
      c10::impl::GenericList list(c10::AnyType::get());
      for (const Operand& item : *operand.items) list.push_back(value_of(item, registers, type));
      return list;
    }
    if (!operand.value) return operand.kind == c10::TypeKind::DeviceObjType ? device_ : operand.literal;
    const c10::IValue& value = registers[*operand.value];
    if (!type || !value.isTensor()) return value;
    const at::ScalarType own = value.toTensor().scalar_type();
    if (own == *type || (own != at::kFloat && own != context_.type)) return value;
    const StoredTensor* stored = program_.stored_as(operand);
    return stored != nullptr ? cast_weight(context_, stored->name) : value.toTensor().to(*type);
  }

  Stack operands(const Node& node, const Registers& registers) const {
    const std::optional<at::ScalarType> type = type_for(node, registers);
    Stack stack;
    for (const Operand& operand : node.operands) {
      c10::IValue value = value_of(operand, registers, type);
      if (node.op && (operand.value || operand.items))
        value = coerced(value, node.op->schema().arguments()[stack.size()].real_type());
      stack.push_back(std::move(value));
    }
    return stack;
  }

  static void keep(const Node& node, Stack results, Registers& registers) {
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      const auto& [values, is_list] = node.results[i];
      const c10::ArrayRef<c10::IValue> made =
          is_list ? results.at(i).toListRef() : c10::ArrayRef(results.at(i));
      TORCH_CHECK(!is_list || made.size() == values.size(), node.name, " gives ", made.size(),
                  " tensors, and the graph was exported with ", values.size());
      for (std::size_t j = 0; j < values.size(); ++j) registers[values[j]] = made[j];
    }
  }

  Stack compute(const Node& node, Stack given) const {
    const bool draws = node.trains.value_or(false) && context_.training.drawer;
    switch (node.kind) {
      case Node::Kind::rounding:
        if (!draws) return given;
        [[fallthrough]];
      case Node::Kind::call:
        node.op->callBoxed(given);
        return given;
      case Node::Kind::arithmetic:
        return {arithmetic(node, given)};
      case Node::Kind::linear:
        return {linear(context_, node.linear, given[0].toTensor())};
      case Node::Kind::batch_norm:
        return {batch_norm(given, /*by_batch=*/given[3].isNone())};
      case Node::Kind::attention:
        return {attention(given, draws ? node.rate : 0)};
      case Node::Kind::copy:
        return {
            at::empty_like(given[0].toTensor()).copy_(coerced(given[1], c10::TensorType::get()).toTensor())};
      case Node::Kind::dropout:
      case Node::Kind::channel_dropout:
        return {draws ? dropout(node, given[0].toTensor()) : given[0]};
      case Node::Kind::bernoulli: {
        const at::Tensor& like = given[0].toTensor();
        const at::Tensor out = node.written.empty() ? at::empty_like(like) : like;
        return {draws ? out.copy_(mask(like.sizes().vec(), node.rate)) : out.fill_(node.rate)};
      }
      case Node::Kind::uniform: {
        const std::vector<std::int64_t> shape =
            given[0].isTensor() ? given[0].toTensor().sizes().vec()
                                : coerced(given[0], c10::ListType::ofInts()).toIntVector();
        if (!draws) return {at::zeros(shape, device_)};
        return {context_.training
                    .drawer([shape](const at::Generator& generator) { return at::rand(shape, generator); })
                    .clone()};
      }
    }
    return {};
  }

  c10::IValue arithmetic(const Node& node, const Stack& given) const {
    std::vector<long double> numbers;
    for (const c10::IValue& each : given) {
      numbers.push_back(each.isInt() ? static_cast<long double>(each.toInt())
                                     : coerced(each, c10::FloatType::get()).toDouble());
    }
    const long double result = node.arithmetic->apply(numbers);
    const c10::TypeKind kind = program_.values[node.results[0].values[0]].kind;
    if (kind == c10::TypeKind::BoolType) return result != 0;
    if (kind == c10::TypeKind::FloatType) return static_cast<double>(result);
    const std::optional<std::int64_t> whole = as_integer(result);
    TORCH_CHECK(whole, node.name, " overflows or divides by zero");
    return *whole;
  }

  // True with this chance. Booleans are a quarter as much to upload as floats.
  at::Tensor mask(const std::vector<std::int64_t>& shape, double chance) const {
    return context_.training.drawer([shape, chance](const at::Generator& generator) {
      return at::empty(shape, at::kBool).bernoulli_(chance, generator);
    });
  }

  at::Tensor dropped(const at::Tensor& x, const std::vector<std::int64_t>& shape, double rate) const {
    return (x * mask(shape, 1 - rate)).mul_(rate < 1 ? 1 / (1 - rate) : 0);
  }

  at::Tensor dropout(const Node& node, const at::Tensor& x) const {
    std::vector<std::int64_t> shape = x.sizes().vec();
    for (std::size_t axis = 2; node.kind == Node::Kind::channel_dropout && axis < shape.size(); ++axis)
      shape[axis] = 1;
    const at::Tensor out = dropped(x, shape, node.rate);
    return node.written.empty() ? out : x.copy_(out);
  }

  at::Tensor attention(const Stack& given, double rate) const {
    const at::Tensor& query = given[0].toTensor();
    const at::Tensor& key = given[1].toTensor();
    at::Tensor value = given[2].toTensor();
    std::optional<at::Tensor> bias = optional_tensor(given[3]);
    const bool is_causal = given[4].toBool();
    const std::optional scale =
        coerced(given[5], c10::OptionalType::create(c10::FloatType::get())).toOptional<double>();
    const bool is_grouped = given[6].toBool();
    if (rate == 0)
      return at::scaled_dot_product_attention(query, key, value, bias, 0, is_causal, scale, is_grouped);

    // The fused kernels would draw on the device, so the weights are formed and dropped here.
    if (bias && bias->scalar_type() == at::kBool)
      bias = at::full(bias->sizes(), -INFINITY, query.options()).masked_fill_(*bias, 0);
    const at::Tensor weights = std::get<1>(
        at::_scaled_dot_product_attention_math(query, key, value, bias, 0, is_causal, {}, scale, is_grouped));
    if (is_grouped)
      value = value.repeat_interleave(query.size(-3) / std::max<std::int64_t>(value.size(-3), 1), -3);
    return dropped(weights, weights.sizes().vec(), rate).to(value.scalar_type()).matmul(value);
  }

  // By the batch and with a momentum of 1, the running statistics come back as the batch's own.
  static at::Tensor batch_norm(const Stack& given, bool by_batch) {
    return at::batch_norm(given[0].toTensor(), optional_tensor(given[1]), optional_tensor(given[2]),
                          optional_tensor(given[3]), optional_tensor(given[4]), by_batch, 1,
                          coerced(given[5], c10::FloatType::get()).toDouble(), /*cudnn_enabled=*/true);
  }

  void normalise_together(const Node& node) {
    Stack given;
    std::vector<at::Tensor> inputs;
    for (const Registers& registers : parts_) {
      given = operands(node, registers);
      inputs.push_back(given[0].toTensor());
    }
    const at::Tensor x = inputs.size() == 1 ? inputs[0] : at::cat(inputs);
    const at::Tensor mean = at::zeros_like(given[3].toTensor());
    const at::Tensor variance = at::zeros_like(mean);
    const at::Tensor out = batch_norm({x, given[1], given[2], mean, variance, given[5]}, /*by_batch=*/true);
    for (std::int64_t i = 0; i < std::ssize(parts_); ++i) {
      // Each is copied, since writing to one view in place would make autograd copy all of them.
      const std::int64_t rows = inputs[i].size(0);
      keep(node, {parts_.size() == 1 ? out : out.narrow(0, i * rows, rows).clone()}, parts_[i]);
    }

    // The variance is to be unbiased for the items without their copies.
    const double count = static_cast<double>(x.numel()) / static_cast<double>(mean.numel());
    const auto copies = static_cast<double>(copies_);
    const auto observe = [&](const Operand& operand, const at::Tensor& statistic) {
      // A layer that runs several times gets the mean of its statistics.
      const StoredTensor* stored = program_.stored_as(operand);
      context_.training.observe(stored->name, statistic / stored->readers);
    };
    observe(node.operands[3], mean);
    observe(node.operands[4],
            count > copies ? variance * ((count - 1) / (count - copies)) : at::zeros_like(mean));
  }

  const Program& program_;
  const Context& context_;
  c10::Device device_;
  std::int64_t copies_;
  std::vector<Registers> parts_;
};

// How many items the graph takes at once, as near to `count` as it allows.
std::int64_t batch_size_for(const Program& program, std::int64_t count) {
  const Size& batch = program.values[program.input].shape.at(0);
  if (!batch.formula.starts_with("Symbol(")) return batch.example;
  const Program::Bounds bounds = program.bounds_of(batch);
  return std::clamp(count, bounds.min, bounds.max);
}

}  // namespace

at::Tensor run(const Program& program, const Context& context, const at::Tensor& input) {
  const std::int64_t count = input.size(0);
  const std::int64_t size = batch_size_for(program, count);
  // A short batch is filled with copies. For batch norm's statistics, every item needs equally many.
  const bool by_batch =
      context.training.observe && std::ranges::any_of(program.stored, [](const auto& stored) {
        return stored.role == Weight::Role::statistic;
      });
  const std::int64_t filled = by_batch ? std::lcm(count, size) : (count + size - 1) / size * size;
  const std::vector<at::Tensor> parts =
      (filled == count ? input
                       : at::cat(std::vector((filled + count - 1) / count, input)).narrow(0, 0, filled))
          .split(size);
  std::vector<at::Tensor> outputs;
  if (by_batch) {
    outputs = Pass(program, context, parts, filled / count).run();
  } else {
    for (const at::Tensor& part : parts) outputs.push_back(Pass(program, context, part, 1).run()[0]);
  }
  for (const at::Tensor& output : outputs) {
    TORCH_CHECK(output.dim() > 0 && output.size(0) == size, "it gives the shape ", output.sizes(),
                " for a batch of ", size);
  }
  return (outputs.size() == 1 ? outputs[0] : at::cat(outputs)).narrow(0, 0, count);
}

}  // namespace reelmark::nn::exported
