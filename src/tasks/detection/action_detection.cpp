#include <sstream>
#include "tasks/bad_video.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/finetune/batches.hpp"
#include "tasks/finetune/tuning.hpp"
#include "tasks/submission.hpp"
#include "tasks/detection/box_network.hpp"
#include "tasks/detection/keyframes.hpp"
#include "dist/devices.hpp"
#include "models/model.hpp"
#include "nn/weight_list.hpp"
#include "nn/ops/matrices.hpp"
#include "engine/survey.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/stages.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to the clips or the head changes the scores beyond rounding.
constexpr int detection_version = 1;

const std::vector<Preset>& detection_presets() {
  static const std::string once = "clips = 1\ncrops = 1\n";
  static const std::string wider_scales = "augment.scales = [1.14, 1.43]\n";
  static const std::vector<Preset> all = {
      {.name = "severe_ava",
       .base = "severe_charades",
       .source = "SEVERE",
       .benchmarks = {"ava"},
       .keys = fmt::format(
           "learning_rate = 0.1\nweight_decay = 1e-7\nbatch_size = 32\nmicro_batch = 8\nepochs = 20\n"
           "milestones = [10, 15]\n"
           "warmup_epochs = 5\nwarmup_rate = 1.25e-4\nprecise_norm_batches = 0\naugment.scales = [{}, {}]",
           256.0 / 112, 320.0 / 112),
       .view = once + "stride = 2\nstride_fps = 30"},
      {.name = "boxes_vit",
       .keys = wider_scales +
               "optimiser = 'adamw'\nlearning_rate = 2.5e-4\nrate_batch = 256\nweight_decay = 0.05\n"
               "undecayed = 'vectors'\nlayer_decay = 0.75\nbatch_size = 128\nmicro_batch = 8\nepochs = 30\n"
               "schedule = 'cosine'\nwarmup_epochs = 5\ndrop_path = 0.2\nhead_std = 0.01",
       .view = once + "stride = 4\nstride_fps = 30",
       .augmentation = Augmentation::charades},
      {.name = "boxes_frozen",
       .keys = wider_scales +
               "trained = 'head'\nbatch_norm = 'frozen'\noptimiser = 'adamw'\nlearning_rate = 1e-3\n"
               "batch_size = 64\nmicro_batch = 8\nepochs = 10\nschedule = 'cosine'\nhead_std = 0.01",
       .view = once + "stride = 4\nstride_fps = 30",
       .augmentation = Augmentation::charades}};
  return all;
}

class ActionDetection final : public Task {
 public:
  ActionDetection(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        min_score_(settings.number_or("box_threshold", 0.9, 0, 1)),
        submission_("ava", settings),
        tuning_(settings, seed, detection_presets()) {
    if (const Setting* augment = settings.find("augment")) augment->allow_keys({"scales", "flip"});
  }

  void open(const Dataset& dataset) override {
    dataset_ = &dataset;
    test_ =
        submission_.videos(dataset, fmt::format("box that scores {} or more", min_score_),
                           [&](std::size_t video) { return has_keyframes(dataset, video, choice(false)); });
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      if (dataset.videos[video].split == Split::train && has_keyframes(dataset, video, choice(true)))
        train_.push_back(video);
    }
    if (train_.empty()) origin_.reject(dataset.source.string() + " has no box in the split 'train'");
  }

  void adopt(const Network& network) override {
    const Model& model = *network.model;
    if (!gives_feature_maps(model))
      origin_.reject(fmt::format("needs a map of features, which the model {} does not give", network.name));
    const Model::Family family = model.family();
    const Preset& usual = detection_presets()[family == Model::Family::convolutional
                                                  ? 0
                                                  : (family == Model::Family::video_transformer ? 1 : 2)];
    const Preset& preset = tuning_.preset_or(&usual);
    tuning_.adopt(preset, preset.recipe(), model,
                  &preset == &usual && std::ranges::count(preset.benchmarks, dataset_->benchmark) > 0);
  }

  void check(const Network& /*network*/, const View& view) const override {
    if (view.inputs() > 1 ||
        (view.sampling != View::Sampling::stride && view.sampling != View::Sampling::fps))
      origin_.reject("takes one clip and one crop round each keyframe, with a stride or an fps");
  }

