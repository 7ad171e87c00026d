// Reads the JSON of PyTorch's export schema, which torch/_export/serde/schema.py defines.
#include <fmt/ranges.h>

#include <set>

#include "nn/checkpoints/exported_archive.hpp"
#include "nn/exported/operators.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn::exported {
namespace {

// A union is an object with one key, which names its kind.
std::pair<std::string, const GraphJson&> variant_in(const GraphJson& json) {
  if (!json.is_object() || json.size() != 1) fail<InputError>("is damaged: its graph has a malformed union");
  return {json.begin().key(), json.begin().value()};
}

const GraphJson::array_t& list_in(const GraphJson& json) {
  if (!json.is_array()) fail<InputError>("is damaged: its graph has a malformed list");
  return json.get_ref<const GraphJson::array_t&>();
}

// JSON has no numbers for these.
double float_in(const GraphJson& json) {
  using Limits = std::numeric_limits<double>;
  if (json == "Infinity") return Limits::infinity();
  if (json == "-Infinity") return -Limits::infinity();
  return json == "NaN" ? Limits::quiet_NaN() : json.get<double>();
}

Size size_in(const GraphJson& json) {
  const auto& [kind, content] = variant_in(json);
  if (kind == "as_int") return {.example = count_in(content)};
  const GraphJson hint = content.value("hint", GraphJson());
  Size size{.example = hint.is_null() ? 0 : count_in(hint.at("as_int")), .formula = content.at("expr_str")};
  const std::optional<std::int64_t> fixed = size.given({});
  return fixed && *fixed >= 0 ? Size{.example = *fixed} : size;
}

// The job chooses the precision, so a graph's 16-bit types are all read as fp32.
at::ScalarType widened_type(const GraphJson& code) {
  const at::ScalarType type = exported_type(code);
  return type == at::kHalf || type == at::kBFloat16 ? at::kFloat : type;
}

// The names of one graph, which is the program's or that of a region within it.
struct Scope {
  const GraphJson& graph;
  bool has_gradient = true;
  bool is_in_fp32 = false;
  std::map<std::string, std::size_t> values;

  std::size_t at(const std::string& name) const {
    const auto found = values.find(name);
    if (found == values.end()) fail<InputError>("is damaged: its graph uses '{}' before making it", name);
    return found->second;
  }
};

// The name of a tensor or of a number that the graph computes, or nothing for a literal.
std::string name_in(const GraphJson& argument) {
  const GraphJson& content = variant_in(argument).second;
  return content.is_object() ? content.value("name", content.value("as_name", "")) : "";
}

class ProgramReader {
 public:
  Program read(const GraphJson& json, std::size_t output) && {
    Scope scope{.graph = json.at("graph")};
    read_inputs(json, scope);
    read_nodes(scope);
    if (!unsupported_.empty()) {
      fail<InputError>("uses {} that cannot be run here:\n  {}", counted(unsupported_.size(), "operator"),
                       fmt::join(unsupported_, "\n  "));
    }
    read_outputs(json.at("signature"), scope, output);
    for (const auto& [symbol, range] : json.at("range_constraints").items()) {
      Program::Bounds& bounds = program_.bounds[symbol];
      // PyTorch traces as if no dynamic size were 1, but runs the graph on that too.
      if (const GraphJson& min = range.at("min_val"); min.is_number() && min > 2) bounds.min = count_in(min);
      if (const GraphJson& max = range.at("max_val"); max.is_number() && max > 0)
        bounds.max = std::max(bounds.min, count_in(max));
    }
    return std::move(program_);
  }

 private:
  std::size_t define(const std::string& name, c10::TypeKind kind, Scope& scope) {
    Value value{.kind = kind};
    if (kind == c10::TypeKind::TensorType) {
      const GraphJson& meta = scope.graph.at("tensor_values").at(name);
      value.type = widened_type(meta.at("dtype"));
      exported_types_[program_.values.size()] = exported_type(meta.at("dtype"));
      for (const GraphJson& size : list_in(meta.at("sizes"))) value.shape.push_back(size_in(size));
    }
    program_.values.push_back(std::move(value));
    return scope.values[name] = program_.values.size() - 1;
  }

  void read_stored(const std::string& kind, const GraphJson& spec, const GraphJson& json, Scope& scope) {
    const std::string own_name = spec.at(kind + "_name");
    const bool is_in_state_dict = kind != "tensor_constant" && spec.value("persistent", true);
    const std::string name =
        is_in_state_dict ? json.at("tied").value(own_name, own_name) : graph_constant_prefix + own_name;
    const std::string placeholder = spec.at("arg").at("name");
    if (name != own_name && is_in_state_dict) program_.unused.push_back(own_name);
    if (const auto known = stored_.find(name); known != stored_.end()) {
      scope.values[placeholder] = known->second;
      return;
    }
    program_.stored.push_back({.name = name,
                               .value = stored_[name] = define(placeholder, c10::TypeKind::TensorType, scope),
                               .is_parameter = kind == "parameter",
                               .requires_grad = kind == "parameter" && !json.at("frozen").contains(name)});
  }

