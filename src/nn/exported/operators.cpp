#include "nn/exported/operators.hpp"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <set>

#include "reelmark/core/error.hpp"

namespace reelmark::nn::exported {
namespace {

using NameSet = std::set<std::string_view>;

// Most operators that start with an underscore trust their caller, or serve one kind of device.
const NameSet private_operators = {"_adaptive_avg_pool2d",
                                   "_adaptive_avg_pool3d",
                                   "_assert_scalar",
                                   "_cdist_forward",
                                   "_conj",
                                   "_fft_c2c",
                                   "_fft_c2r",
                                   "_fft_r2c",
                                   "_local_scalar_dense",
                                   "_log_softmax",
                                   "_safe_softmax",
                                   "_softmax",
                                   "_to_copy",
                                   "_upsample_bicubic2d_aa",
                                   "_upsample_bilinear2d_aa",
                                   "_upsample_nearest_exact1d",
                                   "_upsample_nearest_exact2d",
                                   "_upsample_nearest_exact3d",
                                   "_weight_norm",
                                   "_weight_norm_interface"};

// These reach files, the terminal or the allocator, or depend on strides, which differ between devices.
const NameSet forbidden_operators = {
    "from_file",  "print",  "save",       "warn",        "set",           "set_",           "set_data",
    "pin_memory", "stride", "sym_stride", "retain_grad", "record_stream", "requires_grad_", "view_copy"};
constexpr std::array forbidden_parts = {"as_strided", "backward", "batch_norm", "cudnn",    "fbgemm",
                                        "miopen",     "mkldnn",   "nested",     "quantize", "resize",
                                        "sparse",     "storage",  "unsafe"};

// Each of these has a twin that checks its arguments, or that takes any strides.
const std::map<std::string_view, std::pair<const char*, const char*>> twins = {
    {"_unsafe_view", {"view", ""}},
    {"_unsafe_index", {"index", "Tensor"}},
    {"_unsafe_index_put", {"index_put", ""}},
    {"unsafe_split", {"split", "Tensor"}},
    {"unsafe_chunk", {"chunk", ""}}};

const NameSet assertions = {"_assert_tensor_metadata", "_assert_async", "sym_constrain_range",
                            "sym_constrain_range_for_size"};

const NameSet batch_norms = {"batch_norm",
                             "native_batch_norm",
                             "cudnn_batch_norm",
                             "_native_batch_norm_legit",
                             "_native_batch_norm_legit_functional",
                             "_native_batch_norm_legit_no_training"};

const NameSet attentions = {"scaled_dot_product_attention", "_scaled_dot_product_flash_attention",
                            "_scaled_dot_product_flash_attention_for_cpu",
                            "_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention"};

const NameSet recurrences = {"lstm", "gru", "rnn_tanh", "rnn_relu"};

const NameSet products = {"addbmm",
                          "addmm",
                          "baddbmm",
                          "bmm",
                          "conv1d",
                          "conv2d",
                          "conv3d",
                          "einsum",
                          "linear",
                          "convolution",
                          "conv_transpose1d",
                          "matmul",
                          "conv_transpose2d",
                          "conv_transpose3d",
                          "mm"};

// These are exact enough in 16 bits, and accept a mix of types. Any other operator computes in fp32.
const NameSet cheap_operators = {"_to_copy",    "add",        "cat",        "clone",  "constant_pad_nd",
                                 "div",         "empty_like", "flip",       "gather", "gelu",
                                 "hardsigmoid", "hardswish",  "hardtanh",   "index",  "index_select",
                                 "leaky_relu",  "max_pool2d", "max_pool3d", "mul",    "neg",
                                 "new_empty",   "new_zeros",  "pad",        "relu",   "relu6",
                                 "repeat",      "roll",       "sigmoid",    "silu",   "stack",
                                 "sub",         "sym_numel",  "sym_size",   "tanh",   "type_as"};

bool is_allowed(const std::string& name) {
  if (name.starts_with('_') && !name.starts_with("__")) return private_operators.contains(name);
  return !forbidden_operators.contains(name) &&
         std::ranges::none_of(forbidden_parts, [&](const char* part) { return boost::contains(name, part); });
}

// The operand with one of these names, or else the fallback.
Operand operand_of(const Call& call, const NameSet& names, c10::IValue fallback = {}) {
  for (const auto& [name, operand] : call.operands) {
    if (names.contains(name)) return operand;
  }
  return {.literal = std::move(fallback)};
}

double chance_in(const Operand& operand, const Call& call) {
  if (operand.value) throw Unsupported(call.target + " with a computed chance");
  const double chance = coerced(operand.literal, c10::FloatType::get()).toDouble();
  if (std::isnan(chance) || chance < 0 || chance > 1)
    fail<InputError>("is damaged: {} has the chance {}", call.target, chance);
  return chance;
}

bool flag_in(const Call& call, const NameSet& names, bool fallback) {
  const Operand flag = operand_of(call, names);
  return flag.is_none() ? fallback : coerced(flag.literal, c10::BoolType::get()).toBool();
}

// A node that we compute ourselves. It gives only the operator's first result.
Node own_node(Node::Kind kind, const std::string& name, const Call& call, std::vector<Operand> operands) {
  if (call.results.empty() || call.results[0].is_list || call.results[0].values.empty())
    fail<InputError>("is damaged: {} gives no tensor", call.target);
  return {.kind = kind, .name = name, .operands = std::move(operands), .results = {call.results[0]}};
}

Node batch_norm_node(const std::string& name, const Call& call, const Program& program) {
  Node node = own_node(Node::Kind::batch_norm, "batch_norm", call,
                       {operand_of(call, {"input"}), operand_of(call, {"weight"}), operand_of(call, {"bias"}),
                        operand_of(call, {"running_mean"}), operand_of(call, {"running_var"}),
                        operand_of(call, {"eps", "epsilon"})});
  if (node.operands[3].is_none() || node.operands[4].is_none()) {
    // With one item, this is how instance norm is decomposed.
    const Shape& shape = program.shape_of(node.operands[0]);
    if (shape.empty() || shape[0] != Size{.example = 1})
      throw Unsupported(name +
                        " without running statistics, which makes a clip's feature depend on its batch");
    return node;
  }
  node.trains = flag_in(call, {"training"}, false);
  // Without a momentum, PyTorch keeps a plain mean, and the graph has 0 or a computed value here.
  const c10::IValue momentum = operand_of(call, {"momentum", "exponential_average_factor"}).literal;
  const bool is_stated = momentum.isDouble() && momentum.toDouble() > 0 && momentum.toDouble() <= 1;
  node.rate = is_stated ? momentum.toDouble() : Weight().momentum;
  return node;
}

Node attention_node(const Call& call) {
  Node node = own_node(Node::Kind::attention, "attention", call,
                       {operand_of(call, {"query"}), operand_of(call, {"key"}), operand_of(call, {"value"}),
                        operand_of(call, {"attn_mask", "attn_bias"}), operand_of(call, {"is_causal"}, false),
                        operand_of(call, {"scale"}), operand_of(call, {"enable_gqa"}, false)});
  node.rate = chance_in(operand_of(call, {"dropout_p"}, 0.0), call);
  if (node.rate > 0) node.trains = true;
  node.cast = Node::Cast::to_16_bits;
  return node;
}

// Empty unless the operator is one of the forms of dropout and stochastic depth.
std::optional<Node> random_node(const std::string& name, const Call& call) {
  const Operand first = operand_of(call, {"input", "self", "size"});
  const std::string plain = name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
  Node node;
  if (plain == "dropout" || plain == "native_dropout" || plain == "feature_dropout") {
    node = own_node(plain == "feature_dropout" ? Node::Kind::channel_dropout : Node::Kind::dropout, plain,
                    call, {first});
    node.trains = flag_in(call, {"train"}, true);
    node.aliased = first.value;
  } else if (plain == "bernoulli" && (call.target.ends_with(".float") || call.target.ends_with(".p"))) {
    node = own_node(Node::Kind::bernoulli, plain, call, {first});
    node.trains = true;
  } else if (plain == "rand" || plain == "rand_like") {
    node = own_node(Node::Kind::uniform, plain, call, {first});
    node.trains = true;
  } else {
    return {};
  }
  node.rate = chance_in(operand_of(call, {"p"}, 0.5), call);
  // Dropout that drops nothing is often left on, and says nothing of the graph's mode.
  if (node.rate == 0 && plain.ends_with("dropout")) node.trains.reset();
  if (plain != name && first.value) {
    node.aliased = first.value;
    node.written = {*first.value};
  }
  return node;
}

c10::TypePtr without_optional(const c10::TypePtr& type) {
  return type->kind() == c10::TypeKind::OptionalType ? type->containedType(0) : type;
}

// Checks a literal against the schema now, and gives it the form that the operator takes.
Operand bound(Operand operand, const c10::Argument& argument) {
  using c10::TypeKind;
  const TypeKind kind = without_optional(argument.real_type())->kind();
  if (kind == TypeKind::DeviceObjType)
    return {.kind = kind};  // The device is the run's, and not the export's.
  if (argument.name() == "pin_memory") return {};
  const bool is_enum =
      kind == TypeKind::ScalarTypeType || kind == TypeKind::LayoutType || kind == TypeKind::MemoryFormatType;
  if (!operand.is_none() && operand.kind != (is_enum ? std::optional(kind) : std::nullopt))
    fail<InputError>("is damaged: the argument '{}' has the wrong type", argument.name());
  if (kind == TypeKind::ListType && argument.N() && !operand.items && !operand.is_none() &&
      !operand.literal.isList())
    operand = {.items = std::vector(*argument.N(), operand)};
  if (operand.value || (operand.items && std::ranges::any_of(*operand.items, [](const Operand& item) {
                          return item.value.has_value();
                        })))
    return operand;
  if (operand.items) {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const Operand& item : *operand.items) list.push_back(item.literal);
    operand.literal = list;
  }
  return {.literal = coerced(operand.literal, argument.real_type())};
}

void bind_operands(const Call& call, Node& node) {
  const c10::FunctionSchema& schema = node.op->schema();
  for (const auto& [name, operand] : call.operands) {
    if (!schema.argumentIndexWithName(name))
      throw Unsupported(fmt::format("{} with the argument '{}'", call.target, name));
  }
  for (const c10::Argument& argument : schema.arguments()) {
    const bool is_given = std::ranges::any_of(
        call.operands, [&](const auto& operand) { return operand.first == argument.name(); });
    if (!is_given && !argument.default_value())
      fail<InputError>("is damaged: {} lacks its argument '{}'", call.target, argument.name());
    const bool is_device = without_optional(argument.real_type())->kind() == c10::TypeKind::DeviceObjType;
    node.operands.push_back(is_given || is_device ? bound(operand_of(call, {argument.name()}), argument)
                                                  : Operand{.literal = *argument.default_value()});
    if (argument.alias_info() == nullptr) continue;
    const std::vector<std::size_t> values = Node{.operands = {node.operands.back()}}.inputs();
    if (!node.aliased && !values.empty()) node.aliased = values[0];
    if (argument.alias_info()->isWrite())
      node.written.insert(node.written.end(), values.begin(), values.end());
  }
  if (node.results.size() != schema.returns().size())
    fail<InputError>("is damaged: {} has {}", call.target, counted(node.results.size(), "result"));
}

// squeeze() would also drop a dynamic axis that happens to be 1, such as the batch of a lone clip.
void name_squeezed_axes(Call& call, const Program& program) {
  const Shape& shape = program.shape_of(operand_of(call, {"self"}));
  std::vector<Operand> axes;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == Size{.example = 1}) axes.push_back({.literal = axis});
  }
  call.operands.emplace_back("dim", Operand{.items = axes});
}

