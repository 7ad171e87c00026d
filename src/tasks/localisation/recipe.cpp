#include "tasks/localisation/recipe.hpp"
#include <fmt/format.h>
#include <cmath>
#include <numbers>

namespace reelmark {

LocalisationRecipe LocalisationRecipe::activitynet() {
  return {.head = {.width = 256, .heads = 4},
          .epochs = 15,
          .smoothing = 0.1,
          .distance_weight = 2,
          .nms_sigma = 0.75,
          .segments = 100,
          .candidates = 2000,
          .shortest = 0.001};
}

LocalisationRecipe LocalisationRecipe::perception_test() {
  return {.head = {.width = 512, .heads = 8},
          .epochs = 55,
          .first_positives = 250,
          .nms_sigma = 0.4,
          .segments = 500,
          .candidates = 5000,
          .shortest = 0.05};
}

const Names& LocalisationRecipe::keys() {
  static const Names keys = {"width",      "heads",           "length",       "epochs",    "warmup_epochs",
                             "batch_size", "learning_rate",   "weight_decay", "drop_path", "ema_decay",
                             "smoothing",  "distance_weight", "nms_sigma",    "segments"};
  return keys;
}

void LocalisationRecipe::apply(const Setting& settings) {
  const auto count = [&](const char* key, std::size_t usual, std::int64_t most) {
    return static_cast<std::size_t>(settings.integer_or(key, static_cast<std::int64_t>(usual), 1, most));
  };
  head = {.width = settings.integer_or("width", head.width, 1, 4096),
          .heads = settings.integer_or("heads", head.heads, 1, 64)};
  if (head.width % head.heads != 0)
    settings.reject(fmt::format("width ({}) must be a multiple of heads ({})", head.width, head.heads));
  length = count("length", length, 4096);
  if (length % ActionFormer::coarsest_stride != 0)
    settings.at("length").reject(fmt::format("must be a multiple of {}", ActionFormer::coarsest_stride));
  const double warmup_share = warmup_epochs / static_cast<double>(epochs);
  if (settings.find("epochs") != nullptr) {
    epochs = count("epochs", epochs, 100'000);
    warmup_epochs = std::round(warmup_share * static_cast<double>(epochs) * 100) / 100;
  }
  warmup_epochs = settings.number_or("warmup_epochs", warmup_epochs, 0, static_cast<double>(epochs));
  batch_size = count("batch_size", batch_size, 4096);
  learning_rate = settings.number_or("learning_rate", learning_rate, 0, 10);
  weight_decay = settings.number_or("weight_decay", weight_decay, 0, 10);
  drop_path = settings.number_or("drop_path", drop_path, 0, 0.9);
  ema_decay = settings.number_or("ema_decay", ema_decay, 0, 1);
  smoothing = settings.number_or("smoothing", smoothing, 0, 1);
  distance_weight = settings.number_or("distance_weight", distance_weight, 0, 1000);
  nms_sigma = settings.number_or("nms_sigma", nms_sigma, 0.001, 1000);
  segments = count("segments", segments, 10'000);
}

Json LocalisationRecipe::training() const {
  Json json = {{"width", head.width},
               {"heads", head.heads},
               {"length", length},
               {"epochs", epochs},
               {"warmup_epochs", warmup_epochs},
               {"batch_size", batch_size},
               {"learning_rate", learning_rate},
               {"weight_decay", weight_decay},
               {"drop_path", drop_path},
               {"ema_decay", ema_decay},
               {"smoothing", smoothing},
               {"distance_weight", distance_weight}};
  // Stored heads that began at 200 have no such field in their key.
  if (first_positives != 200) json["first_positives"] = first_positives;
  return json;
}

Json LocalisationRecipe::to_json() const {
  Json json = training();
  json.update({{"nms_sigma", nms_sigma}, {"segments", segments}});
  return json;
}

double LocalisationRecipe::rate(std::size_t step, std::size_t steps_per_epoch) const {
  const auto done = static_cast<double>(step);
  const double warmup = std::floor(warmup_epochs * static_cast<double>(steps_per_epoch));
  if (done < warmup) return learning_rate * (warmup > 1 ? done / (warmup - 1) : 1);
  const double progress = (done - warmup) / (static_cast<double>(epochs * steps_per_epoch) - warmup);
  return learning_rate * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

double LocalisationRecipe::ema_decay_for(std::size_t steps) const {
  constexpr double min_lifetimes = 7;
  return std::clamp(1 - min_lifetimes / static_cast<double>(steps), 0.0, ema_decay);
}

}  // namespace reelmark
