#include "core/files.hpp"
#include "dist/devices.hpp"
#include "models/model.hpp"
#include "nn/gpu_modes.hpp"
#include "reelmark/engine/network.hpp"
#include "store/feature_cache.hpp"
#include "tasks/localisation/detector.hpp"
#include "tasks/submission.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to training changes the weights beyond rounding.
constexpr int localisation_version = 1;

constexpr std::size_t classes_per_video = 2;  // From a video classifier's scores.

class Localisation final : public Task {
 public:
  // The keys are checked here, and open() reads them again over the dataset's recipe.
  Localisation(const Options& options, Modality target)
      : options_(options), target_(target), inputs_(options, target) {
    LocalisationRecipe any{.head = {.width = 512, .heads = 1}, .epochs = 100'000};
    any.read(options.when(false).with_default("The dataset's recipe's"));
    if (target == Modality::video)
      class_scores_file_ =
          options.unrecorded().file("class_scores",
                                    "For ActivityNet: a video classifier's scores. The head then only finds "
                                    "segments, and each gets its video's two likeliest classes.");
    submission_.emplace(target == Modality::video ? "action-localisation" : "sound-localisation",
                        options.when(false), target == Modality::video ? "activitynet" : "");
  }

  Needs needs() const override { return {.baseline = inputs_.baseline()}; }

  Evaluation open(const Dataset& dataset) override {
    benchmark_.emplace(dataset, target_);
    recipe_ = benchmark_->recipe;
    recipe_.read(options_);
    options_.record("class_scores", class_scores_file_.has_value());
    seed_ = options_.seed();
    submission_.emplace(benchmark_->scorer, options_);

    const VideoLists videos = choose_videos(dataset);
    benchmark_->require_same_classes(submission_->split(dataset));
    inputs_.open(*benchmark_);
    if (class_scores_file_) open_class_scores(*class_scores_file_, dataset, videos.test);
    return {.videos = videos, .primary_metric = "map", .ranks = Evaluation::Ranks::all};
  }

  void plan(Graph& graph) override {
    graph.set_inputs(inputs_.plan(graph).then(class_scores_content_));
    // A video without class scores would get no segment, and lower the score unseen. So it counts as failed.
    graph.then([this, &graph](const Cluster&) {
      for (const std::size_t video : class_scores_ ? graph.listed().test : Videos()) {
        if (!class_scores_->contains(graph.dataset().videos[video].id))
          graph.fail_video(video, "has no class scores in " + class_scores_file_->path().string());
      }
    });
    graph.after_training([this, &graph](const Cluster& cluster) {
      require_train_and_test(graph);
      if (cluster.world.is_root()) require_annotated_lengths(reader(graph), graph.test_videos());
    });
    // The head's cost is small beside a backbone's, and is not counted.
    graph.train([this, &graph] {
      return TrainingJob{.folder = folder(graph),
                         .cost = Cost(),
                         .run = std::bind_front(&Localisation::train, this, std::cref(graph))};
    });
  }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const Videos scored = graph.test_videos();
    const TrainedWeights trained = require_trained(folder(graph));
    Detections detections = detect({.benchmark = &*benchmark_,
                                    .recipe = recipe_,
                                    .weights = trained.values.tensors,
                                    .allows_tf32 = graph.allows_tf32(),
                                    .labels = labels_,
                                    .class_scores = class_scores_ ? &*class_scores_ : nullptr},
                                   reader(graph), scored, cluster);
    if (!cluster.world.is_root()) return {};

    std::set<int> true_labels;
    for (const std::size_t video : scored) {
      for (const Event& event : benchmark_->videos[video].events) true_labels.insert(event.label);
    }
    ScoreRequest request{.split = name_of(submission_->split(graph.dataset()))};
    if (!true_labels.empty()) {
      request.truth = benchmark_->truth;
      // A class without truth has no score, and the official evaluators refuse or mistake it.
      for (auto& [video, all] : detections)
        std::erase_if(all, [&](const Detection& found) { return !true_labels.contains(found.label); });
    }
    Scores scores = submission_->write_and_score(
        graph, cluster, request, ".json", [&](std::ostream& out) { benchmark_->write(detections, out); });
    const std::size_t trained_on = graph.train_videos().size();
    const std::size_t batch_size = std::min(recipe_.batch_size, trained_on);
    scores.chosen = {{"batch_size", batch_size},
                     {"ema_decay", recipe_.ema_decay_for(trained_on / batch_size * recipe_.epochs)}};
    scores.details["training"] = trained.history;
    return scores;
  }

 private:
  // It reads the first training video at once, so that every rank checks all widths against the same one.
  HeadInputs::Reader reader(const Graph& graph) const {
    HeadInputs::Reader read = inputs_.reader(graph, recipe_.length);
    read(graph.train_videos()[0]);
    return read;
  }

