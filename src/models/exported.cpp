// Networks from torch.export.save, whose graphs are run operator by operator.
#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/files.hpp"
#include "core/pattern.hpp"
#include "models/architecture.hpp"
#include "models/exported_axes.hpp"
#include "models/preprocessor.hpp"
#include "models/program_errors.hpp"
#include "nn/checkpoints/exported_archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// The graph's own weights may be called `head` or `fc`.
constexpr const char* exported_head_name = "reelmark_head";

class ExportedBackbone final : public Backbone {
 public:
  ExportedBackbone(std::string file, nn::exported::Program program, ExportedAxes axes)
      : file_(std::move(file)), program_(std::move(program)), axes_(std::move(axes)) {}

  const nn::exported::Program& program() const { return program_; }
  int depth() const override { return 1; }

  // The input's size along an axis. An image network takes any number of frames.
  const nn::exported::Size* input_size(char axis) const {
    const std::size_t place = axes_.input.find(axis);
    return place == std::string::npos ? nullptr : &program_.values[program_.input].shape[place];
  }

  // Empty if the graph takes the view's clips. `symbols` gets their sizes.
  std::string why_unfit(const View& view, nn::exported::Symbols& symbols) const {
    if (const nn::exported::Size* batch = input_size('b'); batch->formula.starts_with("Symbol("))
      symbols[batch->symbol()] = batch->example;
    for (const auto& [axis, length, what] : {std::tuple{'t', view.frames, "frames"},
                                             {'h', view.crop.height, "rows"},
                                             {'w', view.crop.width, "columns"}}) {
      const nn::exported::Size* size = input_size(axis);
      if (size == nullptr || solve(*size, length, symbols)) continue;
      return fmt::format("was exported with {} {}, and {} take {}", size->example, what,
                         size->is_fixed() ? "cannot" : "its dynamic shape does not", length);
    }
    return "";
  }

  Cost cost(const View& view) const override {
    nn::exported::Symbols symbols;
    why_unfit(view, symbols);
    const auto length = [&](char axis) -> std::int64_t {
      const std::size_t place = axes_.output.find(axis);
      if (place == std::string::npos) return 1;
      return program_.values[program_.output].shape[place].given(symbols).value_or(0);
    };
    const std::int64_t passes = axes_.sees_one_frame() ? view.frames : 1;
    double tokens = static_cast<double>(passes);
    for (const char axis : {'t', 'h', 'w', 'n'}) tokens *= static_cast<double>(length(axis));
    return {.width = length('c'),
            .steps = axes_.sees_one_frame() ? passes : length('t'),
            .tokens = nn::exported::as_integer(tokens).value_or(0),
            .flops = flops_of(program_, symbols) * static_cast<double>(passes) /
                     static_cast<double>(input_size('b')->example)};
  }

  std::vector<Features> features_at(const nn::Context& context, const nn::Pixels& pixels, Output output,
                                    std::span<const int> /*layers*/) const override {
    const at::Tensor clips = pixels.normalised(at::kFloat);
    const auto side = [&](int axis) { return static_cast<int>(clips.size(axis)); };
    nn::exported::Symbols symbols;
    if (const std::string why = why_unfit({.frames = side(1), .crop = {side(2), side(3)}}, symbols);
        !why.empty())
      fail<InputError>("{}: {}", file_, why);

    const at::Tensor input = axes_.sees_one_frame() ? with_axes(clips.flatten(0, 1), "bhwc", axes_.input)
                                                    : with_axes(clips, "bthwc", axes_.input);
    std::string order = axes_.output;
    std::ranges::replace(order, 'n', 'w');
    at::Tensor tokens = with_axes(run(context, input).to(at::kFloat), order, "bthwc");
    if (axes_.sees_one_frame()) tokens = tokens.squeeze(1).unflatten(0, {clips.size(0), clips.size(1)});
    const at::Tensor frames = tokens.mean({2, 3}).contiguous();
    return {{.pooled = frames.mean(1),
             .frames = frames,
             .tokens = output == Output::tokens ? tokens.contiguous() : at::Tensor()}};
  }

 private:
  // Finds the value of the size's symbol that gives it this length. A derived size is a multiple of its
  // symbol plus a constant.
  bool solve(const nn::exported::Size& size, std::int64_t length, nn::exported::Symbols& symbols) const {
    const std::string symbol = size.symbol();
    if (size.is_fixed() || symbols.contains(symbol)) return size.given(symbols) == length;
    const auto length_at = [&](std::int64_t value) {
      return static_cast<long double>(size.given({{symbol, value}}).value_or(0));
    };
    const std::int64_t value = nn::exported::as_integer((static_cast<long double>(length) - length_at(0)) /
                                                        (length_at(1) - length_at(0)))
                                   .value_or(0);
    symbols[symbol] = value;
    const auto [min, max] = program_.bounds_of(size);
    return size.given(symbols) == length && min <= value && value <= max;
  }

