#pragma once

#include <fmt/format.h>
#include <functional>
#include <limits>
#include "metrics/scorers/scoring.hpp"

// To add a benchmark, write a Scorer and list it in scoring.cpp.
namespace reelmark::metrics {

// How often something was found, and where first.
struct Occurrences {
  std::size_t count = 0;
  std::string first;

  template <class... Args>
  void add(fmt::format_string<Args...> place, Args&&... args) {
    if (count++ == 0) first = fmt::format(place, std::forward<Args>(args)...);
  }
};

struct Notes {
  Json counts = Json::object();
  Names warnings;
  bool has_splits = true;  // A reader clears this if the format can have splits but this file has none.

  // "3 videos without predictions, such as video_7: they count as wrong". Nothing if there is no case.
  void warn(const Occurrences& cases, std::string_view noun, std::string_view fault,
            std::string_view outcome) {
    if (cases.count == 0) return;
    warnings.push_back(fmt::format("{} {}{} {}: {}", counted(cases.count, noun), fault,
                                   cases.count > 1 ? ", such as" : ", namely", cases.first, outcome));
  }

  void count(const std::string& key, const Occurrences& cases, std::string_view noun, std::string_view fault,
             std::string_view outcome) {
    counts[key] = cases.count;
    warn(cases, noun, fault, outcome);
  }
};

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

// How often each video of the VideoIndex counts. An extra last entry, always 1, is for unknown videos.
using BootstrapWeights = std::span<const int>;

struct Tally {
  // A value for each of the scorer's metrics. Called from several threads at once.
  std::function<std::vector<double>(BootstrapWeights)> measure;
  Json breakdowns = Json::object();
  Names warnings;
};

class Defects {
 public:
  explicit Defects(Names corrections) : corrections_(std::move(corrections)) {}

  // Call this only where the defect affects the input, since each defect that is met costs a second tally for
  // its warning.
  bool corrected(const std::string& name) {
    met_.insert(name);
    return std::ranges::count(corrections_, name) > 0;
  }
  bool met(const std::string& name) const { return met_.contains(name); }

 private:
  Names corrections_;
  std::set<std::string> met_;
};

// The truth and the predictions, read once.
struct ScorerInputs {
  Names videos;  // The ids of the VideoIndex.
  std::function<Tally(Defects&)> tally;
};

struct Defect {
  std::string name;
  std::string effect;  // Completes the sentence "the evaluator ...".
};

struct Scorer {
  std::string name;
  Names metrics;  // The headline first.
  Names evaluators = {"official"};
  std::vector<Defect> defects;
  Names options;         // Those of label-map, exclude, mode and blind that it takes.
  Names error_metrics;   // Lower is better, and they may exceed 1.
  Names signed_metrics;  // They may be negative.
  Names dropped_counts;  // The keys of its `counts` that count items left out of the denominator.
  bool has_splits = true;
  bool joins_truth = false;  // It takes several files.
  // The request's evaluator is filled in.
  ScorerInputs (*read)(const ScoreRequest& request, Notes& notes) = nullptr;
};

Scorer classification_scorer();
Scorer charades_scorer();
Scorer ava_scorer();
Scorer activitynet_scorer();
Scorer repetition_scorer();
Scorer object_tracking_scorer();
Scorer point_tracking_scorer();
Scorer action_scorer();
Scorer sound_scorer();
Scorer choice_scorer();
Scorer grounded_scorer();
Scorer tapvid_scorer();
Scorer benchcheck_scorer();

// Weights that count each video once.
inline std::vector<int> unit_weights(std::size_t videos) { return std::vector(videos + 1, 1); }

}  // namespace reelmark::metrics
