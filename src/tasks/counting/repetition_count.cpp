#include "tasks/bad_video.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/finetune/tuning.hpp"
#include "tasks/submission.hpp"
#include "tasks/counting/cycle_feed.hpp"
#include "tasks/counting/cycle_head.hpp"
#include "dist/devices.hpp"
#include "models/model.hpp"
#include "nn/weight_list.hpp"
#include "engine/extraction.hpp"
#include "engine/survey.hpp"
#include "core/csv.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/stages.hpp"

namespace reelmark {
namespace {

// Raise these whenever a change to training changes the weights, or one to the search changes the counts.
constexpr int counting_version = 1;
constexpr int search_version = 2;
constexpr std::size_t clips_at_once = 4;
constexpr std::size_t clips_in_a_search = 74;

const std::vector<Preset>& counting_presets() {
  static const std::vector<Preset> all = {
      {.name = "severe_counting",
       .source = "SEVERE",
       .keys =
           "optimiser = 'adam'\nlearning_rate = 5e-5\nweight_decay = 1e-3\nbatch_size = 32\nmicro_batch = 8\n"
           "clips_per_epoch = 10\nepochs = 100",
       .view = "clips = 1\ncrops = 1",
       .augmentation = [] { return Augmentation{.flip = true}; },
       .scores_best_epoch = true}};
  return all;
}

class RepetitionCount final : public Task {
 public:
  RepetitionCount(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        select_(settings.choice_or("select", "last", {"last", "test"})),
        submission_("repetition-count", settings),
        tuning_(settings, seed, counting_presets()) {
    if (const Setting* augment = settings.find("augment")) augment->allow_keys({"flip"});
  }

  void open(const Dataset& dataset) override {
    annotations_ = &dataset.annotations_as<RepetitionAnnotations>();
    test_ = submission_.videos(dataset, "video", [](std::size_t) { return true; });
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      if (dataset.videos[video].split == Split::train && annotations_->videos[video].count > 1)
        train_.push_back(video);
    }
    if (train_.empty())
      origin_.reject(dataset.source.string() + " has no training video with two cycles or more");
  }

  void adopt(const Network& network) override {
    const Preset& preset = counting_presets()[0];
    const bool is_convolutional = network.model->family() == Model::Family::convolutional;
    Recipe recipe = preset.recipe();
    // Only batch norm depends on the size of a pass, so a transformer saves the memory.
    if (!is_convolutional) recipe.micro_batch = 4;
    tuning_.adopt(preset, recipe, *network.model, is_convolutional);
  }

  void check(const Network& /*network*/, const View& view) const override {
    if (view.frames % 2 != 0)
      origin_.reject("takes half of its frames from each of two cycles, so their number must be even");
  }

  Needs needs() const override { return {.pixels = true, .view = tuning_.view(), .timing = Timing::none}; }
  std::string primary_metric() const override { return "relative_error"; }
  Json settings() const override { return tuning_.settings(submission_.settings({{"select", select_}})); }
  Videos videos(const Dataset& /*dataset*/) const override { return joined({train_, test_}); }
  Json counts(const TaskData& data) const override { return split_counts(data, train_, {}, test_); }

  std::optional<std::string> mismatch(const TaskData& data, std::size_t video) const override {
    constexpr std::size_t slack = 2;  // Decoders differ at the end.
    const std::size_t annotated = annotations_->videos[video].last_frame + 1;
    const std::size_t frames = data.lengths->at(video).frames;
    if (annotated <= frames + slack) return {};
    return fmt::format("has {}, but {} runs to frame {}", counted(frames, "frame"),
                       annotations_->files[video].string(), annotated);
  }

  std::optional<CostEstimate> effort(const TaskData& data) const override {
    const Recipe& recipe = tuning_.recipe();
    std::size_t searches = 1;
    if (select_ == "test") searches += recipe.epochs;
    if (tuning_.gives_best_epoch(select_)) searches += recipe.epochs + 1;
    return tuning_.effort(data, folder(data, select_),
                          recipe.epochs * recipe.clips_per_epoch * CycleFeed::steps_per_batch * train_.size(),
                          clips_in_a_search * test_.size() * searches);
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Videos train = data.without_failed(train_);
    const Videos test = data.without_failed(test_);
    if (train.empty() || test.empty()) fail("too few videos are left to train and test on");
    const Tunable network = data.network->model->tunable(data.view);
    const auto learn = [&](Finetuning& finetuning, TrainConfig& config) {
      CycleFeed feed(finetuning, data, train, cluster);
      finetuning.loss = std::bind_front(&CycleFeed::loss, &feed);
      if (tuning_.gives_best_epoch(select_)) config.best_folder = folder(data, "test");
      if (select_ == "test" || tuning_.gives_best_epoch(select_))
        finetuning.validate = [&](const NamedTensors& weights) {
          return -error_on(test, network, weights, data, cluster);
        };
      config.steps_per_epoch = feed.steps_per_epoch();
      config.steps_together = CycleFeed::steps_per_batch;
      finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
    };
    const Tuning::Outcome tuned = tuning_.provide(data, cluster, network, folder(data, select_), train.size(),
                                                  cycle_output_names(), select_, learn);
    Scores scores = examine(test, network, tuned, data, cluster);
    scores.chosen = tuned.chosen;
    scores.details.update(tuned.details);
    if (tuning_.gives_best_epoch(select_))
      tuning_.add_best_epoch(
          scores, data, cluster, network, folder(data, "test"),
          [&](const Tuning::Outcome& best) { return examine(test, network, best, data, cluster); });
    return scores;
  }

