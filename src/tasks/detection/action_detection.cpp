#include <bit>
#include <sstream>

#include "core/files.hpp"
#include "dist/devices.hpp"
#include "engine/feature_maps.hpp"
#include "models/model.hpp"
#include "nn/ops/matrices.hpp"
#include "nn/ops/roi_align.hpp"
#include "tasks/detection/keyframes.hpp"
#include "tasks/finetune/batches.hpp"
#include "tasks/finetune/tuning.hpp"
#include "tasks/submission.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::int64_t bins = 7;

// Whether the model takes no other size than the view's crop.
bool has_fixed_size(const Model& model) { return !model.is_convolutional(); }

// An exported graph may have been given only some sizes.
bool takes_any_width(const Graph& graph) {
  const auto& why_unfit = graph.network().model->traits().why_unfit;
  View wider = graph.view();
  ++wider.crop.width;
  return !why_unfit || why_unfit(wider).empty();
}

// A backbone, each person's features pooled from its map, and a linear head.
class BoxNetwork {
 public:
  // `precision` is that of matrix products. An image model runs frozen if only the head is trained.
  BoxNetwork(const Graph& graph, const Tunable& tunable, const Recipe& recipe, const std::string& precision,
             c10::Device device)
      : view_(graph.view()),
        device_(device),
        has_fixed_size_(has_fixed_size(*graph.network().model)),
        tunable_(&tunable) {
    if (!graph.network().model->is_image_model() || recipe.trained != "head") return;
    // Batch norm with the batch's statistics is not the frozen network.
    const bool has_batch_norm =
        std::ranges::count(tunable.weights, nn::Weight::Role::statistic, &nn::Weight::role) > 0;
    if (has_batch_norm && recipe.batch_norm == "batch") return;
    Network network = graph.network();
    network.precision = precision;
    frozen_.emplace(network, view_, device);
  }

  // From clips as bytes, and the boxes of each, to [people of all the clips, classes].
  at::Tensor logits(const nn::Context& context, const at::Tensor& bytes, std::span<const at::Tensor> boxes,
                    double dropout) const {
    const at::Tensor maps =
        (frozen_ ? (*frozen_)(bytes)
                 : tunable_->backbone->forward(context, {bytes.to(device_), view_}, Output::tokens).tokens)
            .mean(1);
    // A convolution's last cell may overhang the frame, and a patch never does.
    const auto cell = static_cast<double>(
        has_fixed_size_ ? bytes.size(2) / maps.size(1)
                        : std::bit_ceil<std::uint64_t>((bytes.size(2) - 1) / maps.size(1) + 1));
    std::vector<at::Tensor> parts;
    for (const at::Tensor& of_clip : boxes) {
      const auto box = of_clip.accessor<double, 2>();
      std::vector<nn::Region> regions;
      for (std::int64_t i = 0; i < box.size(0); ++i)
        regions.push_back({box[i][0] / cell, box[i][1] / cell, box[i][2] / cell, box[i][3] / cell});
      parts.push_back(nn::roi_align(maps[std::ssize(parts)], regions, bins).amax({1, 2}));
    }
    return head_outputs(*tunable_, context, at::cat(parts), dropout);
  }

 private:
  View view_;
  c10::Device device_;
  bool has_fixed_size_;
  std::optional<FeatureMaps> frozen_;
  const Tunable* tunable_;
};

// Raise this whenever a change to the clips or the head changes the scores beyond rounding.
constexpr int detection_version = 1;

class ActionDetection final : public TuningTask {
 public:
  explicit ActionDetection(const Options& options) : TuningTask(options, "action_detection") {
    options.record("boxes", "detected");
    min_score_ = options.number("box_threshold", 0.9, {0, 1},
                                "A detector's boxes are used if they score at least this.");
    submission_.emplace("ava", options);
    read_recipe_keys({"repeats", "smoothing"}, {"scales", "flip"});
  }

