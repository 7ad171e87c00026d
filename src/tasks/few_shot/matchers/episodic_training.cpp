#include "tasks/few_shot/matchers/episodic_training.hpp"

#include "core/random.hpp"
#include "data/published_splits.hpp"
#include "store/feature_cache.hpp"
#include "tasks/few_shot/matchers/provenance.hpp"
#include "tasks/tracks/cotracker.hpp"

namespace reelmark::tasks {
namespace {

// Raise this whenever a change to training changes the weights beyond rounding.
constexpr int training_version = 1;

}  // namespace

EpisodicTraining::EpisodicTraining(const Options& options, Recipe defaults)
    : options_(options),
      weights_file_(options.file("weights", "Trained weights to load, in place of training.")),
      recipe_(defaults) {
  const Names& splits = published_split_names();
  options.custom({.key = "trained_on",
                  .help = "The published split that loaded weights were trained on, so that they are never "
                          "tested on its training classes.",
                  .values = "The name of a published split",
                  .choices = splits},
                 Json(), [&](const Setting& given) { return (trained_on_ = given)->choice(splits); });
  // A default of 0 is shown as "auto".
  const auto read = [&](const char* key, std::size_t& count, Range range, const char* help) {
    const bool is_auto = count == 0;
    count = options
                .integer_or(key, is_auto ? "auto" : "",
                            is_auto ? std::nullopt : std::optional<std::int64_t>(count), range, help)
                .value_or(0);
  };
  read("train_ways", recipe_.ways, {2, 1000}, "The classes in a training episode.");
  read("train_shots", recipe_.shots, {1, 1000},
       "The examples of each class in a training episode. `auto` takes as many as are tested.");
  read("train_queries", recipe_.queries, {1, 1000}, "The queries of each class in a training episode.");
  read("epochs", recipe_.epochs, {0, 100'000},
       "How many epochs are trained. With 0 the initial weights are tested.");
  read("episodes_per_epoch", recipe_.episodes_per_epoch, {1, 1'000'000},
       "The training episodes in an epoch. `auto` takes the authors' number for the dataset.");
  recipe_.learning_rate =
      options.number("learning_rate", recipe_.learning_rate, {0, 100}, "The highest learning rate.");
  read("validate_every", recipe_.validate_every, {0, 100'000},
       "The epochs between two validations, of which the best one's weights are kept. With 0 the last "
       "epoch's are.");
  read("validation_episodes", recipe_.validation_episodes, {1, 100'000}, "The episodes in one validation.");
}

VideoLists EpisodicTraining::open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) {
  const Setting& origin = options_.table();
  seed_ = seed;
  if (const auto match = match_published_split(dataset)) {
    published_ = match->name;
    is_exactly_published_ = match->exact;
  }
  if (weights_file_) {
    checkpoint_ = nn::open_checkpoint(weights_file_->path());
    checkpoint_digest_ = digest_of_files(*checkpoint_);
    options_.record("weights_hash", checkpoint_digest_.hex());
    require_other_classes(*checkpoint_, trained_on_ ? trained_on_->text() : "", dataset, tested.videos(),
                          published_);
    return {};
  }
  if (trained_on_) trained_on_->reject("is only for loaded weights");
  if (recipe_.shots == 0) recipe_.shots = tested.shape().shots;

  VideoLists videos{.train = dataset.labelled(Split::train)};
  if (videos.train.empty())
    origin.reject(lack_of_videos(dataset, "train") + ", and the matcher has no weights");
  const auto is_val = [&](std::size_t video) { return dataset.videos[video].split == Split::val; };
  if (recipe_.validate_every > 0 && std::ranges::none_of(tested.videos(), is_val))
    videos.val = dataset.labelled(Split::val);
  if (const auto shared = find_overlap(dataset, joined({videos.train, videos.val}), tested.videos()))
    origin.reject("a trained matcher must be tested on other classes and videos than it learns from: " +
                  *shared);

  EpisodeShape shape{.ways = recipe_.ways, .shots = recipe_.shots, .queries = recipe_.queries};
  if (const auto problem = episode_shortage(dataset, videos.train, shape, "train"))
    origin.reject(*problem + "; train_ways, train_shots and train_queries shape the training episodes");
  shape.queries = 1;
  if (const auto problem =
          videos.val.empty() ? std::nullopt : episode_shortage(dataset, videos.val, shape, "val"))
    origin.reject(*problem + "; validate_every = 0 keeps the last epoch instead");
  return videos;
}

void EpisodicTraining::plan(Graph& graph, std::function<Digest(std::size_t)> video_key,
                            std::function<void(TrainConfig, const Cluster&)> train) {
  if (checkpoint_) return;
  const auto learned = [&graph] { return joined({graph.train_videos(), graph.val_videos()}); };
  if (!is_exactly_published_)
    graph.after_training(
        [&graph, learned](const Cluster&) { require_other_content(graph, learned(), graph.test_videos()); });

  graph.train([this, &graph, learned, video_key = std::move(video_key), train = std::move(train)] {
    const bool validates = !graph.listed().val.empty();
    const Json key = {{"training", training_version}, {"settings", options_.settings()},
                      {"shots", recipe_.shots},       {"seed", seed_},
                      {"published", published_},      {"validates", validates}};
    Digest videos;
    for (const std::size_t index : learned()) {
      const Video& video = graph.dataset().videos[index];
      videos = videos.then(video_key(index))
                   .then(fmt::format("{} {} {}", video.label, graph.dataset().classes[video.label],
                                     name_of(video.split)));
    }
    folder_ = recipe_folder(
        graph.cache(), {{"lesson", key}, {"features", graph.recipe()}, {"videos", videos.hex()}}, "trained");
    return TrainingJob{.folder = folder_, .run = [=, this, &graph](const Cluster& cluster) {
                         train({.epochs = recipe_.epochs,
                                .validate_every = validates ? recipe_.validate_every : 0,
                                .folder = folder_,
                                .save_seconds = graph.save_seconds(),
                                .texts = provenance_texts(graph, learned(), published_, key)},
                               cluster);
                       }};
  });
}

EpisodeSet EpisodicTraining::episodes_of(const Graph& graph, Split split, EpisodeShape shape,
                                         std::size_t count) const {
  const Videos videos = split == Split::train ? graph.train_videos() : graph.val_videos();
  if (const auto problem = episode_shortage(graph.dataset(), videos, shape, name_of(split)))
    fail("without the bad videos, {}", *problem);
  return {graph.dataset(), videos, shape, count, RandomStream(seed_, name_of(split)).next()};
}

EpisodeSet EpisodicTraining::training_episodes(const Graph& graph, std::size_t count) const {
  return episodes_of(graph, Split::train,
                     {.ways = recipe_.ways, .shots = recipe_.shots, .queries = recipe_.queries}, count);
}

std::optional<EpisodeSet> EpisodicTraining::validation_episodes(const Graph& graph, std::size_t shots) const {
  if (graph.listed().val.empty()) return std::nullopt;
  return episodes_of(graph, Split::val, {.ways = recipe_.ways, .shots = shots}, recipe_.validation_episodes);
}

EpisodicTraining::Weights EpisodicTraining::weights(const Graph& graph, const Cluster& cluster) const {
  if (checkpoint_) {
    require_other_videos(*checkpoint_, graph, graph.test_videos(), is_exactly_published_);
    Weights loaded{.checkpoint = *checkpoint_, .digest = checkpoint_digest_};
    if (const Names differing = other_features(*checkpoint_, graph.recipe()); !differing.empty())
      loaded.details["trained_with_other"] = differing;
    return loaded;
  }
  const TrainedWeights trained = require_trained(folder_);
  Weights weights{.checkpoint = {.path = trained_file(folder_),
                                 .tensors = trained.values.tensors,
                                 .texts = trained.values.texts},
                  .digest = digest_of(trained.values.texts.at("checksum"))};
  require_other_videos(weights.checkpoint, graph, graph.test_videos(), is_exactly_published_);
  const std::string copy = fmt::format("weights/{:.12}.safetensors", weights.digest.hex());
  if (cluster.world.is_root()) nn::write_safetensors(graph.out() / copy, trained.values);
  weights.chosen = {{"epoch", trained.history.epoch},
                    {"by", graph.listed().val.empty() ? "last" : "validation"}};
  weights.details = {{"weights_file", copy}, {"training", trained.history}};
  return weights;
}

double validation_accuracy(const Matcher& matcher, const EpisodeContext& context) {
  const Answers answers = run_episodes(matcher, context);
  return answers.empty()
             ? 0
             : score_episodes(context.episodes, answers, context.graph.dataset().classes).metrics[0].value;
}

}  // namespace reelmark::tasks