 private:
  fs::path folder(const TaskData& data, const std::string& select) const {
    Digest digest = annotations_->content;
    for (const std::size_t video : data.without_failed(joined({train_, select == "test" ? test_ : Videos()})))
      digest = digest.then(data.identity(video));
    Json training_key = {{"counting", counting_version}, {"videos", digest.hex()}};
    if (select == "test") training_key["search"] = search_version;
    return tuning_.folder(data, training_key);
  }

  double count(std::size_t video, const Tunable& network, const NamedTensors& weights,
               const TaskData& data) const {
    const Repetitions& truth = annotations_->videos[video];
    const nn::Context pass{.params = weights, .type = scalar_type(data.network->precision)};
    Stretch stretch(data, video, truth.first_frame, truth.last_frame - truth.first_frame + 1);
    return std::nearbyint(count_cycles(stretch.frames(), [&](std::span<const Cycles> guesses) {
      stretch.prepare(guesses);
      std::vector<at::Tensor> outputs;
      for (std::size_t first = 0; first < guesses.size(); first += clips_at_once) {
        std::vector<at::Tensor> clips;
        for (const Cycles& guess : guesses.subspan(first, std::min(clips_at_once, guesses.size() - first)))
          clips.push_back(stretch.clip(guess, false, weights.begin()->second.device()));
        outputs.push_back(head_outputs(network, pass, network.features(pass, at::stack(clips)), 0));
      }
      return predictions_from(at::cat(outputs));
    }));
  }

  double error_on(const Videos& videos, const Tunable& network, const NamedTensors& weights,
                  const TaskData& data, const Cluster& cluster) const {
    std::vector<double> errors(videos.size());
    const SharedWork work{.activity = "choosing an epoch",
                          .unit = "videos",
                          .items = videos.size(),
                          .workers = static_cast<std::size_t>(cluster.placement.threads)};
    share_out(work, cluster.world, [&](std::size_t i, std::size_t) {
      const double cycles =
          reading_video(data, videos[i], [&] { return count(videos[i], network, weights, data); });
      errors[i] = std::abs(cycles / annotations_->videos[videos[i]].count - 1);
    });
    cluster.world.sum(std::span(errors));
    return std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
  }

  Scores examine(const Videos& test, const Tunable& network, const Tuning::Outcome& tuned,
                 const TaskData& data, const Cluster& cluster) const {
    const CachedStage stage = cached_stage(
        "counting",
        {{"counting", search_version}, {"finetuned", tuned.key}, {"network", tuning_.tested_network(data)}},
        data, cluster.placement.threads);
    ScoreRequest request;
    std::vector<Digest> keys;
    for (const std::size_t video : test) {
      const Repetitions& truth = annotations_->videos[video];
      keys.push_back(data.identity(video).then(fmt::format("{} {}", truth.first_frame, truth.last_frame)));
      request.truth.push_back(annotations_->files[video]);
    }
    const StageReport report = run_stage(stage, keys, cluster.world, [&]() -> VideoWork {
      return [&, weights = nn::moved_to(tuned.weights, devices_of(cluster.placement)[0])](std::size_t i,
                                                                                          std::size_t) {
        Matrix counted(1, 1);
        counted.values[0] = static_cast<float>(count(test[i], network, weights, data));
        return VideoArrays{.arrays = {{stage.array, counted}}};
      };
    });
    require_no_bad_video(data, report, test);
    if (!cluster.world.is_root()) return {};
    Names lines(test.size());
    FeatureIndex(stage.folder, stage.array, FeatureIndex::Mode::read)
        .read(keys, [&](std::size_t i, const Matrix& counted) {
          lines[i] = csv_line({data.dataset->videos[test[i]].id, fmt::to_string(counted.values[0])});
        });
    return submission_.write_submission(data, cluster, settings(), request, ".csv", [&](std::ostream& out) {
      out << fmt::format("id,count\n{}", fmt::join(lines, ""));
    });
  }

  Setting origin_;
  std::string select_;
  Submission submission_;
  Tuning tuning_;
  const RepetitionAnnotations* annotations_ = nullptr;
  Videos train_;
  Videos test_;
};

}  // namespace

TaskKind repetition_count_task() {
  return {.name = "repetition_count",
          .keys = Submission::keys_with(
              Tuning::keys_with({"select", "best_epoch"}, {"repeats", "smoothing", "precise_norm_batches"})),
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<RepetitionCount>(settings, seed);
          },
          .lists = {"milestones", "correct"},
          .formats = {"ucfrep"},
          .memory_advice = Tuning::memory_advice};
}

}  // namespace reelmark
