#include "tasks/localisation/inputs.hpp"
#include <fmt/ranges.h>
#include "models/model.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/engine/network.hpp"

namespace reelmark::tasks {
namespace {

// The published features are of 16 frames, at a nominal rate.
constexpr double default_window_step = 16.0 / 15;
constexpr double default_published_sound_step = 16.0 / 30;
constexpr double default_log_mel_step = 0.1;

const char* step_key_of(Modality modality) {
  return modality == Modality::video ? "window_step" : "sound_step";
}

}  // namespace

HeadInputs::HeadInputs(const Options& options, Modality target) : options_(options) {
  const std::string choice =
      options.choice("inputs", target == Modality::video ? "video" : "sound", {"video", "sound", "both"},
                     "What the head is given: features of the frames, of the sound, or both side by side.");
  modalities_ = {choice == "video" ? Modality::video : Modality::audio};
  if (choice == "both") modalities_ = {target, target == Modality::video ? Modality::audio : Modality::video};
  takes_published_ =
      options.unrecorded().flag("published", true,
                                "Uses the dataset's `features` and `sound_features` where it "
                                "has them, instead of computing features from the videos. An evaluation that "
                                "names `models` still computes the frames' features.");

  const auto read_step = [&](Modality modality, const char* default_text, const char* help) {
    const double step =
        options.when(false).with_default(default_text).number(step_key_of(modality), 1, {0.01, 3600}, help);
    steps_[modality] = options.has(step_key_of(modality)) ? std::optional(step) : std::nullopt;
  };
  read_step(Modality::video, "A feature file's own, or 16/15",
            "The seconds from one row of the frames' features to the next.");
  read_step(Modality::audio, "0.1, or for published features a feature file's own or 16/30",
            "The seconds from one row of the sound's features to the next.");
  // plan() settles these values, but their place among the settings is here.
  for (const Modality modality : modalities_) {
    options.record(step_key_of(modality), steps_[modality] ? Json(*steps_[modality]) : Json());
    options.when(modality == Modality::audio).record("sound", {});
  }
}

void HeadInputs::open(const EventBenchmark& benchmark) {
  benchmark_ = &benchmark;
  for (const Modality modality : modalities_) {
    const bool is_published = takes_published_ && !benchmark.features.at(modality).empty();
    if (modality == Modality::video) {
      names_.emplace_back(is_published && !options_.has("models") ? "features" : "model");
    } else {
      options_.record("sound", names_.emplace_back(is_published ? "sound_features" : "log_mel"));
    }
  }
}

Digest HeadInputs::plan(Graph& graph) {
  if (uses_network()) need_windows(graph);
  Digest files;
  for (std::size_t i = 0; i < modalities_.size(); ++i) {
    const std::optional<double> step = steps_.at(modalities_[i]);
    if (names_[i] == "model") {
      streams_.push_back(window_stream(graph, step.value_or(default_window_step), [this](std::size_t video) {
        return benchmark_->videos[video].seconds;
      }));
    } else if (names_[i] == "log_mel") {
      streams_.push_back(log_mel_stream(graph, step.value_or(default_log_mel_step), !uses_network()));
    } else {
      streams_.push_back(published_stream(
          graph, benchmark_->features.at(modalities_[i]), step,
          modalities_[i] == Modality::video ? default_window_step : default_published_sound_step));
    }
    options_.record(step_key_of(modalities_[i]), streams_[i].step);
    files = files.then(streams_[i].inputs);
  }
  return files;
}

std::string HeadInputs::step_key() const { return step_key_of(modalities_[0]); }

HeadInputs::Reader HeadInputs::reader(const Graph& graph, std::size_t length) const {
  struct Source {
    std::function<Matrix(std::size_t)> read;
    double step = 0;
    std::size_t width = 0;  // Of the first video that was read, which is the example.
    std::size_t example = 0;
  };
  std::vector<Source> sources;
  for (const auto& stream : streams_) sources.push_back({.read = stream.read, .step = stream.step});
  return [sources, length, dataset = &graph.dataset()](std::size_t video) mutable {
    Grid grid;
    std::vector<Matrix> parts;
    std::size_t width = 0;
    for (Source& source : sources) {
      const Matrix rows = source.read(video);
      if (source.width == 0) std::tie(source.width, source.example) = std::tie(rows.columns, video);
      if (rows.columns != source.width) {
        fail<InputError>(
            "the features of {} have {} channels, and those of {} have {}; each must be (steps, channels)",
            dataset->videos[video].id, rows.columns, dataset->videos[source.example].id, source.width);
      }
      if (parts.empty()) grid.seconds = static_cast<double>(rows.rows) * source.step;
      parts.push_back(resampled(rows, source.step, grid.seconds, length));
      width += rows.columns;
    }
    grid.features = Matrix(length, width);
    auto out = grid.features.values.begin();
    for (std::size_t row = 0; row < length; ++row) {
      for (const Matrix& part : parts) out = std::ranges::copy(part.row(row), out).out;
    }
    return grid;
  };
}

Json HeadInputs::recipe(std::span<const std::size_t> videos) const {
  Json all = Json::array();
  for (const auto& stream : streams_) {
    Digest keys;
    for (const std::size_t video : videos) keys = keys.then(stream.key(video));
    all.push_back({{"recipe", stream.recipe}, {"step", stream.step}, {"videos", keys.hex()}});
  }
  return all;
}

}  // namespace reelmark::tasks