  Needs needs() const override {
    return {.pixels = true, .view = tuning_.view(), .any_family = true, .timing = Timing::timestamps};
  }
  std::string primary_metric() const override { return "map"; }

  Json settings() const override {
    const bool on_truth = dataset_ != nullptr && annotations().tests_on_truth;
    return tuning_.settings(
        submission_.settings({{"boxes", on_truth ? "truth" : "detected"}, {"box_threshold", min_score_}}));
  }

  Videos videos(const Dataset& /*dataset*/) const override { return joined({train_, test_}); }
  Json counts(const TaskData& data) const override { return split_counts(data, train_, {}, test_); }

  std::optional<std::string> mismatch(const TaskData& data, std::size_t video) const override {
    const bool trains = std::ranges::binary_search(train_, video);
    const Keyframe last = keyframes_of(data, {&video, 1}, choice(trains)).back();
    const VideoLength& length = data.lengths->at(video);
    const double end =
        dataset_->videos[video].segment.start + static_cast<double>(length.frames) / length.fps;
    if (last.seconds <= end + 2 / length.fps) return {};  // Decoders differ by a frame or two at the end.
    return fmt::format("ends after {:.1f} s, before its keyframe {}{}", end, last.stamp,
                       annotations().stamps_are_frames ? "" : cut_video_hint);
  }

  std::optional<CostEstimate> effort(const TaskData& data) const override {
    const std::vector<Keyframe> train = keyframes_of(data, data.without_failed(train_), choice(true));
    const Recipe& recipe = tuning_.recipe();
    return tuning_.effort(data, folder(data, train), recipe.epochs * recipe.clips_per_epoch * train.size(),
                          keyframes_of(data, data.without_failed(test_), choice(false)).size());
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const std::vector<Keyframe> train = keyframes_of(data, data.without_failed(train_), choice(true));
    const std::vector<Keyframe> test = keyframes_of(data, data.without_failed(test_), choice(false));
    if (train.empty() || test.empty()) fail("too few videos are left to train and test on");
    const BoxNetwork network(data, tuning_.recipe(), tuning_.precision_on(data),
                             devices_of(cluster.placement)[0]);
    const Tuning::Outcome tuned =
        tuning_.provide(data, cluster, network.tunable(), folder(data, train), train.size(),
                        dataset_->classes, "last", [&](Finetuning& finetuning, TrainConfig& config) {
                          learn_from(train, network, data, cluster, finetuning, config);
                        });
    Scores scores = examine(test, tuned, data, cluster);
    scores.chosen = tuned.chosen;
    scores.details.update(tuned.details);
    return scores;
  }

 private:
  const KeyframeAnnotations& annotations() const { return dataset_->annotations_as<KeyframeAnnotations>(); }
  BoxChoice choice(bool trains) const { return {.min_score = min_score_, .trains = trains}; }

  fs::path folder(const TaskData& data, std::span<const Keyframe> train) const {
    return tuning_.folder(
        data, {{"detection", detection_version}, {"keyframes", digest_of_run(data, train, true).hex()}});
  }

  static void learn_from(std::span<const Keyframe> train, const BoxNetwork& network, const TaskData& data,
                         const Cluster& cluster, Finetuning& finetuning, TrainConfig& config) {
    const Recipe& recipe = finetuning.recipe;
    using Sample = std::pair<const Keyframe*, KeyframeClip>;
    Batches<Sample> batches(
        recipe, train.size(), finetuning.seed, cluster, [&](std::size_t use, std::size_t number) {
          const Keyframe& keyframe = train[use % train.size()];
          return reading_video(data, keyframe.video, [&] {
            return Sample(&keyframe, training_clip(data, keyframe, recipe.augment,
                                                   RandomStream(finetuning.seed, "augment", number)));
          });
        });
    finetuning.loss = [&](const nn::Context& forward, std::size_t step, std::size_t pass) {
      std::vector<KeyframeClip> clips;
      std::vector<const Person*> people;
      for (std::size_t place = recipe.pass_begin(pass); place < recipe.pass_begin(pass + 1); ++place) {
        const auto& [keyframe, clip] = batches.next(step);
        clips.push_back(clip);
        people.insert(people.end(), keyframe->people.begin(), keyframe->people.end());
      }
      Matrix targets(people.size(), finetuning.classes);
      for (std::size_t i = 0; i < people.size(); ++i) {
        for (const int action : people[i]->actions) targets.row(i)[action - 1] = 1;
      }
      const at::Tensor logits = network.logits(forward, clips, recipe.dropout);
      // The backward pass outlives the matrix.
      return at::binary_cross_entropy_with_logits(logits, as_tensor(targets, logits.device()).clone());
    };
    config.steps_per_epoch = batches.per_epoch();
    finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
  }

