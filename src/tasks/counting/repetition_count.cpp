#include "core/csv.hpp"
#include "data/repetitions.hpp"
#include "dist/devices.hpp"
#include "engine/runner.hpp"
#include "models/model.hpp"
#include "tasks/counting/frame_range.hpp"
#include "tasks/finetune/batches.hpp"
#include "tasks/finetune/tuning.hpp"
#include "tasks/submission.hpp"

namespace reelmark::tasks {
namespace {

constexpr int max_range_frames = 300;

// The annotated length of the cycle next to a frame, or 0 if there is none.
int true_length(const std::vector<int>& offsets, int frame) {
  return frame >= 0 && frame < std::ssize(offsets) ? offsets[frame] + 1 : 0;
}

// One rank's training data. Each batch of frame ranges serves several steps in a row. After each step, a
// range's guess is updated from the head's prediction.
class CycleFeed {
 public:
  static constexpr std::size_t steps_per_batch = 11;

  CycleFeed(const Finetuning& finetuning, const Graph& graph, std::vector<std::size_t> videos,
            const Cluster& cluster)
      : finetuning_(finetuning),
        graph_(graph),
        videos_(std::move(videos)),
        device_(devices_of(cluster.placement)[0]),
        batches_(finetuning.recipe, videos_.size(), finetuning.seed, cluster,
                 std::bind_front(&CycleFeed::read, this)) {}

  std::size_t steps_per_epoch() const { return batches_.per_epoch() * steps_per_batch; }

  // Call it for the rank's own micro-batches, in order, from the first step of any batch on.
  at::Tensor loss(const nn::Context& context, std::size_t step, std::size_t micro_batch) {
    const Recipe& recipe = finetuning_.recipe;
    const std::size_t first = recipe.micro_batch_begin(micro_batch);
    std::vector<at::Tensor> clips;
    std::vector<Cycles> guesses;
    std::vector<std::array<int, 2>> truths;
    for (std::size_t place = first; place < recipe.micro_batch_begin(micro_batch + 1); ++place) {
      if (step % steps_per_batch == 0) samples_[place] = batches_.next(step / steps_per_batch);
      const Sample& sample = samples_.at(place);
      const int middle = sample.start + sample.guess.middle;
      clips.push_back(sample.range->clip(sample.guess, sample.flips, device_));
      guesses.push_back(sample.guess);
      const bool has_right = sample.guess.middle + 1 < sample.range->frames();
      truths.push_back({true_length(sample.truth->before, middle),
                        has_right ? true_length(sample.truth->after, middle + 1) : 0});
    }
    const Tunable& network = *finetuning_.network;
    const at::Tensor outputs =
        head_outputs(network, context, network.features(context, at::stack(clips)), recipe.dropout);
    const std::vector<CyclePredictions> predictions = predictions_from(outputs);
    for (std::size_t i = 0; i < predictions.size(); ++i) {
      Sample& sample = samples_.at(first + i);
      RandomStream random(finetuning_.seed, "walk", step * recipe.batch_size + first + i);
      sample.guess = next_guess(sample.guess, predictions[i], sample.range->frames(), sample.cycle, random);
    }
    return cycle_loss(outputs, guesses, truths);
  }

 private:
  struct Sample {
    std::shared_ptr<const FrameRange> range;
    const Repetitions* truth = nullptr;
    int start = 0;  // Among the annotated frames.
    double cycle = 0;
    bool flips = false;
    Cycles guess;
  };

  // A range has two cycles or more, and is the same in every epoch.
  Sample read(std::size_t use, std::size_t number) const {
    const std::size_t video = videos_[use % videos_.size()];
    const Repetitions& truth = graph_.dataset().annotations_as<RepetitionAnnotations>().videos[video];
    const std::vector<int>& bounds = truth.bounds;
    RandomStream random(finetuning_.seed, "stretch", use);
    const auto between = [&](int min, int max) {
      return min + static_cast<int>(random.below(max - min + 1));
    };
    const int from = between(0, truth.count - 2);
    const int to = between(from + 2, truth.count);
    const int start = from == 0 ? 0 : between(bounds[from - 1], bounds[from]);
    const int end =
        to == truth.count ? truth.last_frame - truth.first_frame : between(bounds[to], bounds[to + 1]);
    const int frames = std::min(end - start + 1, max_range_frames);
    const int first_cycle = true_length(truth.after, start);

    random = RandomStream(finetuning_.seed, "guess", number);
    Sample sample{.truth = &truth,
                  .start = start,
                  .cycle = first_cycle > 1 ? first_cycle - 1 : (end - start + 1.0) / (to - from),
                  .flips = finetuning_.recipe.augment.flip && random.below(2) == 1};
    sample.guess = first_guess(frames, sample.cycle, random);
    graph_.read_video(video, [&] {
      sample.range = std::make_shared<FrameRange>(graph_, video, truth.first_frame + start, frames);
    });
    return sample;
  }