  void read_inputs(const GraphJson& json, Scope& scope) {
    std::size_t inputs = 0;
    for (const GraphJson& each : list_in(json.at("signature").at("input_specs"))) {
      const auto& [kind, spec] = variant_in(each);
      if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        read_stored(kind, spec, json, scope);
      } else if (kind == "user_input" && !name_in(spec.at("arg")).empty()) {
        if (++inputs > 1 || !spec.at("arg").contains("as_tensor"))
          fail<InputError>("takes more than the pixels; export a module whose only input is one tensor");
        program_.input = define(name_in(spec.at("arg")), c10::TypeKind::TensorType, scope);
      } else if (kind == "token" || kind == "custom_obj") {
        // Only operators that are not supported use these, and the error should name those.
        define(spec.at("arg").at("name"), c10::TypeKind::NoneType, scope);
      }
    }
    if (inputs == 0) fail<InputError>("takes no tensor");
  }

  void read_outputs(const GraphJson& signature, const Scope& scope, std::size_t wanted) {
    for (const GraphJson& each : list_in(signature.at("output_specs"))) {
      const auto& [kind, spec] = variant_in(each);
      if (kind == "user_output" && spec.at("arg").contains("as_tensor")) {
        if (program_.output_count++ == wanted) program_.output = scope.at(name_in(spec.at("arg")));
      } else if (kind == "buffer_mutation" || kind == "parameter_mutation") {
        const std::string name = spec.at(kind == "buffer_mutation" ? "buffer_name" : "parameter_name");
        for (StoredTensor& stored : program_.stored)
          stored.is_changed |= stored.name == name || stored.name == graph_constant_prefix + name;
      }
    }
    if (wanted >= program_.output_count)
      fail<InputError>("returns {}, so it has no output {}", counted(program_.output_count, "tensor"),
                       wanted);
  }

  static Operand enum_operand(const std::string& kind, const GraphJson& code) {
    if (kind == "as_scalar_type")
      return {.literal = widened_type(code), .kind = c10::TypeKind::ScalarTypeType};
    constexpr int strided = 7;
    if (kind == "as_layout" && code == strided)
      return {.literal = at::kStrided, .kind = c10::TypeKind::LayoutType};
    constexpr std::array formats = {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast,
                                    at::MemoryFormat::ChannelsLast3d, at::MemoryFormat::Preserve};
    if (kind == "as_memory_format" && code >= 1 && code <= formats.size())
      return {.literal = formats.at(count_in(code) - 1), .kind = c10::TypeKind::MemoryFormatType};
    throw Unsupported(fmt::format("an argument {}", kind));
  }

  static Operand operand(const std::string& kind, const GraphJson& content, const Scope& scope) {
    if (kind == "as_none") return {};
    if (kind == "as_tensor") return {.value = scope.at(content.at("name"))};
    if (kind == "as_name") return {.value = scope.at(content)};
    if (kind == "as_int") return {.literal = integer_in(content)};
    if (kind == "as_float") return {.literal = float_in(content)};
    if (kind == "as_bool") return {.literal = content.get<bool>()};
    if (kind == "as_string") return {.literal = content.get<std::string>()};
    if (kind == "as_device") return {.kind = c10::TypeKind::DeviceObjType};
    if (kind == "as_complex")
      return {.literal = c10::complex(float_in(content.at("real")), float_in(content.at("imag")))};
    if (kind == "as_sym_int" || kind == "as_sym_float" || kind == "as_sym_bool" ||
        kind == "as_optional_tensor")
      return operand(content, scope);
    if (!content.is_array() || !kind.ends_with('s')) return enum_operand(kind, content);
    std::vector<Operand> items;
    for (const GraphJson& item : content)
      items.push_back(operand(kind.substr(0, kind.size() - 1), item, scope));
    return {.items = std::move(items)};
  }

  static Operand operand(const GraphJson& argument, const Scope& scope) {
    const auto& [kind, content] = variant_in(argument);
    return operand(kind, content, scope);
  }

  Node::Result result(const GraphJson& argument, Scope& scope) {
    using c10::TypeKind;
    static const std::map<std::string, TypeKind> kinds = {{"as_tensor", TypeKind::TensorType},
                                                          {"as_sym_int", TypeKind::IntType},
                                                          {"as_sym_float", TypeKind::FloatType},
                                                          {"as_sym_bool", TypeKind::BoolType}};
    const auto& [kind, content] = variant_in(argument);
    Node::Result made{.is_list = kind == "as_tensors"};
    if (made.is_list) {
      for (const GraphJson& item : list_in(content))
        made.values.push_back(define(item.at("name"), TypeKind::TensorType, scope));
    } else if (kinds.contains(kind) && !name_in(argument).empty()) {
      made.values.push_back(define(name_in(argument), kinds.at(kind), scope));
    }
    return made;
  }

