// Trokens: Bi-MHM on tokens that follow tracked points, and that know how the points move.
#include "tasks/few_shot/matchers/trokens/trokens.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "tasks/few_shot/matchers/kinds.hpp"
#include "tasks/few_shot/matchers/provenance.hpp"
#include "models/model.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/on_devices.hpp"
#include "core/error.hpp"
#include "tasks/few_shot/matchers/trokens/clips.hpp"
#include "tasks/few_shot/matchers/trokens/training.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to the clips or the head changes tokens beyond rounding.
constexpr int tokens_version = 1;

NamedTensors weights_in(const Checkpoint& checkpoint, const TrokensHead& head) {
  return head.weights(0).read(checkpoint, nn::prefix_before(checkpoint, "time_pos_embed"),
                              {"dino.", "spatial_pos_embed", "pre_logits.", "head."});
}

// The authors' files hold their backbone too. It is compared by what it does, since layouts differ.
void require_same_backbone(const Checkpoint& checkpoint, const Network& network) {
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
  explicit Trokens(const Setting& settings)
      : options_(settings),
        episodic_(settings, {.queries = 6, .epochs = 50, .learning_rate = 1e-4, .validate_every = 5}) {}

  void open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) override {
    episodic_.open(dataset, tested, seed);
    tracking_ = std::make_shared<Tracking>(options_.tracking(seed));
    has_several_shots_ = tested.shape().shots > 1;
    if (episodic_.checkpoint())
      require_same_settings(*episodic_.checkpoint(), settings(),
                            {"points", "intra_motion", "inter_motion", "heads", "correct"});
  }

  Needs needs() const override {
    return {.tracking = tracking_, .point_tokens = has_several_shots_, .view = options_.default_view()};
  }

  void check(const Network& network, const View& view) const override {
    const TrokensHead head = options_.head(network, view);
    if (!episodic_.checkpoint()) return;
    require_same_backbone(*episodic_.checkpoint(), network);
    weights_in(*episodic_.checkpoint(), head);
  }

  Json settings() const override {
    Json json = options_.to_json();
    if (tracking_ && !tracking_->from_files) json["tracker_hash"] = tracking_->weights.hex();
    json.update(episodic_.settings());
    // As a number once it is settled, so that a training is the same whether or not the job spells it out.
    if (tracking_) json["train_shots"] = std::max<std::size_t>(1, episodic_.recipe().shots);
    return json;
  }

  std::vector<std::size_t> other_videos() const override { return episodic_.videos(); }
  Json training_key() const override { return episodic_.training_key(settings()); }

  void learn(const TaskData& data, const Cluster& cluster, double /*memory*/) const override {
    if (const auto config = episodic_.config(training_key(), data, cluster.world))
      train_trokens(*config, options_, episodic_, data, cluster);
  }

  Matcher set_up(const EpisodeContext& arena) const override {
    if (const Names quirks = options_.uncorrected(); !quirks.empty())
      spdlog::info("trokens keeps these quirks of the released code: {}", fmt::join(quirks, ", "));
    const TrackedVideos& tracked = *arena.data.tracked;
    const TrokensHead head = options_.head(*tracked.network, tracked.view);
    const EpisodicTraining::Weights learnt = episodic_.weights(training_key(), arena);
    const Json recipe = {{"tokens", tokens_version},
                         {"head", learnt.digest.hex()},
                         {"settings", options_.to_json()},
                         {"seed", episodic_.seed()},
                         {"backbone", arena.data.recipe}};
    StoredTokens stored{.folder = recipe_folder(arena.data.cache, recipe, "tokens")};
    for (const std::size_t video : arena.episodes.videos()) stored.keys.push_back(tracked.keys[video]);

    // A worker's activations come to some 50 times a video's tokens.
    const double workers_that_fit =
        arena.memory / (400.0 * static_cast<double>(head.frames * head.points * head.width));
    const CachedStage stage{.name = "tokens",
                            .recipe = recipe,
                            .folder = stored.folder,
                            .array = tracked.keeps_tokens ? "tokens" : "descriptor",
                            .shard_seconds = arena.data.save_seconds,
                            .workers = static_cast<std::size_t>(
                                std::clamp<double>(workers_that_fit, 1, arena.cluster.placement.threads))};
    const StageReport report = run_stage(stage, stored.keys, arena.cluster.world, [&] {
      return token_work(weights_in(learnt.checkpoint, head), arena);
    });

    Matcher matcher = token_matcher(stored, arena);
    matcher.chosen = learnt.chosen;
    matcher.details = learnt.details;
    matcher.details["tokens"] = {{"computed", report.computed}, {"reused", report.reused}};
    if (arena.cluster.world.is_root()) matcher.details["flops"] = flops(head, arena);
    return matcher;
  }

 private:
  VideoWork token_work(const NamedTensors& weights, const EpisodeContext& arena) const {
    using Loaded = std::pair<TrokensNetwork, NamedTensors>;
    const TrackedVideos& tracked = *arena.data.tracked;
    const auto networks =
        std::make_shared<OnDevices<Loaded>>(devices_of(arena.cluster.placement), [&](c10::Device device) {
          return Loaded(TrokensNetwork(tracked, options_, device), nn::moved_to(weights, device));
        });
    const auto tensor_cores = std::make_shared<nn::Tf32Scope>(arena.device(), arena.data.allows_tf32());
    return [&, networks, tensor_cores, reader = ClipReader(tracked, options_, episodic_.seed())](
               std::size_t row, std::size_t worker) {
      const TrackedClips clip = reader.for_test(arena.episodes.videos()[row]);
      return networks->use(worker, [&](const Loaded& loaded) {
        return StoredTokens::arrays_of(loaded.first({loaded.second}, clip).tokens[0], tracked.keeps_tokens);
      });
    };
  }

  // For one tested video, on average.
  Json flops(const TrokensHead& head, const EpisodeContext& arena) const {
    const TrackedVideos& tracked = *arena.data.tracked;
    const double frame = tracked.network->model->cost({.frames = 1, .crop = tracked.view.crop}).flops;
    const double backbone = frame * static_cast<double>(head.frames);
    double tracker = 0;
    for (const std::size_t video : arena.episodes.videos())
      tracker += tracking_->flops(tracked.tracks(video), frame);
    tracker /= static_cast<double>(arena.episodes.videos().size());
    return {{"head", head.flops()},
            {"backbone", backbone},
            {"tracker", tracker},
            {"total", head.flops() + backbone + tracker}};
  }

  TrokensOptions options_;
  EpisodicTraining episodic_;
  std::shared_ptr<const Tracking> tracking_;
  bool has_several_shots_ = false;
};

}  // namespace

MatcherKind trokens_kind() {
  return {.name = "trokens", .keys = EpisodicTraining::keys_with(TrokensOptions::keys()), .make = make_as<Trokens>};
}

}  // namespace reelmark
