#include "report/results/predictions.hpp"

#include "core/csv.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::report {

Predictions::Predictions(const Json& outcomes) try : classes(outcomes.at("classes").get<Names>()) {
  const auto class_number = [&](const Json& value) {
    const std::size_t number = value;
    if (number >= classes.size())
      fail<InputError>("the outcomes name class {}, but have only {}", number, classes.size());
    return number;
  };
  const bool has_top = outcomes.contains("top_classes");
  for (const Json& id : outcomes.at("ids")) {
    const auto own = [&, i = videos.size()](const char* list) -> const Json& {
      return outcomes.at(list).at(i);
    };
    Verdict& video = videos.emplace_back(Verdict{.id = id,
                                                 .label = class_number(own("labels")),
                                                 .predicted = class_number(own("predictions")),
                                                 .place = own("places")});
    if (!has_top) continue;
    for (const Json& label : own("top_classes")) {
      // A head that has diverged gives NaN, which JSON writes as null.
      const Json& probability = own("top_probabilities").at(video.top.size());
      video.top.push_back({.label = class_number(label),
                           .probability = probability.is_null() ? 0 : probability.get<double>()});
    }
  }
} catch (const Json::exception& error) {
  fail<InputError>("the outcomes are malformed: {}", error.what());
}

std::string Predictions::csv() const {
  Names header = {"id", "label", "correct", "rank"};
  for (std::size_t i = 1; !videos.empty() && i <= videos[0].top.size(); ++i)
    header.insert(header.end(), {fmt::format("class_{}", i), fmt::format("score_{}", i)});
  std::string text = csv_line(header);
  for (const Verdict& video : videos) {
    Names cells = {video.id, classes[video.label], video.is_right() ? "1" : "0",
                   std::to_string(video.place + 1)};
    for (const auto& [label, probability] : video.top)
      cells.insert(cells.end(), {classes[label], fmt::to_string(probability)});
    text += csv_line(cells);
  }
  return text;
}

}  // namespace reelmark::report
