#include "tasks/few_shot/matchers/episodic_training.hpp"

#include <spdlog/spdlog.h>

#include "tasks/few_shot/matchers/provenance.hpp"
#include "data/published_splits.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "tasks/tracks/tracking.hpp"

namespace reelmark {
namespace {

// Raise this whenever a change to training changes the weights beyond rounding.
constexpr int training_version = 1;

Json count_or_auto(std::size_t count) { return count > 0 ? Json(count) : Json("auto"); }

}  // namespace

Json file_name(const Setting* setting) {
  return setting != nullptr ? Json(fs::path(setting->text()).filename().string()) : Json();
}

Digest digest_of_files(const Checkpoint& checkpoint) {
  Digest digest;
  for (const fs::path& file : checkpoint.files) digest = digest.then(digest_of(MappedFile(file).bytes()));
  return digest;
}

Names EpisodicTraining::keys_with(Names own) {
  own.insert(own.end(), {"weights", "trained_on", "train_ways", "train_shots", "train_queries", "epochs",
                         "episodes_per_epoch", "learning_rate", "validate_every", "validation_episodes"});
  return own;
}

EpisodicTraining::EpisodicTraining(const Setting& settings, Recipe usual) : origin_(settings), recipe_(usual) {
  const auto read = [&](std::string_view key, std::size_t& count, std::int64_t least, std::int64_t most) {
    const Setting* given = settings.find(key);
    if (given != nullptr && (count != 0 || given->value != "auto")) count = given->integer(least, most);
  };
  read("train_ways", recipe_.ways, 2, 1000);
  read("train_shots", recipe_.shots, 1, 1000);
  asked_shots_ = recipe_.shots;
  read("train_queries", recipe_.queries, 1, 1000);
  read("epochs", recipe_.epochs, 0, 100'000);
  read("episodes_per_epoch", recipe_.episodes_per_epoch, 1, 1'000'000);
  read("validate_every", recipe_.validate_every, 0, 100'000);
  read("validation_episodes", recipe_.validation_episodes, 1, 100'000);
  recipe_.learning_rate = settings.number_or("learning_rate", usual.learning_rate, 0, 100);
  file_name(settings.find("weights"));
  if (const Setting* split = settings.find("trained_on")) split->choice(published_split_names());
}

void EpisodicTraining::open(const Dataset& dataset, const EpisodeSet& tested, std::uint64_t seed) {
  seed_ = seed;
  if (const auto match = match_published_split(dataset)) {
    published_ = match->name;
    is_exactly_published_ = match->exact;
  }
  if (const Setting* weights = origin_.find("weights")) {
    checkpoint_ = open_checkpoint(weights->path());
    checkpoint_digest_ = digest_of_files(*checkpoint_);
    const Setting* stated = origin_.find("trained_on");
    require_other_classes(*checkpoint_, stated != nullptr ? stated->text() : "", dataset, tested.videos(),
                          published_);
    return;
  }
  if (const Setting* stated = origin_.find("trained_on")) stated->reject("is only for loaded weights");

  if (recipe_.shots == 0) recipe_.shots = tested.shape().shots;
  tested_ = tested.videos();
  training_ = dataset.labelled(Split::train);
  if (training_.empty())
    origin_.reject(lack_of_videos(dataset, "train") + ", and the matcher has no weights");
  const auto is_val = [&](std::size_t video) { return dataset.videos[video].split == Split::val; };
  if (recipe_.validate_every > 0 && std::ranges::none_of(tested.videos(), is_val))
    validation_ = dataset.labelled(Split::val);
  if (const auto shared = find_overlap(dataset, videos(), tested.videos()))
    origin_.reject("a trained matcher must be tested on other classes and videos than it learns from: " +
                   *shared);

  EpisodeShape shape{.ways = recipe_.ways, .shots = recipe_.shots, .queries = recipe_.queries};
  if (const auto problem = episode_shortage(dataset, training_, shape, "train"))
    origin_.reject(*problem + "; train_ways, train_shots and train_queries shape the training episodes");
  shape.queries = 1;
  if (const auto problem =
          validation_.empty() ? std::nullopt : episode_shortage(dataset, validation_, shape, "val"))
    origin_.reject(*problem + "; validate_every = 0 keeps the last epoch instead");
}

Json EpisodicTraining::settings() const {
  const Setting* split = origin_.find("trained_on");
  Json json = {{"weights", file_name(origin_.find("weights"))},
               {"trained_on", split != nullptr ? split->value : Json()},
               {"train_ways", recipe_.ways},
               {"train_shots", count_or_auto(asked_shots_)},
               {"train_queries", recipe_.queries},
               {"epochs", recipe_.epochs},
               {"episodes_per_epoch", count_or_auto(recipe_.episodes_per_epoch)},
               {"learning_rate", recipe_.learning_rate},
               {"validate_every", recipe_.validate_every},
               {"validation_episodes", recipe_.validation_episodes}};
  if (checkpoint_) json["weights_hash"] = checkpoint_digest_.hex();
  return json;
}

std::vector<std::size_t> EpisodicTraining::videos() const {
  std::vector<std::size_t> all = training_;
  all.insert(all.end(), validation_.begin(), validation_.end());
  return all;
}

Json EpisodicTraining::training_key(const Json& settings) const {
  if (checkpoint_) return {};
  return {{"training", training_version}, {"settings", settings},
          {"shots", recipe_.shots},       {"seed", seed_},
          {"published", published_},      {"validates", !validation_.empty()}};
}

EpisodeSet EpisodicTraining::episodes_of(const TaskData& data, Split split, EpisodeShape shape,
                                  std::size_t count) const {
  const std::vector<std::size_t> sound = data.without_failed(split == Split::train ? training_ : validation_);
  if (const auto problem = episode_shortage(*data.dataset, sound, shape, name_of(split)))
    fail("without the bad videos, {}", *problem);
  return {*data.dataset, sound, shape, count, RandomStream(seed_, name_of(split)).next()};
}

EpisodeSet EpisodicTraining::training_episodes(const TaskData& data, std::size_t count) const {
  return episodes_of(data, Split::train,
                     {.ways = recipe_.ways, .shots = recipe_.shots, .queries = recipe_.queries}, count);
}

std::optional<EpisodeSet> EpisodicTraining::validation_episodes(const TaskData& data, std::size_t shots) const {
  if (validation_.empty()) return std::nullopt;
  return episodes_of(data, Split::val, {.ways = recipe_.ways, .shots = shots}, recipe_.validation_episodes);
}

fs::path EpisodicTraining::folder(const Json& training_key, const TaskData& data) const {
  Digest digest;
  for (const std::size_t index : data.without_failed(videos())) {
    const Video& video = data.dataset->videos[index];
    digest = digest.then(data.tracked != nullptr ? data.tracked->keys[index] : data.identity(index))
                 .then(fmt::format("{} {} {}", video.label, data.dataset->classes[video.label],
                                   name_of(video.split)));
  }
  return recipe_folder(data.cache, {{"lesson", training_key}, {"features", data.recipe}, {"videos", digest.hex()}},
                       "trained");
}

std::optional<TrainConfig> EpisodicTraining::config(const Json& training_key, const TaskData& data, const Group& group) const {
  if (!is_exactly_published_)
    require_other_content(data, data.without_failed(videos()), data.without_failed(tested_));
  const fs::path place = folder(training_key, data);
  if (is_trained(place, group)) return std::nullopt;
  return TrainConfig{.epochs = recipe_.epochs,
                .validate_every = validation_.empty() ? 0 : recipe_.validate_every,
                .folder = place,
                .save_seconds = data.save_seconds,
                .texts = provenance_texts(data, data.without_failed(videos()), published_, training_key)};
}

EpisodicTraining::Weights EpisodicTraining::weights(const Json& training_key, const EpisodeContext& arena) const {
  if (checkpoint_) {
    require_other_videos(*checkpoint_, arena.data, arena.episodes.videos(), is_exactly_published_);
    Weights loaded{.checkpoint = *checkpoint_, .digest = checkpoint_digest_};
    if (const Names differing = other_features(*checkpoint_, arena.data.recipe); !differing.empty())
      loaded.details["trained_with_other"] = differing;
    return loaded;
  }
  const fs::path place = folder(training_key, arena.data);
  const TrainedWeights trained = require_trained(place);
  Weights weights{.checkpoint = {.path = trained_file(place),
                                 .tensors = trained.values.tensors,
                                 .texts = trained.values.texts},
                  .digest = digest_of(trained.values.texts.at("checksum"))};
  require_other_videos(weights.checkpoint, arena.data, arena.episodes.videos(), is_exactly_published_);

  const std::string copy = fmt::format("weights/{:.12}.safetensors", weights.digest.hex());
  if (arena.cluster.world.is_root()) write_safetensors(arena.data.out / copy, trained.values);
  weights.chosen = {{"epoch", trained.history["epoch"]}, {"by", validation_.empty() ? "last" : "validation"}};
  weights.details = {{"weights_file", copy}, {"training", trained.history}};
  return weights;
}

double validation_accuracy(const Matcher& matcher, const EpisodeContext& arena) {
  const Answers answers = run_episodes(matcher, arena);
  return answers.empty()
             ? 0
             : score_episodes(arena.episodes, answers, arena.data.dataset->classes).metrics[0].value;
}

}  // namespace reelmark
