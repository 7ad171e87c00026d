#include <algorithm>
#include <numeric>
#include <ranges>

#include "nn/exported/operators.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn::exported {
namespace {

using Role = Weight::Role;

void index_stored(Program& program) {
  program.stored_at.assign(program.values.size(), std::nullopt);
  for (std::size_t i = 0; i < program.stored.size(); ++i) program.stored_at[program.stored[i].value] = i;
}

StoredTensor* stored_of(Program& program, const Operand& operand) {
  const bool is_stored = operand.value && program.stored_at[*operand.value];
  return is_stored ? &program.stored[*program.stored_at[*operand.value]] : nullptr;
}

// For each value, the first one whose memory it may share.
std::vector<std::size_t> bases_of(const Program& program) {
  std::vector<std::size_t> bases(program.values.size());
  std::iota(bases.begin(), bases.end(), 0);
  for (const Node& node : program.nodes) {
    for (const std::size_t value : node.outputs()) bases[value] = node.aliased ? bases[*node.aliased] : value;
  }
  return bases;
}

// Which nodes the output may depend on. One that works in place could reach it through any view, so it is
// taken to, unless it changes a stored tensor.
std::vector<bool> needed_nodes(const Program& program) {
  const std::vector<std::size_t> bases = bases_of(program);
  std::vector<bool> nodes(program.nodes.size());
  std::vector<bool> values(program.values.size());
  values[program.output] = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = program.nodes[i];
    nodes[i] = node.results.empty() ||
               std::ranges::any_of(node.written,
                                   [&](std::size_t value) { return !program.stored_at[bases[value]]; }) ||
               std::ranges::any_of(node.outputs(), [&](std::size_t value) -> bool { return values[value]; });
    for (const std::size_t value : node.inputs()) values[value] = values[value] || nodes[i];
  }
  return nodes;
}

// Which values get a gradient from the output. A node that works in place passes one on only if the memory
// that it changes gets one.
std::vector<bool> values_with_gradient(const Program& program) {
  const std::vector<std::size_t> bases = bases_of(program);
  std::vector<bool> reached(program.values.size());
  std::vector<bool> reached_bases(program.values.size());
  const auto reach = [&](std::size_t value) { reached[value] = reached_bases[bases[value]] = true; };
  reach(program.output);
  for (const Node& node : program.nodes | std::views::reverse) {
    if (node.has_gradient &&
        (std::ranges::any_of(node.written,
                             [&](std::size_t value) -> bool { return reached_bases[bases[value]]; }) ||
         std::ranges::any_of(node.outputs(), [&](std::size_t value) -> bool { return reached[value]; })))
      std::ranges::for_each(node.inputs(), reach);
  }
  return reached;
}

void drop_unneeded(Program& program) {
  const std::vector<std::size_t> bases = bases_of(program);
  const std::vector<bool> kept = needed_nodes(program);
  std::vector<Node> nodes;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    for (const std::size_t value : program.nodes[i].written) {
      if (StoredTensor* stored = stored_of(program, {.value = bases[value]})) stored->is_changed = true;
    }
    if (kept[i]) nodes.push_back(std::move(program.nodes[i]));
  }
  program.nodes = std::move(nodes);

  std::vector<std::size_t> order;
  std::vector<bool> is_made(program.values.size());
  is_made[program.input] = true;
  const auto read = [&](std::size_t value) {
    if (StoredTensor* stored = stored_of(program, {.value = value})) {
      if (stored->readers++ == 0) order.push_back(*program.stored_at[value]);
    } else if (!is_made[value]) {
      fail<InputError>("uses a side result of batch norm, dropout or attention, which is not computed here");
    }
  };
  for (const Node& node : program.nodes) {
    std::ranges::for_each(node.inputs(), read);
    for (const std::size_t value : node.outputs()) is_made[value] = true;
  }
  read(program.output);

  std::vector<StoredTensor> used;
  for (const std::size_t place : order) used.push_back(program.stored[place]);
  for (const StoredTensor& stored : program.stored) {
    if (stored.readers == 0) program.unused.push_back(stored.name);
  }
  program.stored = std::move(used);
  index_stored(program);
}

// Older code writes stochastic depth as floor(keep + rand). Any other use of rand has no meaning when frozen.
void find_rounded_draws(Program& program) {
  const auto only_reader = [&](const Node& source) -> Node* {
    const std::vector<std::size_t> made = source.outputs();
    const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs(), made[0]) > 0; };
    if (made.size() != 1 || std::ranges::count_if(program.nodes, reads) != 1) return nullptr;
    return &*std::ranges::find_if(program.nodes, reads);
  };
  for (const Node& node : program.nodes) {
    if (node.kind != Node::Kind::uniform) continue;
    const Node* sum = only_reader(node);
    const bool adds =
        sum != nullptr && (sum->name == "add" || sum->name == "add_") && sum->inputs().size() == 1;
    Node* floor = adds ? only_reader(*sum) : nullptr;
    if (floor == nullptr || (floor->name != "floor" && floor->name != "floor_") ||
        floor->outputs().size() != 1) {
      fail<InputError>(
          "draws random numbers with {} for something other than stochastic depth; export it after eval()",
          node.name);
    }
    floor->kind = Node::Kind::rounding;
    floor->trains = true;
  }
}

