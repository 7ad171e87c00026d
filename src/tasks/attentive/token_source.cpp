#include "tasks/attentive/token_source.hpp"

#include <c10/core/GradMode.h>

#include "engine/extractor.hpp"
#include "models/model.hpp"
#include "nn/pinned.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change alters the probabilities beyond rounding.
constexpr int probe_test_version = 1;

// From [inputs, ...] on the device to each input's tokens, [inputs, tokens, D].
using ToTokens = std::function<at::Tensor(const Batch&)>;

// Each layer is [sequences, tokens, D].
at::Tensor joined_layers(const std::vector<at::Tensor>& layers) {
  for (const at::Tensor& layer : layers) {
    if (layer.size(2) != layers[0].size(2)) {
      fail<InputError>("layers of {} and of {} channels cannot be joined", layers[0].size(2), layer.size(2));
    }
  }
  return layers.size() == 1 ? layers[0] : at::cat(layers, 1);
}

// Its output is [inputs, probes, classes].
Module probes_module(const Graph& graph, const ProbeWeights& weights, const std::string& precision,
                     const std::function<ToTokens(c10::Device)>& load_tokens) {
  const auto load = [=, name = graph.network().name](c10::Device device) -> Forward {
    const nn::Checkpoint checkpoint = weights.read();
    nn::WeightList list;
    std::vector<AttentiveProbe> probes;
    for (const std::string& prefix : weights.prefixes) {
      nn::WeightReader reader(&checkpoint, prefix);
      probes.push_back(take_probe(reader, list, prefix, weights.shape));
      reader.fill(0);
    }
    return [=, to_tokens = load_tokens(device),
            context = std::move(list).freeze(at::device(device).dtype(scalar_type(precision)))](
               const Batch& batch) {
      const at::Tensor tokens = to_tokens(batch);
      if (tokens.size(2) != weights.shape.width) {
        fail<InputError>("{}: is a probe for tokens of {} channels, but those of {} have {}",
                         checkpoint.path.string(), weights.shape.width, name, tokens.size(2));
      }
      return std::vector{probe_logits(context, probes, tokens).softmax(2).transpose(0, 1)};
    };
  };
  return {.name = graph.network().name + ", with its probe,",
          .load = load,
          .precision = precision,
          .weight_bytes = 4 * weights.prefixes.size() * weights.shape.parameters(),
          .fails_alone = true};
}

Arrays declare_probabilities(Graph& graph, Stage stage, Inference inference) {
  stage.name = "probing";
  stage.arrays = {"probabilities"};
  stage.kind = "scores";
  stage.recipe["version"] = probe_test_version;
  stage.recipe["precision"] = inference.module->precision;
  inference.reduce = [](std::size_t, const Outputs& crops) { return std::vector{crops.stacked().mean(0)}; };
  return graph.infer(std::move(stage), std::move(inference));
}

class CachedTokens final : public TokenSource {
 public:
  CachedTokens(Graph& graph, const std::vector<int>& layers) : graph_(graph) {
    for (const View::Order order : graph.orders()) {
      for (const int layer : layers) layers_[order].push_back(declare_tokens(graph, order, layer));
    }
  }

  // With several crops, each sample takes one at random.
  TokenFeed feed(c10::Device device, std::uint64_t seed) const override {
    return {.read =
                [=, this](std::size_t video, std::size_t number) {
                  const auto crop = static_cast<std::int64_t>(
                      RandomStream(seed, "crop", number).below(graph_.view().crops));
                  TokenFeed::Sample layers = read(video, View::Order::forward);
                  for (at::Tensor& layer : layers) layer = nn::pinned_for(layer, device);
                  for (at::Tensor& layer : layers) layer = layer.select(1, crop);
                  return layers;
                },
            .tokens =
                [device](const TokenFeed::Sample& sample, std::size_t /*number*/) {
                  std::vector<at::Tensor> clips;
                  for (const at::Tensor& layer : sample) {
                    for (const at::Tensor& clip : layer.unbind())
                      clips.push_back(clip.unsqueeze(0).to(device, /*non_blocking=*/true));
                  }
                  return joined_layers(clips)[0];
                }};
  }

