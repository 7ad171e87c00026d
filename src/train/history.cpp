#include "train/history.hpp"

namespace reelmark {

void to_json(Json& json, const TrainHistory& history) {
  json = {{"steps", history.steps},
          {"epoch", history.epoch},
          {"losses", history.losses},
          {"validation", Json::array()}};
  for (const auto& [epoch, score] : history.validation)
    json["validation"].push_back({{"epoch", epoch}, {"score", score}});
  if (history.best_for) json["best_for"] = *history.best_for;
  if (history.skipped_steps > 0)
    json.update({{"skipped_steps", history.skipped_steps}, {"last_overflow", history.last_overflow}});
  if (history.loss_scale) json["loss_scale"] = *history.loss_scale;
  if (history.is_validating) json["is_validating"] = true;
}

void from_json(const Json& json, TrainHistory& history) {
  history = {.steps = json.at("steps"),
             .epoch = json.at("epoch"),
             .losses = json.at("losses"),
             .skipped_steps = json.value("skipped_steps", std::size_t{0}),
             .last_overflow = json.value("last_overflow", std::size_t{0}),
             .is_validating = json.contains("is_validating")};
  for (const Json& entry : json.at("validation")) {
    const Json& score = entry.at("score");  // JSON writes NaN as null.
    history.validation.push_back({entry.at("epoch"), score.is_null() ? NAN : score.get<double>()});
  }
  if (json.contains("best_for")) history.best_for = json["best_for"].get<std::string>();
  if (json.contains("loss_scale")) history.loss_scale = json["loss_scale"].get<double>();
}

}  // namespace reelmark