// They keep their weights' gradients only with `train`, and would draw their dropout on the device.
void prepare_recurrence(Call& call, Program& program) {
  if (chance_in(operand_of(call, {"dropout"}), call) > 0)
    program.why_untrainable =
        "has dropout between the layers of a recurrent network; export it with dropout=0";
  for (auto& [name, operand] : call.operands) {
    if (name == "dropout") operand = {.literal = 0.0};
    if (name == "train") operand = {.literal = true};
  }
}

bool needs_values_on_host(const Node& node, const Program& program) {
  if (node.name.starts_with("index")) {
    return std::ranges::any_of(node.inputs(),
                               [&](std::size_t value) { return program.values[value].type == at::kBool; });
  }
  return node.op->hasTag(at::Tag::data_dependent_output) || node.op->hasTag(at::Tag::dynamic_output_shape);
}

Node operator_node(std::string name, std::string overload, Call call, Program& program) {
  if (const auto twin = twins.find(name); twin != twins.end()) std::tie(name, overload) = twin->second;
  if (name == "squeeze" && overload.empty()) {
    name_squeezed_axes(call, program);
    overload = "dims";
  }
  Node node{.name = name,
            .results = call.results,
            .op = c10::Dispatcher::singleton().findSchema({"aten::" + name, overload})};
  // Bits cannot be viewed as another type, since the job chooses the types.
  if (!node.op || !is_allowed(name) || (name == "view" && overload == "dtype"))
    throw Unsupported(call.target);
  if (recurrences.contains(name)) {
    prepare_recurrence(call, program);
  } else if (node.op->hasTag(at::Tag::nondeterministic_seeded)) {
    throw Unsupported(call.target + ", which draws random numbers");
  }
  if (name == "instance_norm" && !operand_of(call, {"running_mean"}).is_none()) {
    if (flag_in(call, {"use_input_stats"}, true))
      throw Unsupported(call.target + " that updates its statistics");
    program.why_untrainable = "has an instance norm with running statistics; export it without them";
  }
  bind_operands(call, node);
  // These may give their input itself, though their schemas do not say so.
  if ((name == "type_as" || name.starts_with("atleast_")) && !node.inputs().empty())
    node.aliased = node.inputs()[0];
  program.waits_for_device |= needs_values_on_host(node, program);

  if (!node.written.empty()) {
    node.cast = Node::Cast::to_first;
  } else if (products.contains(name)) {
    node.cast = Node::Cast::to_16_bits;
  } else if (!node.aliased && !cheap_operators.contains(name)) {
    node.cast = Node::Cast::to_fp32;
  }
  return node;
}