  Arrays probabilities(const ProbeWeights& probes, const std::string& precision, const Videos& videos,
                       View::Order order) const override {
    Json recipe = {{"probes", probes.key}};
    for (const Arrays& layer : layers_.at(order)) recipe["tokens"].push_back(layer.recipe());
    const auto read_crops = [this, order](std::size_t video, const std::function<void(Inputs)>& emit) {
      std::vector<at::Tensor> layers = read(video, order);
      for (at::Tensor& layer : layers) layer = layer.transpose(0, 1).flatten(1, 2);
      emit(Inputs(joined_layers(layers)));
      return std::size_t{0};
    };
    const auto as_they_are = [](c10::Device) -> ToTokens {
      return [](const Batch& batch) { return batch.values; };
    };
    return declare_probabilities(
        graph_, {.recipe = recipe, .items = videos, .decodes = false},
        {.module = std::make_shared<Module>(probes_module(graph_, probes, precision, as_they_are)),
         .read_clips = read_crops});
  }

 private:
  // For each layer, fp16 [clips, crops, tokens, D].
  std::vector<at::Tensor> read(std::size_t video, View::Order order) const {
    std::vector<at::Tensor> layers;
    for (const Arrays& layer : layers_.at(order)) {
      const auto stored = std::make_shared<HalfMatrix>(layer.read_halves(video));
      const std::array shape = {static_cast<std::int64_t>(stored->rows),
                                static_cast<std::int64_t>(stored->columns)};
      layers.push_back(at::from_blob(
                           stored->bytes.data(), shape, [stored](void*) {}, at::dtype(at::kHalf))
                           .unflatten(0, {graph_.view().clips, graph_.view().crops, -1}));
    }
    return layers;
  }

  Graph& graph_;
  std::map<View::Order, std::vector<Arrays>> layers_;
};

// From clips to [sequences, tokens, D]. Consecutive clips form a sequence.
class ClipEncoder {
 public:
  ClipEncoder(const Network& network, std::vector<int> layers, c10::Device device)
      : network_(network.model->load(at::device(device).dtype(network.type()))), layers_(std::move(layers)) {}

  at::Tensor operator()(const nn::Pixels& clips, std::int64_t sequences) const {
    std::vector<at::Tensor> layers;
    for (const Features& layer :
         network_.backbone->features_at(network_.context, clips, Output::tokens, layers_))
      layers.push_back(layer.tokens.reshape({sequences, -1, layer.tokens.size(-1)}));
    return joined_layers(layers);
  }

 private:
  FrozenNetwork network_;
  std::vector<int> layers_;
};

// One input for each crop, with all its clips. Attention gives the same if every token is repeated equally
// often, so where a short video's clips are all alike, one stands for them.
Inputs clips_by_crop(Clips decoded, const View& view) {
  const auto clips = std::make_shared<const Clips>(std::move(decoded));
  int count = 1;
  for (int clip = 1; clip < view.clips; ++clip) {
    if (clips->original_of(clip * view.crops) != 0) count = view.clips;
  }
  Inputs inputs;
  inputs.shape = {count, view.frames, view.crop.height, view.crop.width, rgb_bytes};
  inputs.view = view;
  for (int crop = 0; crop < view.crops; ++crop) inputs.originals.push_back(clips->original_of(crop));
  inputs.copy = [=](int crop, std::uint8_t* out) {
    for (int clip = 0; clip < count; ++clip)
      clips->copy_input(clip * view.crops + crop, out + clip * view.input_bytes());
  };
  return inputs;
}

class FreshTokens final : public TokenSource {
 public:
  FreshTokens(Graph& graph, std::vector<int> layers, const Augmentation& augmentation)
      : graph_(graph), layers_(std::move(layers)), augmentation_(augmentation) {}

