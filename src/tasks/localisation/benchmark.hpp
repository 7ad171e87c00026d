#pragma once

#include <ostream>
#include "data/perception_test.hpp"
#include "tasks/localisation/actionformer.hpp"
#include "tasks/localisation/recipe.hpp"

namespace reelmark::tasks {

enum class Modality : std::uint8_t { video, audio };

// By video, in seconds, with the benchmark's labels.
using Detections = std::map<std::size_t, std::vector<Detection>>;

// What localisation needs of a dataset, whichever format it has. Videos are numbered as in the dataset.
struct EventBenchmark {
  struct Entry {
    std::vector<Event> events;
    double seconds = 0;  // 0 if it is not known.
    bool listed = true;  // Whether this task's annotations have it.
  };

  // `target` chooses the actions (video) or the sounds (audio).
  EventBenchmark(const Dataset& from, Modality target);

  // Throws InputError if the training split numbers its classes otherwise than the one that is scored.
  void require_same_classes(Split scored) const;

  // The official submission file.
  void write(const Detections& detections, std::ostream& out) const;

  const Dataset* dataset;
  bool is_activitynet;
  std::string scorer;
  std::string key;  // Of the Perception Test's lists.
  LocalisationRecipe recipe;
  std::vector<std::filesystem::path> truth;
  std::map<Modality, std::vector<std::filesystem::path>> features;  // The published ones, if any.
  EventNames class_names;                                           // The Perception Test's.
  std::vector<Entry> videos;
};

}  // namespace reelmark::tasks
