#include <set>
#include "tasks/classification/classification.hpp"
#include "tasks/submission.hpp"
#include "tasks/localisation/detector.hpp"
#include "tasks/localisation/inputs.hpp"
#include "dist/devices.hpp"
#include "models/model.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/extraction.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/localisation/training.hpp"

namespace reelmark {

namespace {

// Raise this whenever a change to training changes the weights beyond rounding.
constexpr int localisation_version = 1;

constexpr std::size_t classes_per_video = 2;  // From a video classifier's scores.

class Localisation final : public Task {
 public:
  Localisation(const Setting& settings, std::uint64_t seed, Sense sought)
      : origin_(settings), sought_(sought), seed_(seed), inputs_(settings, sought) {
    LocalisationRecipe any =
        LocalisationRecipe::perception_test();  // Checks the keys before the dataset is known.
    any.head.heads = 1;
    any.apply(settings);
  }

  void open(const Dataset& dataset) override {
    benchmark_.emplace(dataset, sought_);
    submission_.emplace(benchmark_->scorer, origin_);
    recipe_ = benchmark_->recipe;
    recipe_.apply(origin_);
    choose_videos(dataset);
    benchmark_->require_same_classes(submission_->split(dataset));
    inputs_.open(*benchmark_, videos(dataset));
    if (const Setting* file = origin_.find("class_scores")) open_class_scores(*file, dataset);
  }

  // A transformer keeps its number of frames, which its positions may depend on.
  void adopt(const Network& network) override {
    constexpr int default_frames = 16;
    view_ = network.model->default_view();
    if (network.model->family() == Model::Family::convolutional) view_->frames = default_frames;
    view_->pace(View::Sampling::segments, 0);
    view_->clips = view_->crops = 1;
  }

  Needs needs() const override {
    Needs needs = inputs_.needs();
    needs.view = view_;
    if (needs.baseline.empty()) needs.timing = Timing::timestamps;  // Windows are placed by time.
    return needs;
  }

  std::string primary_metric() const override { return "map"; }

  Json settings() const override {
    Json json = inputs_.settings();
    json.update(recipe_.to_json());
    json.update({{"class_scores", class_scores_.has_value()}, {"seed", seed_}});
    return submission_->settings(json);
  }

  Videos videos(const Dataset& /*dataset*/) const override {
    const Videos both = joined({train_, scored_});
    const std::set distinct(both.begin(), both.end());
    return {distinct.begin(), distinct.end()};
  }

  Json counts(const TaskData& data) const override { return split_counts(data, train_, {}, scored_); }
  Digest inputs() const override { return inputs_.files().then(class_scores_content_); }

  // The head's share is small beside a backbone's.
  std::optional<CostEstimate> effort(const TaskData& data) const override {
    if (fs::exists(trained_file(folder(data)))) return CostEstimate{.cached = true};
    if (!inputs_.uses_network()) return {};
    double windows = 0;
    for (const std::size_t video : videos(*data.dataset))
      windows += std::ceil(benchmark_->videos[video].seconds / inputs_.window_step());
    const Backbone::Cost cost = data.network->model->cost(data.view);
    return CostEstimate{.flops = windows * data.view.crops * cost.flops,
                  .bytes = windows * static_cast<double>(4 * cost.width)};
  }

  std::vector<TaskStage> stages(const TaskData& data, const Cluster& cluster) const override {
    std::vector<TaskStage> stages;
    for (const auto& stream : inputs_.streams())
      stages.push_back(stream->stage(data, data.without_failed(videos(*data.dataset)), cluster.placement));
    if (!unclassified_.empty()) stages.push_back(unclassified_stage(data));
    return stages;
  }