  at::Tensor run(const nn::Context& context, const at::Tensor& input) const {
    try {
      const at::Tensor output = nn::exported::run(program_, context, input);
      TORCH_CHECK(output.dim() == std::ssize(axes_.output) && output.numel() > 0, "it gives the shape ",
                  output.sizes());
      return output;
    } catch (const std::exception& error) {
      // Training has its own handlers for LibTorch's errors, such as a CUDA graph that cannot be captured.
      if (context.training.drawer) throw;
      blame_program(error, fmt::format("{}: fails on an input of shape {}", file_, input.sizes().vec()));
    }
  }

  std::string file_;
  nn::exported::Program program_;
  ExportedAxes axes_;
};

// A buffer may hold integers, or infinities as in a mask, which WeightReader::take() refuses.
at::Tensor take_stored(nn::WeightReader& reader, const nn::exported::StoredTensor& stored,
                       const nn::exported::Value& value) {
  std::vector<std::int64_t> shape;
  for (const nn::exported::Size& size : value.shape) shape.push_back(size.example);
  at::Tensor found = reader.stored(stored.name);
  const bool is_learned = stored.is_parameter || stored.role == nn::Weight::Role::statistic;
  if (!found.defined() || found.sizes() != shape || (is_learned && value.type == at::kFloat))
    return reader.take(stored.name, shape, nn::Fill::zeros);
  const bool is_16_bit = found.is_floating_point() && found.element_size() == 2;
  if ((is_16_bit ? at::kFloat : found.scalar_type()) != value.type) {
    fail<InputError>("{}: '{}' has the type {}; expected {}", reader.checkpoint()->path.string(), stored.name,
                     c10::toString(found.scalar_type()), c10::toString(value.type));
  }
  return found;
}

// The module that each parameter belongs to, for layer-wise learning rates. It is the first numbered one,
// such as features.2.1, or else the innermost of a list of blocks, such as layers.2.blocks.17, if those are
// more.
std::map<std::string, std::string> layers_of_parameters(const nn::exported::Program& program) {
  static const Pattern first_numbered(R"((?s)((?:[^.]*\.)*?(?:[0-9]+\.)+).*)");
  static const Pattern last_block(R"((?s)(.*(?:blocks|layers?)\.[0-9]+\.).*)");
  std::map<std::string, std::string> best;
  std::size_t most = 0;
  for (const Pattern* pattern : {&first_numbered, &last_block}) {
    std::map<std::string, std::string> found;
    std::set<std::string> layers;
    for (const nn::exported::StoredTensor& stored : program.stored) {
      if (const std::optional<Names> layer = stored.is_parameter ? pattern->match(stored.name) : std::nullopt)
        layers.insert(found[stored.name] = (*layer)[1]);
    }
    if (layers.size() > most) std::tie(best, most) = std::pair(found, layers.size());
  }
  return best;
}

void take_exported_weights(nn::WeightReader& reader, const nn::exported::Program& program,
                           NetworkDefinition& network) {
  const std::map<std::string, std::string> modules = layers_of_parameters(program);
  std::vector<nn::Weight> weights;
  std::map<std::string, int> layers;
  std::size_t after_blocks = 0;
  for (const nn::exported::StoredTensor& stored : program.stored) {
    int layer = static_cast<int>(layers.size());
    if (modules.contains(stored.name)) {
      layer = layers.emplace(modules.at(stored.name), layer + 1).first->second;
      after_blocks = weights.size() + 1;
    }
    weights.push_back({.name = stored.name,
                       .pieces = {take_stored(reader, stored, program.values[stored.value])},
                       .role = stored.role,
                       .layer = layer,
                       .momentum = stored.momentum});
  }
  network.depth = static_cast<int>(layers.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (i >= after_blocks) weights[i].layer = network.depth + 1;
    network.weights.add(weights[i]);
  }
  for (const nn::exported::Node& node : program.nodes) {
    if (node.kind == nn::exported::Node::Kind::linear) network.weights.pack(node.linear);
  }
  network.unused = program.unused;
}

