#pragma once

#include "tasks/localisation/benchmark.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark {

// The one or two streams that the head takes, as an evaluation's keys choose them.
class HeadInputs {
 public:
  // A video's streams side by side, on the head's grid.
  struct Grid {
    Matrix features;
    double seconds = 0;  // That the first stream covers.

    double position_of(double time) const {
      return time / seconds * static_cast<double>(features.rows) - 0.5;
    }
    double time_at(double position) const {
      return (position + 0.5) * seconds / static_cast<double>(features.rows);
    }
  };
  // Throws InputError for a video whose features are not as wide as the earlier ones'.
  using Reader = std::function<Grid(std::size_t video)>;

  HeadInputs(const Setting& settings, Sense sought);
  static Names keys_with(Names others);

  void open(const EventBenchmark& benchmark, const std::vector<std::size_t>& videos);

  bool uses_network() const { return uses_network_; }
  Needs needs() const;
  Json settings() const;
  Digest files() const;
  std::span<const std::unique_ptr<FeatureStream>> streams() const { return streams_; }
  // What a feature file under the row's name should hold: the model's windows, or else the log-mel rows.
  const FeatureStream& named_stream() const;
  bool first_is_published() const { return names_[0].ends_with("features"); }
  // The key of the first stream's step.
  std::string step_key() const;
  double window_step() const;

  Reader reader(const TaskData& data, std::size_t length) const;
  // All that decides what the reader gives for these videos.
  Json recipe(const TaskData& data, std::span<const std::size_t> videos) const;

 private:
  Setting origin_;
  std::string choice_;
  bool takes_published_;
  std::vector<Sense> senses_;
  std::map<Sense, std::optional<double>> steps_;
  std::vector<std::unique_ptr<FeatureStream>> streams_;  // These two have one for each sense.
  Names names_;
  bool uses_network_ = false;
  bool opens_videos_ = false;
};

}  // namespace reelmark
