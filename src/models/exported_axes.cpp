#include "models/exported_axes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

namespace exported = nn::exported;
using ChannelAxis = std::optional<std::int64_t>;

std::vector<std::int64_t> example_of(const exported::Shape& shape) {
  std::vector<std::int64_t> sizes;
  for (const exported::Size& size : shape) sizes.push_back(size.example);
  return sizes;
}

// Where a layer with weights puts its channels. Empty for any other node.
ChannelAxis channels_made_by(const exported::Program& program, const exported::Node& node,
                             std::int64_t rank) {
  const std::string& name = node.name;
  if (name.starts_with("conv") || name == "batch_norm" || name.ends_with("group_norm")) return 1;
  const bool has_matrix =
      (name == "matmul" || name == "mm") && program.stored_as(node.operands[1]) != nullptr;
  const bool norms_last = (name.ends_with("layer_norm") || name == "rms_norm") &&
                          node.operands[1].literal.isList() &&
                          node.operands[1].literal.toListRef().size() == 1;
  if (name == "linear" || name == "addmm" || name == "attention" || has_matrix || norms_last) return rank - 1;
  return {};
}

// The axes that a node such as mean or select names in its argument `dim`, counted from 0.
std::vector<std::int64_t> axes_named_by(const exported::Node& node, std::int64_t rank) {
  const std::optional<int> place = node.op ? node.op->schema().argumentIndexWithName("dim") : std::nullopt;
  const c10::IValue dim = place ? node.operands[*place].literal : c10::IValue();
  std::vector<std::int64_t> axes = dim.isIntList() ? dim.toIntVector() : std::vector<std::int64_t>();
  if (dim.isInt()) axes = {dim.toInt()};
  for (std::int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

// Where a node leaves the channels that its input has at `axis`.
ChannelAxis channels_moved_by(const exported::Node& node, std::int64_t axis,
                              const std::vector<std::int64_t>& in, const std::vector<std::int64_t>& out) {
  static const std::set<std::string> reshapes = {"view",      "reshape", "flatten",
                                                 "unflatten", "squeeze", "unsqueeze"};
  static const std::set<std::string> reorders = {"movedim", "moveaxis", "swapaxes", "swapdims",
                                                 "t",       "mH",       "adjoint",  "numpy_T",
                                                 "einsum",  "rot90",    "bmm",      "matmul"};
  const std::int64_t rank = std::ssize(in);
  const auto is_it = [&](const c10::IValue& dim) {
    return dim.isInt() && (dim.toInt() == axis || dim.toInt() == axis - rank);
  };
  if (node.name == "permute" && node.operands[1].literal.isList()) {
    const c10::ArrayRef<c10::IValue> order = node.operands[1].literal.toListRef();
    return std::ranges::find_if(order, is_it) - order.begin();
  }
  if (node.name == "mT") return axis < rank - 2 ? axis : 2 * rank - 3 - axis;
  if (node.name == "transpose" && node.operands[1].literal.isInt() && node.operands[2].literal.isInt()) {
    const bool is_first = is_it(node.operands[1].literal);
    if (!is_first && !is_it(node.operands[2].literal)) return axis;
    return (node.operands[is_first ? 2 : 1].literal.toInt() % rank + rank) % rank;
  }
  const bool is_reshape = reshapes.contains(node.name);
  const bool may_reorder =
      reorders.contains(node.name) || node.name.starts_with("permute") || node.name.starts_with("transpose");
  if (!is_reshape && !may_reorder && in.size() == out.size()) return axis;
  if (const std::vector<std::int64_t> dropped = axes_named_by(node, rank);
      !is_reshape && out.size() + dropped.size() == in.size() && !dropped.empty()) {
    if (std::ranges::count(dropped, axis) > 0) return {};
    return axis - std::ranges::count_if(dropped, [&](std::int64_t each) { return each < axis; });
  }

  // Otherwise it must be the only axis of its length. After a reshape, it also has as many values behind it.
  const auto behind = [](const std::vector<std::int64_t>& sizes, std::int64_t first) {
    return std::accumulate(sizes.begin() + first, sizes.end(), 1.0, std::multiplies<double>());
  };
  std::vector<std::int64_t> found;
  for (std::int64_t each = 1; each < std::ssize(out); ++each) {
    if (out[each] == in[axis] && (!is_reshape || behind(out, each) == behind(in, axis)))
      found.push_back(each);
  }
  return found.size() == 1 ? ChannelAxis(found[0]) : std::nullopt;
}

// Follows the channels from the last layers with weights to the output, since sizes alone cannot tell
// channels-first from channels-last.
ChannelAxis output_channels(const exported::Program& program) {
  std::vector<ChannelAxis> axes(program.values.size());
  for (const exported::Node& node : program.nodes) {
    for (const std::size_t result : node.outputs()) {
      const std::vector<std::int64_t> out = example_of(program.values[result].shape);
      ChannelAxis axis = channels_made_by(program, node, std::ssize(out));
      std::set<std::int64_t> moved;
      for (const std::size_t input : axis ? std::vector<std::size_t>() : node.inputs()) {
        if (!axes[input]) continue;
        if (const ChannelAxis to =
                channels_moved_by(node, *axes[input], example_of(program.values[input].shape), out))
          moved.insert(*to);
      }
      if (moved.size() == 1) axis = *moved.begin();
      if (axis && *axis >= 0 && *axis < std::ssize(out)) axes[result] = axis;
    }
  }
  return axes[program.output];
}

const Names input_orders = {"bcthw", "btchw", "bthwc", "bchw", "bhwc"};

bool fits_input(const std::string& order, const exported::Shape& shape) {
  return order.size() == shape.size() && shape[order.find('c')] == exported::Size{.example = 3};
}

std::string input_axes(nn::WeightReader& reader, const exported::Shape& shape, const Setting* given) {
  const std::string file = reader.checkpoint()->path.string();
  if (given != nullptr) {
    if (!fits_input(given->choice(input_orders), shape))
      given->reject(
          fmt::format("does not fit the input of {}, which has the shape {}", file, example_of(shape)));
    return given->text();
  }
  Names fitting = input_orders;
  std::erase_if(fitting, [&](const std::string& order) { return !fits_input(order, shape); });
  if (fitting.empty()) {
    fail<InputError>(
        "{}: takes the shape {}; expected [batch, 3, frames, height, width] or [batch, 3, height, width]",
        file, example_of(shape));
  }
  if (fitting.size() > 1)
    reader.assume(fmt::format("that its input's axes are {} (config.input_axes)", fitting[0]));
  return fitting[0];
}

// The axes that an output may have between its batch and its channels, in any order.
const Names output_grids = {"", "t", "n", "nt", "hw", "htw"};

std::string stated_output_axes(const Setting& given, const exported::Shape& shape, bool sees_one_frame) {
  const std::string order = given.text();
  const auto fits = [&](const std::string& grid) {
    return std::ranges::is_permutation(order, "bc" + grid) &&
           (!sees_one_frame || grid.find('t') == grid.npos);
  };
  if (!order.starts_with('b') || std::ranges::none_of(output_grids, fits))
    given.reject("expected b, and then c with any of t (for a video network) and either n or both h and w");
  if (order.size() != shape.size())
    given.reject(fmt::format("does not fit the output, which has the shape {}", example_of(shape)));
  return order;
}

std::string found_output_axes(nn::WeightReader& reader, const exported::Program& program,
                              const std::string& input) {
  const std::string file = reader.checkpoint()->path.string();
  std::vector<std::int64_t> sizes = example_of(program.values[program.output].shape);
  if (sizes.size() < 2 || sizes.size() > input.size()) {
    fail<InputError>(
        "{}: gives the shape {}; expected [batch, D], or that with axes for time, rows and columns", file,
        sizes);
  }
  if (sizes.size() == 2) return "bc";
  const ChannelAxis channels = output_channels(program);
  if (channels.value_or(0) == 0) {
    fail<InputError>(
        "{}: gives the shape {}, and its graph does not show which axis has the channels; set "
        "config.output_axes to letters such as \"btc\" or \"bcthw\"",
        file, sizes);
  }
  sizes.erase(sizes.begin() + *channels);
  const std::size_t time = input.find('t');
  const bool has_time = time != input.npos && sizes[1] <= program.values[program.input].shape[time].example;
  std::string order = sizes.size() == 2   ? (has_time ? "bt" : "bn")
                      : sizes.size() == 4 ? "bthw"
                      : has_time          ? "btn"
                                          : "bhw";
  order.insert(*channels, "c");
  reader.assume(fmt::format("that its output's axes are {} (config.output_axes)", order));
  return order;
}

}  // namespace

ExportedAxes read_axes(nn::WeightReader& reader, const nn::exported::Program* program) {
  const Setting* input =
      reader.option({.key = "input_axes",
                     .help = "The order of the input's axes: batch, channels, time, height and width.",
                     .values = fmt::format("`{}`", fmt::join(input_orders, "`, `"))});
  const Setting* output = reader.option(
      {.key = "output_axes",
       .help =
           "The order of the output's axes: `b` for the batch, `c` for channels, `t` for time, `h` and `w` "
           "for rows and columns, and `n` for a flat list of tokens.",
       .values = "Letters, such as `btc` or `bcthw`"});
  if (program == nullptr) return {};
  const exported::Shape& takes = program->values[program->input].shape;
  const exported::Shape& gives = program->values[program->output].shape;
  ExportedAxes axes{.input = input_axes(reader, takes, input)};
  axes.output = output != nullptr ? stated_output_axes(*output, gives, axes.sees_one_frame())
                                  : found_output_axes(reader, *program, axes.input);
  if (takes[0].example < 1 || gives[0].example != takes[0].example) {
    fail<InputError>("{}: gives the shape {} for {}, and the first axis of both must be the batch",
                     reader.checkpoint()->path.string(), example_of(gives), example_of(takes));
  }
  reader.config().record("input_axes", axes.input);
  reader.config().record("output_axes", axes.output);
  return axes;
}

at::Tensor with_axes(at::Tensor values, std::string from, std::string_view to) {
  std::vector<std::int64_t> order;
  for (const char axis : to) {
    if (from.find(axis) == std::string::npos) {
      values = values.unsqueeze(-1);
      from += axis;
    }
    order.push_back(static_cast<std::int64_t>(from.find(axis)));
  }
  return values.permute(order);
}

}  // namespace reelmark::models