  bool export_stages(const TaskData& data, const fs::path& file) const override {
    return inputs_.named_stream().export_to(file, data, videos(*data.dataset));
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Videos train = data.without_failed(train_);
    const Videos scored = data.without_failed(scored_);
    if (train.empty() || scored.empty()) fail("too few videos are left to train and test on");
    const HeadInputs::Reader read = inputs_.reader(data, recipe_.length);
    read(train[0]);  // So that every rank holds all others to the same width.
    if (cluster.world.is_root()) require_annotated_lengths(read, scored);
    const nn::Tf32Scope tensor_cores(devices_of(cluster.placement)[0], data.allows_tf32());
    const TrainedWeights trained = trained_head(data, read, cluster);
    Detections detections = detect({.benchmark = &*benchmark_,
                                    .recipe = recipe_,
                                    .weights = trained.values.tensors,
                                    .labels = labels_,
                                    .class_scores = class_scores_ ? &*class_scores_ : nullptr},
                                   read, scored, cluster);
    if (!cluster.world.is_root()) return {};

    std::set<int> true_labels;
    for (const std::size_t video : scored) {
      for (const Event& event : benchmark_->videos[video].events) true_labels.insert(event.label);
    }
    ScoreRequest request{.split = name_of(submission_->split(*data.dataset))};
    if (!true_labels.empty()) {
      request.truth = benchmark_->truth;
      // A class without truth has no score, and the official evaluators refuse or mistake it.
      for (auto& [video, all] : detections)
        std::erase_if(all, [&](const Detection& found) { return !true_labels.contains(found.label); });
    }
    Scores scores = submission_->write_submission(data, cluster, settings(), request, ".json",
                                         [&](std::ostream& out) { benchmark_->write(detections, out); });
    const std::size_t batch_size = std::min(recipe_.batch_size, train.size());
    scores.chosen = {{"batch_size", batch_size},
                     {"ema_decay", recipe_.ema_decay_for(train.size() / batch_size * recipe_.epochs)}};
    scores.details["training"] = trained.history;
    return scores;
  }

 private:
  void choose_videos(const Dataset& dataset) {
    const Split split = submission_->split(dataset);
    std::set<int> labels;
    bool any_listed = false;
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      const EventBenchmark::Entry& entry = benchmark_->videos[video];
      any_listed |= dataset.videos[video].split == split && entry.listed;
      if (dataset.videos[video].split != Split::train || entry.events.empty()) continue;
      train_.push_back(video);
      for (const Event& event : entry.events) labels.insert(event.label);
    }
    if (train_.empty())
      origin_.reject(fmt::format("{} has no training video with {}", dataset.source.string(),
                                 sought_ == Sense::sight ? "an action" : "a sound"));
    labels_.assign(labels.begin(), labels.end());
    // A test split's file may give nothing but the videos.
    scored_ = submission_->videos(
        dataset, "video", [&](std::size_t video) { return benchmark_->videos[video].listed || !any_listed; });
  }

  void open_class_scores(const Setting& file, const Dataset& dataset) {
    if (!benchmark_->is_activitynet)
      file.reject("goes only with the format activitynet; name such a dataset in `datasets`");
    class_scores_ = read_class_scores(file.path(), dataset.classes, classes_per_video);
    class_scores_content_ = digest_of(MappedFile(file.path()).bytes());
    std::ranges::copy_if(scored_, std::back_inserter(unclassified_), [&](std::size_t video) {
      return !class_scores_->contains(dataset.videos[video].id);
    });
    if (unclassified_.size() == scored_.size())
      file.reject(fmt::format("{} lacks {} of {}, such as {}", file.path().string(), scored_.size(),
                              counted(scored_.size(), "scored video"), dataset.videos[scored_[0]].id));
  }

  // A video without class scores would get no segment, and lower the score unseen. So it counts as failed.
  TaskStage unclassified_stage(const TaskData& data) const {
    const std::string name = "class_scores";
    TaskStage stage{
        .cached = cached_stage(name, {{name, 1}}, data), .videos = unclassified_, .decodes = false};
    for (const std::size_t video : unclassified_)
      stage.keys.push_back(class_scores_content_.then(data.dataset->videos[video].id));
    stage.load = [file = origin_.at(name).path()]() -> VideoWork {
      return [file](std::size_t, std::size_t) -> VideoArrays {
        throw VideoError("has no class scores in " + file.string());
      };
    };
    return stage;
  }