template <class Item>
c10::IValue coerced_list(const c10::IValue& list, const c10::TypePtr& item_type) {
  c10::List<Item> items;
  for (const c10::IValue& item : list.toListRef()) items.push_back(coerced(item, item_type).to<Item>());
  return items;
}

}  // namespace

c10::OperatorHandle aten_operator(const std::string& name, const std::string& overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(("aten::" + name).c_str(), overload.c_str());
}

c10::IValue coerced(const c10::IValue& value, const c10::TypePtr& type) {
  using c10::TypeKind;
  const bool is_number = value.isInt() || value.isDouble() || value.isBool();
  switch (type->kind()) {
    case TypeKind::OptionalType:
      return value.isNone() ? value : coerced(value, type->containedType(0));
    case TypeKind::TensorType:
      if (value.isTensor()) return value;
      if (is_number) return at::native::wrapped_scalar_tensor(value.toScalar());
      break;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
    case TypeKind::ScalarTypeType:
    case TypeKind::LayoutType:
    case TypeKind::MemoryFormatType:
      if (value.isInt() || value.isBool()) return value.toScalar().toLong();
      break;
    case TypeKind::FloatType:
      if (is_number) return value.toScalar().toDouble();
      break;
    case TypeKind::BoolType:
      if (value.isInt() || value.isBool()) return value.toScalar().toLong() != 0;
      break;
    case TypeKind::NumberType:
      if (is_number || value.isComplexDouble()) return value;
      break;
    case TypeKind::StringType:
      if (value.isString()) return value;
      break;
    case TypeKind::ListType: {
      if (!value.isList()) break;
      const c10::TypePtr item = type->containedType(0);
      const TypeKind kind = item->kind();
      if (kind == TypeKind::IntType || kind == TypeKind::SymIntType)
        return coerced_list<std::int64_t>(value, item);
      if (kind == TypeKind::FloatType) return coerced_list<double>(value, item);
      if (kind == TypeKind::BoolType) return coerced_list<bool>(value, item);
      if (kind == TypeKind::TensorType) return coerced_list<at::Tensor>(value, item);
      if (without_optional(item)->kind() == TypeKind::TensorType)
        return coerced_list<std::optional<at::Tensor>>(value, item);
      break;
    }
    default:
      break;
  }
  fail<InputError>("is damaged: an operator is given {} in place of {}", value.tagKind(), type->str());
}