  VideoLists choose_videos(const Dataset& dataset) {
    VideoLists videos;
    const Split split = submission_->split(dataset);
    std::set<int> labels;
    bool any_listed = false;
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      const EventBenchmark::Entry& entry = benchmark_->videos[video];
      any_listed |= dataset.videos[video].split == split && entry.listed;
      if (dataset.videos[video].split != Split::train || entry.events.empty()) continue;
      videos.train.push_back(video);
      for (const Event& event : entry.events) labels.insert(event.label);
    }
    if (videos.train.empty())
      options_.table().reject(fmt::format("{} has no training video with {}", dataset.source.string(),
                                          target_ == Modality::video ? "an action" : "a sound"));
    labels_.assign(labels.begin(), labels.end());
    // A test split's file may give nothing but the videos.
    videos.test = submission_->videos(
        dataset, "video", [&](std::size_t video) { return benchmark_->videos[video].listed || !any_listed; });
    std::ranges::set_union(videos.train, videos.test, std::back_inserter(videos.all));
    return videos;
  }

  void open_class_scores(const Setting& file, const Dataset& dataset, const Videos& scored) {
    if (!benchmark_->is_activitynet)
      file.reject("goes only with the format activitynet; name such a dataset in `datasets`");
    class_scores_ = read_class_scores(file.path(), dataset.classes, classes_per_video);
    class_scores_content_ = digest_of(MappedFile(file.path()).bytes());
    if (std::ranges::none_of(
            scored, [&](std::size_t video) { return class_scores_->contains(dataset.videos[video].id); }))
      file.reject(fmt::format("{} lacks {} of {}, such as {}", file.path().string(), scored.size(),
                              counted(scored.size(), "scored video"), dataset.videos[scored[0]].id));
  }

  // Features with another step than the assumed one would silently shift every time.
  void require_annotated_lengths(const HeadInputs::Reader& read, const Videos& videos) const {
    constexpr std::size_t max_tried = 51;
    constexpr double tolerance = 0.15;
    std::vector<double> ratios;
    const double step = inputs_.first_step();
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
    options_.table().reject(
        fmt::format("the features cover {:.2f} times the videos' annotated length; {}", ratio, advice));
  }

  fs::path folder(const Graph& graph) const {
    const Videos train = graph.train_videos();
    Digest events;
    for (const std::size_t video : train) {
      for (const auto& [label, when] : benchmark_->videos[video].events)
        events = events.then(fmt::format("{} {} {}", class_of(label), when.start, when.end));
      events = events.then("");
    }
    return recipe_folder(graph.cache(),
                         {{"localisation", localisation_version},
                          {"recipe", recipe_.training()},
                          {"classes", class_count()},
                          {"seed", seed_},
                          {"inputs", inputs_.recipe(train)},
                          {"events", events.hex()}},
                         "trained");
  }

  // With a classifier's scores, the head only tells events from the background.
  std::size_t class_count() const { return class_scores_ ? 1 : labels_.size(); }
  int class_of(int label) const {
    return class_scores_ ? 0 : static_cast<int>(std::ranges::lower_bound(labels_, label) - labels_.begin());
  }

  void train(const Graph& graph, const Cluster& cluster) const {
    const HeadInputs::Reader read = reader(graph);
    const Videos train = graph.train_videos();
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
    LocalisationTraining training{.recipe = recipe_,
                                  .videos = train.size(),
                                  .video = timeline,
                                  .classes = class_count(),
                                  .seed = seed_};
    training.recipe.batch_size = std::min(recipe_.batch_size, train.size());
    const nn::Tf32Scope tensor_cores(devices_of(cluster.placement)[0], graph.allows_tf32());
    train_localisation(training,
                       {.name = graph.name(), .folder = folder(graph), .save_seconds = graph.save_seconds()},
                       cluster);
  }

  Options options_;
  Modality target_;
  HeadInputs inputs_;
  std::optional<Setting> class_scores_file_;
  std::uint64_t seed_ = 0;
  std::optional<Submission> submission_;
  std::optional<EventBenchmark> benchmark_;
  LocalisationRecipe recipe_;
  std::vector<int> labels_;  // Of the head's classes, in order.
  std::optional<ClassScores> class_scores_;
  Digest class_scores_content_;
};

TaskKind localisation_kind(Modality target, TaskKind kind) {
  kind.make = [target](const Options& options) { return std::make_unique<Localisation>(options, target); };
  kind.memory_advice = "lower the evaluation's batch_size or length, or raise ranks_per_training";
  return kind;
}

}  // namespace

TaskKind action_localisation_task() {
  return localisation_kind(
      Modality::video,
      {.name = "action_localisation",
       .summary = "Trains ActionFormer on frozen features to find when each action starts and ends.",
       .formats = {"activitynet", "perception_test"}});
}

TaskKind sound_localisation_task() {
  return localisation_kind(Modality::audio,
                           {.name = "sound_localisation",
                            .summary = "Trains ActionFormer to find when each sound starts and ends.",
                            .formats = {"perception_test"}});
}

}  // namespace reelmark::tasks