// In a graph from train(), a layer that is in eval mode was put there on purpose. In one from eval(), all
// are.
void settle_training(Program& program) {
  program.is_in_training_mode =
      std::ranges::any_of(program.nodes, [](const Node& node) { return node.trains.value_or(false); });
  for (Node& node : program.nodes) {
    if (node.trains && !program.is_in_training_mode) node.trains = true;
    if (node.kind != Node::Kind::batch_norm || !node.trains.value_or(false)) continue;
    for (const Operand& statistic : std::span(node.operands).subspan(3, 2)) {
      StoredTensor* stored = stored_of(program, statistic);
      if (stored == nullptr || stored->is_parameter || program.values[stored->value].type != at::kFloat)
        fail<InputError>(
            "has a batch norm whose running statistics are not floating-point buffers of their own");
      stored->role = Role::statistic;
      stored->momentum = node.rate;
    }
  }
  for (const StoredTensor& stored : program.stored) {
    if (stored.is_changed && stored.role != Role::statistic) {
      fail<InputError>(
          "changes '{}' as it runs, so a clip's feature would depend on those before it; export it "
          "after eval(), or without that change",
          stored.name);
    }
  }
}

// PyTorch's optimisers leave a parameter alone if it gets no gradient, and do not even decay it.
void assign_roles(Program& program) {
  const std::vector<bool> has_gradient = values_with_gradient(program);
  // A network that is wholly frozen was only made ready for inference.
  const bool marks_trained = std::ranges::any_of(program.stored, &StoredTensor::requires_grad);
  for (StoredTensor& stored : program.stored) {
    const Value& value = program.values[stored.value];
    if (!stored.is_parameter || (marks_trained && !stored.requires_grad) || !has_gradient[stored.value] ||
        value.type != at::kFloat)
      continue;
    // A class token or a table of positions has a first axis of 1.
    stored.role = value.shape.size() > 1 && value.shape[0].example > 1 ? Role::matrix : Role::vector;
  }
  const auto assign = [&](const Node& node, Role role) {
    for (const Operand& operand : node.operands) {
      StoredTensor* stored = stored_of(program, operand);
      if (stored != nullptr && stored->role == Role::vector) stored->role = role;
    }
  };
  const Node* last_with_weights = nullptr;
  for (const Node& node : program.nodes) {
    if (node.kind == Node::Kind::batch_norm) assign(node, Role::batch_norm);
    if (std::ranges::any_of(node.operands, [&](const Operand& each) { return stored_of(program, each); }))
      last_with_weights = &node;
  }
  if (last_with_weights != nullptr && last_with_weights->name.ends_with("layer_norm"))
    assign(*last_with_weights, Role::last_norm);
}

// A linear layer with weights of its own runs as the built-in networks' do.
void find_linear_layers(Program& program) {
  for (Node& node : program.nodes) {
    if (node.name != "linear" || node.cast != Node::Cast::to_16_bits || node.outputs().size() != 1) continue;
    const auto is_own = [&](const Operand& operand, std::size_t axes) {
      const StoredTensor* stored = stored_of(program, operand);
      const Shape& shape = program.shape_of(operand);
      return stored != nullptr && stored->is_parameter && stored->readers == 1 && shape.size() == axes &&
             program.values[stored->value].type == at::kFloat &&
             std::ranges::all_of(shape, [](const Size& size) { return size.is_fixed() && size.example > 0; });
    };
    const Operand& weight = node.operands[1];
    const Operand& bias = node.operands[2];
    if (!is_own(weight, 2) || program.shape_of(node.operands[0]).size() < 2) continue;
    if (!bias.is_none() && (!is_own(bias, 1) || program.shape_of(bias)[0] != program.shape_of(weight)[0]))
      continue;
    node.kind = Node::Kind::linear;
    node.linear.weight = stored_of(program, weight)->name;
    stored_of(program, weight)->is_packed = true;
    if (StoredTensor* stored = stored_of(program, bias)) {
      node.linear.biases = {stored->name};
      stored->is_packed = true;
    }
    node.operands.resize(1);
  }
}

// A view that was possible on the export's device may need a copy on another, where strides differ. It must
// stay a view only if something is then written through it.
void relax_views(Program& program) {
  const std::vector<std::size_t> bases = bases_of(program);
  std::vector<bool> is_written_later(program.values.size());
  for (Node& node : program.nodes | std::views::reverse) {
    for (const std::size_t value : node.written) is_written_later[bases[value]] = true;
    if (node.name == "view" && node.aliased && !is_written_later[bases[*node.aliased]])
      node.op = aten_operator("reshape");
  }
}

void plan_frees(Program& program) {
  std::vector<bool> is_used_later(program.values.size());
  is_used_later[program.output] = true;
  for (Node& node : program.nodes | std::views::reverse) {
    for (const std::vector<std::size_t>& values : {node.outputs(), node.inputs()}) {
      for (const std::size_t value : values) {
        if (!is_used_later[value]) node.last_uses.push_back(value);
        is_used_later[value] = true;
      }
    }
  }
}

}  // namespace

void simplify(Program& program) {
  index_stored(program);
  drop_unneeded(program);
  find_rounded_draws(program);
  settle_training(program);
  assign_roles(program);
  find_linear_layers(program);
  relax_views(program);
  plan_frees(program);
}

}  // namespace reelmark::nn::exported
