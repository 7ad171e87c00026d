#pragma once

#include "tasks/localisation/benchmark.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark::tasks {

// The one or two streams that the head takes, as an evaluation's keys choose them.
class HeadInputs {
 public:
  // A video's streams side by side, on the head's grid.
  struct Grid {
    Matrix features;
    double seconds = 0;  // The duration of the first stream.

    double position_of(double time) const {
      return time / seconds * static_cast<double>(features.rows) - 0.5;
    }
  };
  // Throws InputError for a video whose features are not as wide as the earlier ones'.
  using Reader = std::function<Grid(std::size_t video)>;

  HeadInputs(const Options& options, Modality target);

  // Settles where each stream comes from. `benchmark` must outlive it.
  void open(const EventBenchmark& benchmark);
  bool uses_network() const { return std::ranges::count(names_, "model") > 0; }
  // The name of a row that has no model.
  std::string baseline() const { return uses_network() ? "" : fmt::format("{}", fmt::join(names_, "+")); }
  // Declares the streams, and returns what stands for the user's files.
  Digest plan(Graph& graph);

  double first_step() const { return streams_[0].step; }
  bool first_is_published() const { return names_[0].ends_with("features"); }
  // The key of the first stream's step.
  std::string step_key() const;

  Reader reader(const Graph& graph, std::size_t length) const;
  // All that decides what the reader gives for these videos.
  Json recipe(std::span<const std::size_t> videos) const;

 private:
  Options options_;
  bool takes_published_ = false;
  std::map<Modality, std::optional<double>> steps_;
  const EventBenchmark* benchmark_ = nullptr;
  std::vector<Modality> modalities_;
  Names names_;                         // One for each modality.
  std::vector<FeatureStream> streams_;  // One for each modality.
};

}  // namespace reelmark::tasks