std::optional<Node> node_of(Call call, Program& program) {
  if (const Arithmetic* arithmetic = arithmetic_named(call.target)) {
    std::vector<Operand> operands;
    for (const auto& [name, operand] : call.operands) operands.push_back(operand);
    if (operands.size() != arithmetic->operands) throw Unsupported(call.target);
    Node node = own_node(Node::Kind::arithmetic, call.target, call, operands);
    node.arithmetic = arithmetic;
    return node;
  }
  if (call.target == "torch.ops.prims.convert_element_type.default") {
    call.operands = {{"self", operand_of(call, {"a"})}, {"dtype", operand_of(call, {"dtype"})}};
    return operator_node("_to_copy", "", std::move(call), program);
  }
  Names parts;
  boost::split(parts, call.target, [](char character) { return character == '.'; });
  if (parts.size() != 5 || !call.target.starts_with("torch.ops.aten.")) throw Unsupported(call.target);
  const std::string& name = parts[3];
  if (assertions.contains(name)) return {};
  if (batch_norms.contains(name)) return batch_norm_node(call.target, call, program);
  if (name == "copy")
    return own_node(Node::Kind::copy, name, call, {operand_of(call, {"self"}), operand_of(call, {"src"})});
  if (attentions.contains(name)) return attention_node(call);
  if (std::optional<Node> node = random_node(name, call)) return node;
  return operator_node(name, parts[4] == "default" ? "" : parts[4], std::move(call), program);
}

}  // namespace reelmark::nn::exported