  TokenFeed feed(c10::Device device, std::uint64_t seed) const override {
    const auto read = [=, this](std::size_t video, std::size_t number) {
      const FrameTimes& times = graph_.frame_times(video);
      const std::vector<std::size_t> frames =
          joined_training_frames(graph_.view(), times, RandomStream(seed, "frames", number));
      at::Tensor bytes;
      graph_.read_video(video, [&] {
        bytes = read_clip(graph_.source(video), times.frames, frames, graph_.view(), augmentation_);
      });
      return TokenFeed::Sample{nn::pinned_for(bytes, device)};
    };
    const auto tokens = [=, this, encoder = ClipEncoder(graph_.network(), layers_, device)](
                            const TokenFeed::Sample& sample, std::size_t number) {
      const c10::NoGradGuard frozen;
      std::vector<at::Tensor> clips = sample[0].to(device, /*non_blocking=*/true).chunk(graph_.view().clips);
      for (std::size_t i = 0; i < clips.size(); ++i) {
        clips[i] = augmented(clips[i], graph_.view(), augmentation_,
                             RandomStream(seed, "augment", number * clips.size() + i));
      }
      return encoder(at::stack(clips), 1)[0];
    };
    return {.read = read, .tokens = tokens};
  }

  Arrays probabilities(const ProbeWeights& probes, const std::string& precision, const Videos& videos,
                       View::Order order) const override {
    const Network& network = graph_.network();
    View view = graph_.view();
    view.order = order;
    Module module = probes_module(graph_, probes, precision, [this](c10::Device device) -> ToTokens {
      return [encoder = ClipEncoder(graph_.network(), layers_, device)](const Batch& batch) {
        return encoder({batch.values.flatten(0, 1), batch.view}, batch.values.size(0));
      };
    });
    module.weight_bytes += network.model->loaded_bytes(network.type());

    const Backbone::Cost clip = network.model->cost(view);
    const double probing = static_cast<double>(probes.prefixes.size()) *
                           probes.shape.flops(clip.tokens * view.clips * std::ssize(layers_));
    const auto read_crops = [this, view](std::size_t video, const std::function<void(Inputs)>& emit) {
      DecodedVideo decoded = decode_views(graph_.source(video), {&view, 1});
      emit(clips_by_crop(std::move(decoded.views[0]), view));
      return decoded.damaged_frames[0];
    };
    return declare_probabilities(
        graph_,
        {.recipe = {{"probes", probes.key}, {"network", graph_.recipe_in(view)}, {"layers", layers_}},
         .items = videos,
         .cost = [each = Cost{.flops = view.inputs() * clip.flops + view.crops * probing}](
                     std::size_t) { return each; }},
        {.module = std::make_shared<Module>(std::move(module)),
         .read_clips = read_crops,
         .clips_key = view.to_json()});
  }

 private:
  Graph& graph_;
  std::vector<int> layers_;
  Augmentation augmentation_;
};

}  // namespace

std::unique_ptr<TokenSource> cached_tokens(Graph& graph, const std::vector<int>& layers) {
  return std::make_unique<CachedTokens>(graph, layers);
}

std::unique_ptr<TokenSource> fresh_tokens(Graph& graph, const std::vector<int>& layers,
                                          const Augmentation& augmentation) {
  return std::make_unique<FreshTokens>(graph, layers, augmentation);
}

void require_layers(const Network& network, std::span<const int> layers, const Setting& origin) {
  const int depth = network.model->depth();
  if (layers.empty() || layers.front() < 1 || layers.back() > depth ||
      std::ranges::adjacent_find(layers, std::greater_equal()) != layers.end()) {
    origin.reject(fmt::format("the probe needs the blocks {}, but {} has {}", layers, network.name,
                              counted(depth, "block")));
  }
}

}  // namespace reelmark::tasks