  Evaluation open(const Dataset& dataset) override {
    annotations_ = &dataset.annotations_as<KeyframeAnnotations>();
    if (annotations_->tests_on_truth) options_.record("boxes", "truth");
    VideoLists videos{.test = submission_->videos(
                          dataset, fmt::format("box that scores {} or more", min_score_),
                          [&](std::size_t video) { return has_keyframes(dataset, video, choice(false)); })};
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      if (dataset.videos[video].split == Split::train && has_keyframes(dataset, video, choice(true)))
        videos.train.push_back(video);
    }
    if (videos.train.empty())
      options_.table().reject(dataset.source.string() + " has no box in the split 'train'");
    return {.videos = videos, .primary_metric = "map"};
  }

  void plan(Graph& graph) override {
    const Model& model = *graph.network().model;
    std::string default_name =
        model.family() == Model::Family::video_transformer ? "boxes_vit" : "boxes_frozen";
    if (model.family() == Model::Family::video_convolutional) default_name = "severe_ava";
    const NamedRecipe named = recipe_or(default_name);
    outputs_ = graph.dataset().classes;
    make_tunable_ = [&model](const View& view) {
      Tunable network = model.for_patch_tokens().tunable(view);
      network.width =
          network.backbone->cost(view).token_width;  // The head sees tokens, and not the pooled feature.
      return network;
    };
    plan_with(
        graph, named, named.recipe,
        named.name == default_name && std::ranges::count(named.benchmarks, graph.dataset().benchmark) > 0,
        Timing::timestamps);

    if (const View& view = graph.view(); view.inputs() > 1 || (view.sampling != View::Sampling::stride &&
                                                               view.sampling != View::Sampling::fps))
      options_.table().reject("takes one clip and one crop round each keyframe, with a stride or an fps");
    graph.then([this, &graph](const Cluster&) { fail_short_videos(graph); });
  }

 private:
  bool needs_feature_maps() const override { return true; }
  BoxChoice choice(bool trains) const { return {.min_score = min_score_, .trains = trains}; }
  std::vector<Keyframe> keyframes(const Graph& graph, bool trains) const {
    return keyframes_of(graph, trains ? graph.train_videos() : graph.test_videos(), choice(trains));
  }

  void fail_short_videos(Graph& graph) const {
    for (const std::size_t video : graph.without_failed(graph.listed().all)) {
      const Keyframe last =
          keyframes_of(graph, {&video, 1}, choice(std::ranges::binary_search(graph.listed().train, video)))
              .back();
      const FrameTimes& times = graph.frame_times(video);
      const double end =
          graph.dataset().videos[video].segment.start + static_cast<double>(times.frames) / times.fps;
      if (last.seconds <= end + 2 / times.fps) continue;  // Decoders differ by a frame or two at the end.
      graph.fail_video(video, fmt::format("ends after {:.1f} s, before its keyframe {}{}", end, last.stamp,
                                          annotations_->timestamps_are_frames ? "" : cut_video_hint));
    }
  }

  Json training_key(const Graph& graph, const std::string& /*select*/) const override {
    return {{"detection", detection_version},
            {"keyframes", digest_of_run(graph, keyframes(graph, true), true).hex()}};
  }

  Workload workload(const Graph& graph) const override {
    const std::size_t items = keyframes(graph, true).size();
    return {.items = items,
            .trained = recipe_.epochs * recipe_.clips_per_epoch * items,
            .tested = keyframes(graph, false).size()};
  }

  void train(const Graph& graph, Finetuning& finetuning, TrainConfig& config,
             const Cluster& cluster) const override {
    const Recipe& recipe = finetuning.recipe;
    const std::vector<Keyframe> all = keyframes(graph, true);
    const BoxNetwork network(graph, tunable_, recipe, training_precision(graph),
                             devices_of(cluster.placement)[0]);
    using Sample = std::pair<const Keyframe*, KeyframeClip>;
    Batches<Sample> batches(
        recipe, all.size(), finetuning.seed, cluster, [&](std::size_t use, std::size_t number) {
          Sample sample(&all[use % all.size()], {});
          graph.read_video(sample.first->video, [&] {
            sample.second = training_clip(graph, *sample.first, recipe.augment,
                                          RandomStream(finetuning.seed, "augment", number));
          });
          return sample;
        });
    finetuning.loss = [&](const nn::Context& context, std::size_t step, std::size_t micro_batch) {
      std::vector<at::Tensor> clips;
      std::vector<at::Tensor> boxes;
      std::vector<const Person*> people;
      for (std::size_t place = recipe.micro_batch_begin(micro_batch);
           place < recipe.micro_batch_begin(micro_batch + 1); ++place) {
        const auto& [keyframe, clip] = batches.next(step);
        clips.push_back(clip.bytes);
        boxes.push_back(clip.boxes);
        people.insert(people.end(), keyframe->people.begin(), keyframe->people.end());
      }
      Matrix targets(people.size(), finetuning.classes);
      for (std::size_t i = 0; i < people.size(); ++i) {
        for (const int action : people[i]->actions) targets.row(i)[action - 1] = 1;
      }
      const at::Tensor logits = network.logits(context, at::stack(clips), boxes, recipe.dropout);
      // The targets are copied, because the backward pass outlives the matrix.
      return at::binary_cross_entropy_with_logits(logits, nn::as_tensor(targets, logits.device()).clone());
    };
    config.steps_per_epoch = batches.per_epoch();
    finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
  }

  // Keyframes have different numbers of people, so the output [clips, people, classes] is padded.
  Forward load(const Graph& graph, const nn::NamedTensors& weights, c10::Device device) const {
    const BoxNetwork network(graph, tunable_, recipe_, graph.network().precision, device);
    const nn::Context context{nn::moved_to(weights, device), graph.network().type()};
    return [network, context](const Batch& batch) {
      std::vector<at::Tensor> boxes;
      std::vector<std::int64_t> people;
      for (const Arguments& each : batch.arguments) people.push_back(boxes.emplace_back(each[0]).size(0));
      const at::Tensor logits = network.logits(context, batch.values, boxes, 0).cpu();
      return std::vector{at::pad_sequence(logits.split_with_sizes(people), /*batch_first=*/true)};
    };
  }

  // An item is a run of keyframes that share their frames.
  std::vector<Arrays> test(Graph& graph, const TunedWeights& weights,
                           std::span<const View::Order> /*orders*/) override {
    tested_ = keyframes(graph, false);
    runs_ = runs_of(tested_);
    const bool squashes = has_fixed_size(*graph.network().model) || !takes_any_width(graph);
    const Stage stage{
        .name = "detecting",
        .recipe = {{"detection", detection_version},
                   {"finetuned", weights.key},
                   {"network", tested_network(graph)}},
        .items = indices_below(runs_.size()),
        .video_of = [this](std::size_t run) { return runs_[run][0].video; },
        .key = [this, &graph](std::size_t run) { return digest_of_run(graph, runs_[run], false); }};
    const auto load_on = [this, &graph, weights](c10::Device device) {
      return load(graph, weights.read(), device);
    };
    const auto read_clips = [this, &graph, squashes](std::size_t run, const auto& emit) {
      for (const KeyframeClip& clip : test_clips(graph, runs_[run], squashes))
        emit(Inputs(clip.bytes.unsqueeze(0), {}, {{clip.boxes}}));
      return 0;  // need_frame_times() has already counted the damaged frames.
    };
    const auto reduce = [this](std::size_t run, const Outputs& outputs) {
      std::vector<at::Tensor> logits;
      for (const Keyframe& keyframe : runs_[run])
        logits.push_back(outputs.rows[logits.size()][0].slice(0, 0, std::ssize(keyframe.people)));
      return std::vector{at::cat(logits).sigmoid()};
    };
    return {graph.infer(stage, {.module = std::make_shared<Module>(tuned_module(graph, load_on)),
                                .read_clips = read_clips,
                                .clips_key = {graph.view().to_json(), squashes},
                                .reduce = reduce})};
  }

  Scores score_test(const Graph& graph, const Arrays& outputs, const Cluster& cluster) const override {
    std::vector<std::size_t> runs = indices_below(runs_.size());
    std::erase_if(runs, [&](std::size_t run) { return graph.has_failed(runs_[run][0].video); });
    const std::vector<Matrix> scores = outputs.read(runs);
    return submission_->write_and_score(graph, cluster, request(graph), ".csv", [&](std::ostream& out) {
      for (std::size_t i = 0; i < runs.size(); ++i)
        write_detections(out, graph.dataset(), runs_[runs[i]], scores[i]);
    });
  }

  ScoreRequest request(const Graph& graph) const {
    const Split split = submission_->split(graph.dataset());
    ScoreRequest request{.label_map = annotations_->label_map};
    if (annotations_->excluded.contains(split)) request.exclude = annotations_->excluded.at(split);
    if (annotations_->truth.contains(split)) request.truth = {annotations_->truth.at(split)};
    if (annotations_->timestamps_are_frames) {
      std::ostringstream truth;
      write_truth(truth, graph.dataset(), split);
      request.truth = {graph.out() /
                       fmt::format("submissions/{}-{}-truth.csv", graph.name(), name_of(split))};
      write_atomically(request.truth[0], truth.view());
    }
    return request;
  }

  double min_score_ = 0;
  std::optional<Submission> submission_;
  const KeyframeAnnotations* annotations_ = nullptr;
  std::vector<Keyframe> tested_;
  std::vector<std::span<const Keyframe>> runs_;
};

}  // namespace

TaskKind action_detection_task() {
  return {
      .name = "action_detection",
      .summary =
          "Finetunes the network to name the actions of each person in a keyframe, and reports AVA's mAP.",
      .make = make_task<ActionDetection>,
      .formats = {"ava", "ucf101_24"},
      .memory_advice = TuningTask::memory_advice};
}

}  // namespace reelmark::tasks
