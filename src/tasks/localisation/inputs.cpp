#include "tasks/localisation/inputs.hpp"
#include <fmt/ranges.h>
#include "core/error.hpp"

namespace reelmark {

namespace {

// The published features are of 16 frames, at a nominal rate.
constexpr double default_window_step = 16.0 / 15;
constexpr double default_published_sound_step = 16.0 / 30;
constexpr double default_log_mel_step = 0.1;

const char* step_key_of(Sense sense) { return sense == Sense::sight ? "window_step" : "sound_step"; }

}  // namespace

HeadInputs::HeadInputs(const Setting& settings, Sense sought)
    : origin_(settings),
      choice_(settings.choice_or("inputs", sought == Sense::sight ? "video" : "sound",
                                 {"video", "sound", "both"})),
      takes_published_(settings.flag_or("published", true)) {
  senses_ = {choice_ == "video" ? Sense::sight : Sense::hearing};
  if (choice_ == "both") senses_ = {sought, sought == Sense::sight ? Sense::hearing : Sense::sight};
  for (const Sense sense : {Sense::sight, Sense::hearing}) {
    const Setting* step = settings.find(step_key_of(sense));
    steps_[sense] = step != nullptr ? std::optional(step->number(0.01, 3600)) : std::nullopt;
  }
}

Names HeadInputs::keys_with(Names others) {
  others.insert(others.end(), {"inputs", "published", "window_step", "sound_step"});
  return others;
}

void HeadInputs::open(const EventBenchmark& benchmark, const std::vector<std::size_t>& videos) {
  for (const Sense sense : senses_) {
    const bool sees = sense == Sense::sight;
    const std::vector<std::filesystem::path>& paths = benchmark.features.at(sense);
    const std::optional<double> step = steps_.at(sense);
    if (takes_published_ && !paths.empty() && (!sees || origin_.find("models") == nullptr)) {
      streams_.push_back(published_stream(paths, *benchmark.dataset, videos, step,
                                          sees ? default_window_step : default_published_sound_step));
      names_.emplace_back(sees ? "features" : "sound_features");
      continue;
    }
    streams_.push_back(sees ? window_stream(step.value_or(default_window_step))
                            : log_mel_stream(step.value_or(default_log_mel_step)));
    names_.emplace_back(sees ? "model" : "log_mel");
    uses_network_ |= sees;
    opens_videos_ = true;
  }
}

Needs HeadInputs::needs() const {
  return {.pixels = opens_videos_,
          .any_family = true,
          .surveyed = false,
          .baseline = uses_network_ ? "" : fmt::format("{}", fmt::join(names_, "+"))};
}

Json HeadInputs::settings() const {
  Json json = {{"inputs", choice_}};
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    json[step_key_of(senses_[i])] = streams_[i]->step();
    if (senses_[i] == Sense::hearing) json["sound"] = names_[i];
  }
  return json;
}

Digest HeadInputs::files() const {
  Digest digest;
  for (const auto& stream : streams_) digest = digest.then(stream->inputs());
  return digest;
}

const FeatureStream& HeadInputs::named_stream() const {
  const auto found = std::ranges::find(names_, uses_network_ ? "model" : "log_mel");
  return *streams_[found != names_.end() ? found - names_.begin() : 0];
}

std::string HeadInputs::step_key() const { return step_key_of(senses_[0]); }
double HeadInputs::window_step() const { return steps_.at(Sense::sight).value_or(default_window_step); }

HeadInputs::Reader HeadInputs::reader(const TaskData& data, std::size_t length) const {
  struct Source {
    FeatureStream::Reader read;
    double step = 0;
    std::size_t width = 0;  // These two are of the first video that was read.
    std::size_t example = 0;
  };
  std::vector<Source> sources;
  for (const auto& stream : streams_)
    sources.push_back({.read = stream->reader(data), .step = stream->step()});
  return [sources, length, dataset = data.dataset](std::size_t video) mutable {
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

Json HeadInputs::recipe(const TaskData& data, std::span<const std::size_t> videos) const {
  Json all = Json::array();
  for (const auto& stream : streams_) {
    Digest keys;
    for (const std::size_t video : videos) keys = keys.then(stream->key(data, video));
    all.push_back({{"recipe", stream->recipe(data)}, {"step", stream->step()}, {"videos", keys.hex()}});
  }
  return all;
}

}  // namespace reelmark