  const Finetuning& finetuning_;
  const Graph& graph_;
  std::vector<std::size_t> videos_;
  c10::Device device_;
  std::map<std::size_t, Sample> samples_;  // By place in the batch.
  Batches<Sample> batches_;                // Declared last, because its threads use the other members.
};

// Raise this whenever a change to training changes the weights.
constexpr int counting_version = 1;
// Raise this whenever a change to the search changes the counts.
constexpr int search_version = 2;

constexpr std::size_t clips_in_a_search = 74;

class RepetitionCount final : public TuningTask {
 public:
  explicit RepetitionCount(const Options& options) : TuningTask(options, "repetition_count") {
    read_select({"last", "test"},
                "Which epoch is scored: the last, or the one that does best on the test split.");
    submission_.emplace("repetition-count", options);
    read_recipe_keys({"repeats", "smoothing", "precise_norm_batches"}, {"flip"});
  }

  Evaluation open(const Dataset& dataset) override {
    annotations_ = &dataset.annotations_as<RepetitionAnnotations>();
    VideoLists videos{.test = submission_->videos(dataset, "video", [](std::size_t) { return true; })};
    for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
      if (dataset.videos[video].split == Split::train && annotations_->videos[video].count > 1)
        videos.train.push_back(video);
    }
    if (videos.train.empty())
      options_.table().reject(dataset.source.string() + " has no training video with two cycles or more");
    return {.videos = videos, .primary_metric = "relative_error"};
  }

  void plan(Graph& graph) override {
    const Model& model = *graph.network().model;
    const NamedRecipe named = recipe_or("severe_counting");
    Recipe start = named.recipe;
    // Only batch norm depends on the size of a micro-batch, so a transformer can save the memory.
    if (!model.is_convolutional()) start.micro_batch = std::min<std::size_t>(start.micro_batch, 4);
    outputs_ = cycle_output_names();
    plan_with(graph, named, start, model.family() == Model::Family::video_convolutional, Timing::none);

    if (graph.view().frames % 2 != 0)
      options_.table().reject(
          "takes half of its frames from each of two cycles, so their number must be even");
    graph.then([this, &graph](const Cluster&) { fail_short_videos(graph); });
  }

 private:
  void fail_short_videos(Graph& graph) const {
    constexpr std::size_t slack = 2;  // Decoders differ by a frame or two at the end.
    for (const std::size_t video : graph.without_failed(graph.listed().all)) {
      const std::size_t annotated = annotations_->videos[video].last_frame + 1;
      if (const std::size_t frames = graph.frame_times(video).frames; annotated > frames + slack)
        graph.fail_video(video, fmt::format("has {}, but {} runs to frame {}", counted(frames, "frame"),
                                            annotations_->files[video].string(), annotated));
    }
  }

  Json training_key(const Graph& graph, const std::string& select) const override {
    Digest digest = annotations_->content;
    for (const std::size_t video :
         joined({graph.train_videos(), select == "test" ? graph.test_videos() : Videos()}))
      digest = digest.then(graph.identity(video));
    Json key = {{"counting", counting_version}, {"videos", digest.hex()}};
    if (select == "test") key["search"] = search_version;
    return key;
  }

  Workload workload(const Graph& graph) const override {
    const std::size_t searches =
        1 + (validated_on() == "test" ? recipe_.epochs : 0) + (gives_best_epoch() ? 1 : 0);
    return {.items = graph.train_videos().size(),
            .trained = recipe_.epochs * recipe_.clips_per_epoch * CycleFeed::steps_per_batch *
                       graph.listed().train.size(),
            .tested = clips_in_a_search * graph.listed().test.size() * searches};
  }