nn::exported::Program read_graph(nn::WeightReader& reader, std::size_t output) {
  const nn::Checkpoint& checkpoint = *reader.checkpoint();
  try {
    nn::exported::Program program = nn::exported::read_program(checkpoint.texts.at(nn::graph_text), output);
    if (program.values[program.input].type != at::kFloat)
      fail<InputError>("does not take fp32 or 16-bit pixels; export it with a normalised fp32 example");
    return program;
  } catch (const InputError& error) {
    const fs::path& file = checkpoint.files.empty() ? checkpoint.path : checkpoint.files.back();
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

void note_assumptions(nn::WeightReader& reader, const nn::exported::Program& program) {
  if (program.output_count > 1 && !reader.config().has("output"))
    reader.assume(fmt::format("the first of its {} outputs (config.output)", program.output_count));
  if (program.is_in_training_mode)
    reader.assume("that eval() would only turn off its dropout and stochastic depth and fix its batch norms");
  const auto makes_output = [&](const nn::exported::Node& node) {
    return (node.name == "linear" || node.name == "addmm") && node.outputs() == std::vector{program.output};
  };
  if (program.values[program.output].shape.size() == 2 && std::ranges::any_of(program.nodes, makes_output))
    reader.assume("that its last linear layer gives features and not class scores");
}

constexpr const char* causes_of_no_gradient =
    "torch.no_grad stops it, and so does activation checkpointing unless it has use_reentrant=False";

// What the export may have dropped leaves no trace, so it can only be warned of.
std::string training_caveat(const nn::exported::Program& program) {
  const auto shows_decomposition = [](const nn::exported::Node& node) {
    return node.name == "convolution" || node.name == "native_layer_norm" || node.name == "_softmax";
  };
  Names caveats;
  if (!program.is_in_training_mode) {
    caveats.emplace_back(
        "none of its layers is in training mode, so all its batch norms are trained unless batch_norm = "
        "\"frozen\"; if it was exported after eval(), stochastic depth and some dropout are lost, so export "
        "it "
        "after train()");
  }
  Names cut_off;
  for (const nn::exported::StoredTensor& stored : program.stored) {
    if (stored.requires_grad && stored.role == nn::Weight::Role::constant) cut_off.push_back(stored.name);
  }
  if (!cut_off.empty()) {
    caveats.push_back(fmt::format("no gradient reaches {}, such as '{}', since {}",
                                  counted(cut_off.size(), "parameter"), cut_off[0], causes_of_no_gradient));
  }
  if (std::ranges::any_of(program.nodes, shows_decomposition)) {
    caveats.emplace_back(
        "it seems to have been through run_decompositions(), which lets gradients into any region under "
        "torch.no_grad; export it without that call to keep them out");
  }
  return fmt::to_string(fmt::join(caveats, "; and "));
}

Model::Traits traits_of(const std::shared_ptr<const ExportedBackbone>& backbone, const ExportedAxes& axes) {
  const nn::exported::Program& program = backbone->program();
  const auto attends = [](const nn::exported::Node& node) {
    return node.kind == nn::exported::Node::Kind::attention || node.name.ends_with("softmax");
  };
  const auto is_trained = [](const nn::exported::StoredTensor& stored) {
    return stored.is_parameter && stored.role != nn::Weight::Role::constant;
  };
  Model::Traits traits{.family = axes.sees_one_frame() ? Model::Family::image_convolutional
                                                       : Model::Family::video_convolutional,
                       .is_exported = true,
                       .has_feature_maps = axes.output.find('h') != std::string::npos,
                       .waits_for_device = program.waits_for_device,
                       .why_unfit =
                           [backbone](const View& view) {
                             nn::exported::Symbols symbols;
                             return backbone->why_unfit(view, symbols);
                           },
                       .why_untrainable = program.why_untrainable,
                       .training_caveat = training_caveat(program)};
  if (std::ranges::any_of(program.nodes, attends))
    traits.family =
        axes.sees_one_frame() ? Model::Family::image_transformer : Model::Family::video_transformer;
  if (std::ranges::none_of(program.stored, is_trained))
    traits.why_untrainable = fmt::format("has no parameter that gets a gradient: {}", causes_of_no_gradient);
  return traits;
}

NetworkDefinition build_exported(nn::WeightReader& reader) {
  const auto output = reader.config().integer<std::size_t>(
      "output", 0, {}, "Which of the tensors that the module returns is the feature, counted from 0.");
  if (reader.checkpoint() == nullptr) {
    read_axes(reader, nullptr);
    return {};
  }
  nn::exported::Program program = read_graph(reader, output);
  const ExportedAxes axes = read_axes(reader, &program);
  note_assumptions(reader, program);
  const std::string file = reader.checkpoint()->path.string();
  const auto backbone = std::make_shared<const ExportedBackbone>(file, std::move(program), axes);
  NetworkDefinition network{.backbone = backbone, .traits = traits_of(backbone, axes)};
  take_exported_weights(reader, backbone->program(), network);

  const nn::exported::Size& rows = *backbone->input_size('h');
  const nn::exported::Size& columns = *backbone->input_size('w');
  Json sizes = {{"crop", {rows.example, columns.example}}};
  if (rows.is_fixed() || columns.is_fixed()) network.traits->fixed_view = sizes;
  if (const nn::exported::Size* frames = backbone->input_size('t')) {
    sizes["frames"] = frames->example;
    if (frames->is_fixed()) network.traits->fixed_view["frames"] = frames->example;
  }
  network.view.apply(as_settings(sizes, View::keys(), file));
  network.width = backbone->cost(network.view).width;
  return network;
}

}  // namespace

Architecture exported_architecture() {
  return {.name = "exported",
          .family = Model::Family::video_convolutional,  // Each graph's traits replace this.
          .contents = nn::Contents::exported_graph,
          .unused = {exported_head_name + std::string("."), "head.", "fc.", "classifier."},
          .layouts = {{.name = "exported"}},
          .head_name = exported_head_name,
          .build = build_exported};
}

}  // namespace reelmark::models
