#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "nn/exported/sizes.hpp"
#include "nn/weight_list.hpp"

// A graph from torch.export, as a flat list of calls to LibTorch's operators.
namespace reelmark::nn::exported {

// What a node is given: a literal, one of the graph's values, or a list of those.
struct Operand {
  c10::IValue literal;
  std::optional<std::size_t> value;
  std::optional<std::vector<Operand>> items;
  // Set if the literal is a scalar type, a layout, a memory format or a device.
  std::optional<c10::TypeKind> kind;

  bool is_none() const { return literal.isNone() && !value && !items && !kind; }
};

struct Node {
  enum class Kind : std::uint8_t {
    call,        // An operator, with an operand for each argument of its schema.
    arithmetic,  // A function of sizes.
    linear,      // (input). Its weights are its own, so they can be packed.
    batch_norm,  // (input, gain, bias, running mean, running variance, epsilon)
    attention,   // (query, key, value, mask, is_causal, scale, enable_gqa)
    copy,        // (a tensor of the shape and type, the values). LibTorch's has no derivative.
    dropout,     // (input)
    channel_dropout,
    bernoulli,  // (a tensor of the shape). When frozen it gives its mean.
    uniform,    // (a shape, or a tensor of it). With `rounding`, it is stochastic depth's floor(keep + rand).
    rounding
  };

  // What becomes of its floating-point operands in a 16-bit network.
  enum class Cast : std::uint8_t { none, to_16_bits, to_fp32, to_first };

  struct Result {
    std::vector<std::size_t> values;  // Empty if nothing reads it.
    bool is_list = false;
  };

  Kind kind = Kind::call;
  std::string name;  // An operator's, without its namespace and overload.
  std::vector<Operand> operands;
  std::vector<Result> results;

  std::optional<c10::OperatorHandle> op;
  const Arithmetic* arithmetic = nullptr;
  Linear linear;
  double rate = 0;  // Dropout's chance, a Bernoulli draw's mean, or batch norm's momentum.
  // Its `train` argument, if it has one. Once the program is read, whether it acts differently in training.
  std::optional<bool> trains;

  Cast cast = Cast::none;
  bool has_gradient = true;
  std::optional<std::size_t> aliased;  // The value whose memory its results may share.
  std::vector<std::size_t> written;    // The values that it changes in place.
  std::vector<std::size_t> last_uses;

  std::vector<std::size_t> inputs() const;
  std::vector<std::size_t> outputs() const;
};

struct Value {
  c10::TypeKind kind = c10::TypeKind::TensorType;  // Or that of a number.
  at::ScalarType type = at::kFloat;
  Shape shape;
};

// A parameter, a buffer or a constant.
struct StoredTensor {
  std::string name;
  std::size_t value = 0;
  bool is_parameter = false;
  bool requires_grad = false;
  bool is_changed = false;  // Whether the graph gives it a new value.
  bool is_packed = false;   // Whether it belongs to a node of the kind `linear`.
  Weight::Role role = Weight::Role::constant;
  double momentum = Weight().momentum;
  int readers = 0;
};

struct Program {
  struct Bounds {
    std::int64_t min = 1;
    std::int64_t max = INT64_MAX;
  };

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<StoredTensor> stored;                   // In the order of their first use.
  std::vector<std::optional<std::size_t>> stored_at;  // For each value, its place in `stored`.
  Names unused;                                       // Stored tensors that the output does not need.
  std::size_t input = 0;
  std::size_t output = 0;
  std::size_t output_count = 0;
  std::map<std::string, Bounds> bounds;  // Of the symbols in the input's shape.

  bool is_in_training_mode = false;
  std::string why_untrainable;
  bool waits_for_device = false;  // Whether the host needs some of its values, which a CUDA graph forbids.

  const StoredTensor* stored_as(const Operand& operand) const {
    return operand.value && stored_at[*operand.value] ? &stored[*stored_at[*operand.value]] : nullptr;
  }
  const Shape& shape_of(const Operand& operand) const;  // Empty unless it is a tensor.
  Bounds bounds_of(const Size& size) const;
};

// Reads the text under `graph_text`, and keeps what its `output`-th tensor needs. It runs nothing.
// Throws InputError, which names every operator that is not supported but not the file.
Program read_program(std::string_view text, std::size_t output);

// Runs on an fp32 input with any number of items along its first axis, whatever the graph was exported for.
// It trains as the context says. Threads may call this at the same time.
at::Tensor run(const Program& program, const Context& context, const at::Tensor& input);

// Twice the multiply-adds of the matrix products. Those whose sizes are not known count as 0.
double flops_of(const Program& program, const Symbols& symbols);

}  // namespace reelmark::nn::exported
