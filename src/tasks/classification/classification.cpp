#include "tasks/classification/classification.hpp"

#include <spdlog/spdlog.h>

#include "data/groups.hpp"
#include "metrics/clustered.hpp"

namespace reelmark::tasks {
namespace {

// JSON would print 17 digits of a float, which doubles the size of the outcomes.
double to_six_digits(float value) { return std::stod(fmt::format("{:.6g}", value)); }

}  // namespace

void require_both_splits(const Setting& origin, const Dataset& dataset) {
  for (const Split split : {Split::train, Split::test}) {
    if (dataset.labelled(split).empty()) origin.reject(lack_of_videos(dataset, name_of(split)));
  }
}

void require_trained_classes(const Setting& origin, const Dataset& dataset, const Videos& train) {
  const auto trained = by_class(dataset, train);
  const auto tested = by_class(dataset, dataset.labelled(Split::test));
  Names untrained;
  std::size_t shared = 0;
  for (std::size_t label = 0; label < trained.size(); ++label) {
    if (tested[label].empty()) continue;
    if (trained[label].empty()) untrained.push_back(dataset.classes[label]);
    shared += trained[label].empty() ? 0 : 1;
  }
  const std::string source = dataset.source.string();
  if (std::ranges::count_if(trained, [](const Videos& members) { return !members.empty(); }) < 2) {
    origin.reject(fmt::format("the training videos of {} are all of one class", source));
  }
  if (shared == 0) origin.reject(fmt::format("no test class of {} has a training video", source));
  if (!untrained.empty()) {
    spdlog::warn("{}: {} of {}, such as '{}', will be scored without a training video", origin.key,
                 counted(untrained.size(), "test class"), source, untrained[0]);
  }
}

Scores classification_scores(const Dataset& dataset, const Videos& test,
                             const std::vector<Prediction>& predictions) {
  const std::vector<int> labels = labels_of(dataset, test);
  std::vector<int> classes;
  std::vector<int> places;
  Json top_classes = Json::array();
  Json top_probabilities = Json::array();
  for (const Prediction& prediction : predictions) {
    classes.push_back(prediction.predicted);
    places.push_back(prediction.place);
    Json& guesses = top_classes.emplace_back(Json::array());
    Json& probabilities = top_probabilities.emplace_back(Json::array());
    for (const auto& [label, probability] : prediction.top) {
      guesses.push_back(label);
      probabilities.push_back(to_six_digits(probability));
    }
  }
  const std::size_t commonest = std::ranges::max(by_class(dataset, test), {}, std::ranges::size).size();
  return {.metrics = clustered_classification_metrics(labels, places, group_numbers(dataset, test)),
          .outcomes = {{"kind", "videos"},
                       {"classes", dataset.classes},
                       {"ids", ids_of(dataset, test)},
                       {"labels", labels},
                       {"predictions", classes},
                       {"places", places},
                       {"top_classes", std::move(top_classes)},
                       {"top_probabilities", std::move(top_probabilities)}},
          .details = {{"chance", static_cast<double>(commonest) / static_cast<double>(test.size())}}};
}

}  // namespace reelmark::tasks
