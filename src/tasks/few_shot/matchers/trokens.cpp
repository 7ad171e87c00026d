// Trokens: Bi-MHM on tokens that follow tracked points, and that know how the points move.
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "models/model.hpp"
#include "tasks/few_shot/matchers/provenance.hpp"
#include "tasks/few_shot/matchers/trokens/clips.hpp"
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to the clips or the head changes tokens beyond rounding.
constexpr int tokens_version = 1;

nn::NamedTensors weights_in(const nn::Checkpoint& checkpoint, const TrokensHead& head) {
  return head.weights(0).read(checkpoint, nn::prefix_before(checkpoint, "time_pos_embed"),
                              {"dino.", "spatial_pos_embed", "pre_logits.", "head."});
}

// The authors' files hold their backbone too. It is compared by what it does, since layouts differ.
void require_same_backbone(const nn::Checkpoint& checkpoint, const Network& network) {
  const std::string prefix = nn::prefix_before(checkpoint, "time_pos_embed") + "dino.";
  if (!checkpoint.tensors.contains(prefix + "cls_token")) return;
  const std::string settings =
      fmt::format("prefix = {}\nconfig.num_attention_heads = {}", to_text(prefix),
                  to_text(network.model->identity()["config"]["num_attention_heads"]));
  const Model own(checkpoint, parse_toml(settings, checkpoint.path.string(), {}, false), 0);
  const at::Tensor frame = at::rand({1, 1, 28, 28, 3}, nn::generator_for(0, "a frame"));
  const auto tokens_of = [&](const Model& model) {
    return model.for_patch_tokens().load(at::kFloat)(frame, Output::tokens).tokens;
  };
  const at::Tensor expected = tokens_of(own);
  const at::Tensor found = tokens_of(*network.model);
  if (found.sizes() == expected.sizes() &&
      (found - expected).norm().item<double>() <= 0.02 * expected.norm().item<double>())
    return;
  fail<InputError>(
      "{}: was trained on another backbone than the model {}; give the same file as the model's weights",
      checkpoint.path.string(), network.name);
}

class Trokens final : public Method {
 public:
  explicit Trokens(const Options& given)
      : Method(given),
        trokens_(options),
        episodic_(options, {.queries = 6, .epochs = 50, .learning_rate = 1e-4, .validate_every = 5}) {}

  Needs needs() const override {
    return {.videos = true,
            .why_unsuited = [](const Network& network) -> std::string {
              if (network.model->family() == Model::Family::image_transformer &&
                  !network.model->traits().is_exported)
                return "";
              return fmt::format(
                  "needs the patch tokens of a built-in image transformer such as DINOv2, which the model {} "
                  "does not give",
                  network.name);
            },
            .subject = "trokens"};
  }