  void train(const Graph& graph, Finetuning& finetuning, TrainConfig& config,
             const Cluster& cluster) const override {
    CycleFeed feed(finetuning, graph, graph.train_videos(), cluster);
    finetuning.loss = std::bind_front(&CycleFeed::loss, &feed);
    if (validated_on() == "test")
      finetuning.validate = [&](const nn::NamedTensors& weights) {
        return -relative_error(graph, weights, cluster);
      };
    config.steps_per_epoch = feed.steps_per_epoch();
    config.steps_per_group = CycleFeed::steps_per_batch;
    finetune(finetuning, config, *best_sum(cluster.world, cluster.placement), cluster);
  }

  std::shared_ptr<const Module> cycle_module(const Graph& graph,
                                             const std::function<nn::NamedTensors()>& weights) const {
    return tuned_module(graph, weights, [](const Logits& logits, const Batch& batch) {
      std::vector<at::Tensor> outside;
      for (const Arguments& each : batch.arguments) outside.push_back(each[0]);
      return std::vector{logits(normalised_clips(batch.values, at::stack(outside), batch.view))};
    });
  }

  // Each round of the search depends on the one before, so it waits for the runner.
  double count(const Graph& graph, std::size_t video, const Module& module, Runner& runner) const {
    const Repetitions& truth = annotations_->videos[video];
    FrameRange range(graph, video, truth.first_frame, truth.last_frame - truth.first_frame + 1);
    return std::nearbyint(count_cycles(range.frames(), [&](std::span<const Cycles> guesses) {
      range.prepare(guesses);
      return predictions_from(runner.run(module, range.inputs(guesses)).stacked());
    }));
  }

  double relative_error(const Graph& graph, const nn::NamedTensors& weights, const Cluster& cluster) const {
    const Videos videos = graph.test_videos();
    const std::shared_ptr<const Module> module = cycle_module(graph, [&] { return weights; });
    Runner runner({module}, cluster.placement);
    std::vector<double> errors(videos.size());
    const SharedWork work{.activity = "choosing an epoch",
                          .unit = "videos",
                          .items = videos.size(),
                          .workers = static_cast<std::size_t>(cluster.placement.threads)};
    share_out(work, cluster.world, [&](std::size_t i) {
      const int truth = annotations_->videos[videos[i]].count;
      graph.read_video(videos[i],
                       [&] { errors[i] = std::abs(count(graph, videos[i], *module, runner) / truth - 1); });
    });
    cluster.world.sum(std::span(errors));
    return std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
  }

  std::vector<Arrays> test(Graph& graph, const TunedWeights& weights,
                           std::span<const View::Order> /*orders*/) override {
    const std::shared_ptr<const Module> module = cycle_module(graph, weights.read);
    const auto key = [this, &graph](std::size_t video) {
      const Repetitions& truth = annotations_->videos[video];
      return graph.identity(video).then(fmt::format("{} {}", truth.first_frame, truth.last_frame));
    };
    return {graph.map({.name = "counting",
                       .recipe = {{"counting", search_version},
                                  {"finetuned", weights.key},
                                  {"network", tested_network(graph)}},
                       .items = graph.listed().test,
                       .key = key},
                      {module}, [this, &graph, module](std::size_t video, Runner& runner) {
                        Matrix cycles(1, 1);
                        cycles.values[0] = static_cast<float>(count(graph, video, *module, runner));
                        return VideoArrays{.arrays = {{"counting", cycles}}};
                      })};
  }

  Scores score_test(const Graph& graph, const Arrays& outputs, const Cluster& cluster) const override {
    const Videos videos = graph.test_videos();
    const std::vector<Matrix> counts = outputs.read(videos);
    ScoreRequest request;
    for (const std::size_t video : videos) request.truth.push_back(annotations_->files[video]);
    return submission_->write_and_score(graph, cluster, request, ".csv", [&](std::ostream& out) {
      out << "id,count\n";
      for (std::size_t i = 0; i < videos.size(); ++i)
        out << csv_line({graph.dataset().videos[videos[i]].id, fmt::to_string(counts[i].values[0])});
    });
  }

  std::optional<Submission> submission_;
  const RepetitionAnnotations* annotations_ = nullptr;
};

}  // namespace

TaskKind repetition_count_task() {
  return {
      .name = "repetition_count",
      .summary =
          "Finetunes the network to find the length of a cycle, and counts the repetitions in each video.",
      .make = make_task<RepetitionCount>,
      .formats = {"ucfrep"},
      .memory_advice = TuningTask::memory_advice};
}

}  // namespace reelmark::tasks