  // Features taken at another rate than is assumed would put every time wrong, and nothing else would show
  // it.
  void require_annotated_lengths(const HeadInputs::Reader& read, const Videos& videos) const {
    constexpr std::size_t max_tried = 51;
    constexpr double tolerance = 0.15;
    std::vector<double> ratios;
    const double step = inputs_.streams()[0]->step();
    for (const std::size_t video : videos) {
      const double seconds = benchmark_->videos[video].seconds;
      if (seconds * tolerance > step && ratios.size() < max_tried)
        ratios.push_back(read(video).seconds / seconds);
    }
    std::ranges::sort(ratios);
    if (ratios.empty() || std::abs(ratios[ratios.size() / 2] - 1) <= tolerance) return;
    const double ratio = ratios[ratios.size() / 2];
    const std::string advice = inputs_.first_is_published()
                                   ? fmt::format("{} = {:.3g} would fit", inputs_.step_key(), step / ratio)
                                   : "`videos` must be those that were annotated, uncut";
    origin_.reject(
        fmt::format("the features cover {:.2f} times the videos' annotated length; {}", ratio, advice));
  }

  fs::path folder(const TaskData& data) const {
    const Videos train = data.without_failed(train_);
    Digest events;
    for (const std::size_t video : train) {
      for (const auto& [label, when] : benchmark_->videos[video].events)
        events = events.then(fmt::format("{} {} {}", class_of(label), when.start, when.end));
      events = events.then("");
    }
    return recipe_folder(data.cache,
                         {{"localisation", localisation_version},
                          {"recipe", recipe_.training()},
                          {"classes", class_count()},
                          {"seed", seed_},
                          {"inputs", inputs_.recipe(data, train)},
                          {"events", events.hex()}},
                         "trained");
  }

  // With a classifier's scores, the head only tells events from the background.
  std::size_t class_count() const { return class_scores_ ? 1 : labels_.size(); }
  int class_of(int label) const {
    return class_scores_ ? 0 : static_cast<int>(std::ranges::lower_bound(labels_, label) - labels_.begin());
  }

  TrainedWeights trained_head(const TaskData& data, const HeadInputs::Reader& read, const Cluster& cluster) const {
    const fs::path place = folder(data);
    const Videos train = data.without_failed(train_);
    const auto timeline = [&](std::size_t i) {
      HeadInputs::Grid grid = read(train[i]);
      std::vector<Event> events;
      for (const auto& [label, when] : benchmark_->videos[train[i]].events) {
        if (when.end > when.start)
          events.push_back(
              {.label = class_of(label),
               .when = {.start = grid.position_of(when.start), .end = grid.position_of(when.end)}});
      }
      return Timeline{.features = std::move(grid.features), .events = events};
    };
    if (!is_trained(place, cluster.world)) {
      LocalisationTraining training{.recipe = recipe_,
                                    .videos = train.size(),
                                    .video = timeline,
                                    .classes = class_count(),
                                    .seed = seed_};
      training.recipe.batch_size = std::min(recipe_.batch_size, train.size());
      train_localisation(training, {.name = data.name, .folder = place, .save_seconds = data.save_seconds},
                         cluster);
    }
    return require_trained(place);
  }

  Setting origin_;
  Sense sought_;
  std::uint64_t seed_;
  HeadInputs inputs_;
  std::optional<Submission> submission_;
  std::optional<EventBenchmark> benchmark_;
  LocalisationRecipe recipe_;
  std::optional<View> view_;
  Videos train_;
  Videos scored_;
  std::vector<int> labels_;  // Of the head's classes, in order.
  std::optional<ClassScores> class_scores_;
  Digest class_scores_content_;
  Videos unclassified_;  // The scored videos that the class scores lack.
};

template <Sense Sought>
TaskKind localisation_kind(const std::string& name, const Names& formats) {
  Names keys = Submission::keys_with(HeadInputs::keys_with(LocalisationRecipe::keys()));
  if (Sought == Sense::sight) keys.emplace_back("class_scores");
  return {.name = name,
          .keys = keys,
          .trains = true,
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<Localisation>(settings, seed, Sought);
          },
          .lists = {"correct"},
          .formats = formats,
          .memory_advice = "lower the evaluation's batch_size or length, or raise ranks_per_training"};
}

}  // namespace

TaskKind action_localisation_task() {
  return localisation_kind<Sense::sight>("action_localisation", {"activitynet", "perception_test"});
}
TaskKind sound_localisation_task() {
  return localisation_kind<Sense::hearing>("sound_localisation", {"perception_test"});
}

}  // namespace reelmark