  Scores examine(std::span<const Keyframe> test, const Tuning::Outcome& tuned, const TaskData& data,
                 const Cluster& cluster) const {
    const std::vector<std::span<const Keyframe>> runs = runs_of(test);
    std::vector<Digest> keys;
    Videos videos;
    for (const auto& run : runs) {
      keys.push_back(digest_of_run(data, run, false));
      videos.push_back(run[0].video);
    }
    const CachedStage stage = cached_stage("detecting",
                                           {{"detection", detection_version},
                                            {"finetuned", tuned.key},
                                            {"network", tuning_.tested_network(data)}},
                                           data, cluster.placement.threads);
    const StageReport report = run_stage(stage, keys, cluster.world, [&]() -> VideoWork {
      const c10::Device device = devices_of(cluster.placement)[0];
      const std::string& precision = data.network->precision;
      return [&, network = BoxNetwork(data, tuning_.recipe(), precision, device),
              context = nn::Context{nn::moved_to(tuned.weights, device), scalar_type(precision)}](
                 std::size_t i, std::size_t) {
        const std::vector<KeyframeClip> clips = test_clips(data, runs[i], network.has_fixed_size());
        std::vector<at::Tensor> logits;
        for (const KeyframeClip& clip : clips) logits.push_back(network.logits(context, {&clip, 1}, 0));
        const at::Tensor all = at::cat(logits).cpu();
        if (!all.isfinite().all().item<bool>())
          fail("the finetuned {} gives NaN or infinity; in fp16, try precision = \"bf16\"",
               data.network->name);
        return VideoArrays{.arrays = {{stage.array, as_matrix(all.sigmoid())}}};
      };
    });
    require_no_bad_video(data, report, videos);
    if (!cluster.world.is_root()) return {};
    return submission_.write_submission(data, cluster, settings(), request(data), ".csv", [&](std::ostream& out) {
      // The index reads in the order of its shards, and the file is to be the same on any number of ranks.
      std::vector<Matrix> scores(runs.size());
      FeatureIndex(stage.folder, stage.array, FeatureIndex::Mode::read)
          .read(keys, [&](std::size_t i, const Matrix& each) { scores[i] = each; });
      for (std::size_t i = 0; i < runs.size(); ++i) write_detections(out, *dataset_, runs[i], scores[i]);
    });
  }

  ScoreRequest request(const TaskData& data) const {
    const Split split = submission_.split(*dataset_);
    ScoreRequest request{.label_map = annotations().label_map};
    if (annotations().excluded.contains(split)) request.exclude = annotations().excluded.at(split);
    if (annotations().truth.contains(split)) request.truth = {annotations().truth.at(split)};
    if (annotations().stamps_are_frames) {
      std::ostringstream truth;
      write_truth(truth, *dataset_, split);
      request.truth = {data.out / fmt::format("submissions/{}-{}-truth.csv", data.name, name_of(split))};
      write_atomically(request.truth[0], truth.view());
    }
    return request;
  }

  Setting origin_;
  double min_score_;
  Submission submission_;
  Tuning tuning_;
  const Dataset* dataset_ = nullptr;
  Videos train_;
  Videos test_;
};

}  // namespace

TaskKind action_detection_task() {
  return {.name = "action_detection",
          .keys = Submission::keys_with(Tuning::keys_with({"box_threshold"}, {"repeats", "smoothing"})),
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<ActionDetection>(settings, seed);
          },
          .lists = {"milestones", "correct"},
          .formats = {"ava", "ucf101_24"},
          .memory_advice = Tuning::memory_advice};
}

}  // namespace reelmark