  // A region of torch.no_grad, torch.autocast or activation checkpointing. Its nodes join the others.
  void read_region(const std::string& target, const GraphJson& node, Scope& outer) {
    std::vector<const GraphJson*> given;
    for (const GraphJson& input : list_in(node.at("inputs"))) {
      if (input.at("name").get<std::string>().empty()) given.push_back(&input.at("arg"));
    }
    const bool sets_gradients = target.ends_with("set_grad_enabled");
    const bool sets_autocast = target.ends_with("autocast");
    const std::size_t body = sets_autocast ? 4 : sets_gradients ? 1 : 0;
    if (given.size() <= body) fail<InputError>("is damaged: {} has no graph", target);
    Scope inner{.graph = given[body]->at("as_graph").at("graph"),
                .has_gradient = sets_gradients ? given[0]->at("as_bool").get<bool>() : outer.has_gradient,
                .is_in_fp32 = sets_autocast ? !given[2]->at("as_bool").get<bool>() : outer.is_in_fp32};
    const GraphJson::array_t& inputs = list_in(inner.graph.at("inputs"));
    const GraphJson::array_t& outputs = list_in(inner.graph.at("outputs"));
    if (inputs.size() != given.size() - body - 1 || list_in(node.at("outputs")).size() > outputs.size())
      fail<InputError>("is damaged: {} does not fit its graph", target);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (const std::string name = name_in(*given[body + 1 + i]); !name.empty())
        inner.values[name_in(inputs[i])] = outer.at(name);
    }
    read_nodes(inner);
    for (std::size_t i = 0; i < node.at("outputs").size(); ++i) {
      if (const std::string name = name_in(outputs[i]); !name.empty())
        outer.values[name_in(node.at("outputs")[i])] = inner.at(name);
    }
  }

  // A cast between 16 and 32 bits made a copy, which the graph may go on to change. Read as fp32 on both
  // sides, it would give its input itself.
  void keep_copy_of_cast(Call& call) const {
    const bool casts =
        call.target.starts_with("torch.ops.aten.to.") || call.target == "torch.ops.aten.type_as.default";
    if (!casts || call.operands.empty() || call.results.size() != 1 || call.results[0].values.size() != 1)
      return;
    const Operand input = call.operands[0].second;
    const auto from = exported_types_.find(input.value.value_or(SIZE_MAX));
    const auto to = exported_types_.find(call.results[0].values[0]);
    if (from == exported_types_.end() || to == exported_types_.end() || from->second == to->second ||
        program_.values[from->first].type != program_.values[to->first].type)
      return;
    call.target = "torch.ops.aten._to_copy.default";
    call.operands = {{"self", input},
                     {"dtype", {.literal = at::kFloat, .kind = c10::TypeKind::ScalarTypeType}}};
  }

  void read_call(const std::string& target, const GraphJson& json, Scope& scope) {
    Call call{.target = target};
    std::string problem;
    try {
      for (const GraphJson& input : list_in(json.at("inputs")))
        call.operands.emplace_back(input.at("name"), operand(input.at("arg"), scope));
    } catch (const Unsupported& error) {
      problem =
          target.starts_with("torch.ops.aten.") ? fmt::format("{} with {}", target, error.what()) : target;
    }
    for (const GraphJson& output : list_in(json.at("outputs"))) {
      if (output.contains("as_token")) define(name_in(output), c10::TypeKind::NoneType, scope);
      call.results.push_back(result(output, scope));
    }
    if (!problem.empty()) throw Unsupported(problem);
    keep_copy_of_cast(call);
    std::optional<Node> node = node_of(std::move(call), program_);
    if (!node) return;
    node->has_gradient = scope.has_gradient && !node->name.starts_with("detach");
    if (scope.is_in_fp32 && !node->aliased) node->cast = Node::Cast::to_fp32;
    program_.nodes.push_back(std::move(*node));
  }

  void read_nodes(Scope& scope) {
    static const std::set<std::string> regions = {"torch.ops.higher_order.wrap_with_set_grad_enabled",
                                                  "torch.ops.higher_order.wrap_with_autocast",
                                                  "torch.ops.higher_order.tag_activation_checkpoint"};
    for (const GraphJson& node : list_in(scope.graph.at("nodes"))) {
      const std::string target = node.at("target");
      try {
        regions.contains(target) ? read_region(target, node, scope) : read_call(target, node, scope);
      } catch (const Unsupported& error) {
        unsupported_.insert(error.what());
      }
    }
  }

  Program program_;
  std::map<std::string, std::size_t> stored_;
  std::map<std::size_t, at::ScalarType> exported_types_;  // Of the tensors, before they are widened.
  std::set<std::string> unsupported_;
};

}  // namespace

Program read_program(std::string_view text, std::size_t output) {
  // The literal tensors must serve training too.
  const c10::InferenceMode ordinary_tensors(false);
  try {
    Program program = ProgramReader().read(parse_graph_json(text), output);
    simplify(program);
    return program;
  } catch (const GraphJson::exception& error) {
    fail<InputError>("is damaged: its graph is malformed ({})", error.what());
  }
}

}  // namespace reelmark::nn::exported