  VideoLists open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) override {
    VideoLists videos = episodic_.open(dataset, tested, seed);
    tracking_ = trokens_.tracking(seed);
    if (tracking_.tracker) options.record("tracker_hash", tracking_.tracker->weights.hex());
    // As a number, so that a training is the same whether or not the job spells it out.
    options.record("train_shots", std::max<std::size_t>(1, episodic_.recipe().shots));
    has_several_shots_ = tested.shape().shots > 1;
    if (episodic_.checkpoint())
      require_same_settings(*episodic_.checkpoint(), settings(),
                            {"points", "intra_motion", "inter_motion", "heads", "correct"});
    return videos;
  }

  void plan(Graph& graph, double memory) override {
    if (graph.orders().size() > 1) options.table().reject("Trokens' tracks cannot be audited");
    tracked_.emplace(graph, tracking_, trokens_.default_view());
    head_ = trokens_.head(graph.network(), graph.view());
    if (episodic_.checkpoint()) {
      require_same_backbone(*episodic_.checkpoint(), graph.network());
      weights_in(*episodic_.checkpoint(), head_);
    }
    episodic_.plan(graph, std::bind_front(&TrackedVideos::key, &*tracked_),
                   [this](TrainConfig config, const Cluster& cluster) {
                     train_trokens(std::move(config), trokens_, episodic_, *tracked_, cluster);
                   });
    graph.after_training([this, &graph, memory](const Cluster& cluster) {
      trained_ = episodic_.weights(graph, cluster);
      tokens_ = infer_tokens(graph, memory);
    });
  }

  Matcher set_up(const EpisodeContext& context) const override {
    if (const Names quirks = trokens_.uncorrected(); !quirks.empty())
      spdlog::info("trokens keeps these quirks of the released code: {}", fmt::join(quirks, ", "));
    StoredTokens stored{.folder = tokens_.folder()};
    for (const std::size_t video : context.episodes.videos()) stored.keys.push_back(tokens_.key(video));
    Matcher matcher = token_matcher(stored, context);
    matcher.chosen = trained_.chosen;
    matcher.details = trained_.details;
    matcher.details["tokens"] = {{"computed", tokens_.computed()},
                                 {"reused", stored.keys.size() - tokens_.computed()}};
    if (context.cluster.world.is_root()) matcher.details["flops"] = flops(context);
    return matcher;
  }

 private:
  // One shot needs only each frame's descriptor, and several need the tokens of every point too.
  Arrays infer_tokens(Graph& graph, double memory) const {
    const Json clips = {
        {"settings", trokens_.settings}, {"seed", episodic_.seed()}, {"backbone", graph.recipe()}};
    Stage stage{.name = "tokens",
                .recipe = {{"tokens", tokens_version}, {"head", trained_.digest.hex()}},
                .arrays = {"descriptor"},
                .items = graph.listed().test,
                .key = std::bind_front(&TrackedVideos::key, &*tracked_),
                .kind = "tokens"};
    stage.recipe.update(clips);
    if (has_several_shots_) stage.arrays.emplace_back("tokens");

    Module module = trokens_module(
        graph, trokens_, [this] { return weights_in(trained_.checkpoint, head_); }, has_several_shots_);
    // A video's activations come to some 50 times its tokens.
    module.max_in_flight = static_cast<std::size_t>(
        memory / (400.0 * static_cast<double>(head_.frames * head_.points * head_.width)));
    const ClipReader reader(*tracked_, trokens_, episodic_.seed());
    const auto read_clips = [reader](std::size_t video, const auto& emit) {
      emit(reader.for_test(video).as_inputs());
      return 0;  // The stage that made the tracks has already counted the damaged frames.
    };
    return graph.infer(std::move(stage),
                       {.module = std::make_shared<Module>(std::move(module)),
                        .read_clips = read_clips,
                        .clips_key = clips,
                        .reduce = [](std::size_t, const Outputs& outputs) { return outputs.rows[0]; }});
  }

  // For one tested video, on average.
  Json flops(const EpisodeContext& context) const {
    const double frame =
        context.graph.network().model->cost({.frames = 1, .crop = context.graph.view().crop}).flops;
    const double backbone = frame * static_cast<double>(head_.frames);
    double tracker = 0;
    for (const std::size_t video : context.episodes.videos())
      tracker += tracking_.flops(tracked_->tracks(video), frame);
    tracker /= static_cast<double>(context.episodes.videos().size());
    return {{"head", head_.flops()},
            {"backbone", backbone},
            {"tracker", tracker},
            {"total", head_.flops() + backbone + tracker}};
  }

  TrokensOptions trokens_;
  EpisodicTraining episodic_;
  Tracking tracking_;
  bool has_several_shots_ = false;
  std::optional<TrackedVideos> tracked_;
  TrokensHead head_;
  EpisodicTraining::Weights trained_;
  Arrays tokens_;
};

}  // namespace

MatcherKind trokens_kind() {
  return {.name = "trokens",
          .summary = "Trains or loads Trokens, which matches DINOv2's tokens along the tracks of points.",
          .make = make_as<Trokens>};
}

}  // namespace reelmark::tasks
