#include "tasks/localisation/recipe.hpp"
#include <fmt/format.h>
#include <cmath>
#include <numbers>
#include "core/files.hpp"
#include "core/shipped.hpp"

namespace reelmark::tasks {

LocalisationRecipe LocalisationRecipe::shipped(const std::string& name) {
  const fs::path path = shipped_path("jobs/recipes/localisation/" + name + ".toml");
  const Setting file = parse_toml(read_text(path), path.string(), path.parent_path());
  LocalisationRecipe recipe{.first_positives = file.at("first_positives").number(1, 1e6),
                            .candidates = static_cast<std::size_t>(file.at("candidates").integer(1)),
                            .shortest = file.at("shortest").number(0, 1e6)};
  recipe.read(Options(file.at("keys")));
  return recipe;
}

void LocalisationRecipe::read(const Options& options) {
  head = {.width = options.integer("width", head.width, {1, 4096}, "The width of ActionFormer."),
          .heads = options.integer("heads", head.heads, {1, 64},
                                   "Its attention heads, which must divide the width.")};
  if (head.width % head.heads != 0)
    options.table().reject(
        fmt::format("width ({}) must be a multiple of heads ({})", head.width, head.heads));
  length = options.integer(
      "length", length, {1, 4096},
      fmt::format(
          "The number of steps that a video's features are resampled to. It must be a multiple of {}.",
          ActionFormer::coarsest_stride));
  if (length % ActionFormer::coarsest_stride != 0)
    options.table().at("length").reject(
        fmt::format("must be a multiple of {}", ActionFormer::coarsest_stride));

  const double warmup_share = warmup_epochs / static_cast<double>(epochs);
  epochs = options.integer(
      "epochs", epochs, {1, 100'000},
      "How many epochs are trained, the warm-up included. Changing it moves the warm-up in proportion.");
  if (options.has("epochs"))
    warmup_epochs = std::round(warmup_share * static_cast<double>(epochs) * 100) / 100;
  warmup_epochs = options.number(
      "warmup_epochs", warmup_epochs,
      {0, options.is_describing() ? Range().max : static_cast<double>(epochs)},
      "The epochs over which the learning rate rises, at most `epochs`. A cosine then lowers it.");
  batch_size =
      options.integer("batch_size", batch_size, {1, 4096}, "The videos in one step, over all ranks.");
  learning_rate = options.number("learning_rate", learning_rate, {0, 10}, "AdamW's highest learning rate.");
  weight_decay = options.number("weight_decay", weight_decay, {0, 10}, "AdamW's weight decay.");
  drop_path = options.number("drop_path", drop_path, {0, 0.9},
                             "The chance that a residual branch is skipped in training.");
  ema_decay = options.number("ema_decay", ema_decay, {0, 1},
                             "The decay of the moving average of the weights, which is what is tested. A "
                             "short training gets a lower one.");
  smoothing = options.number("smoothing", smoothing, {0, 1}, "The label smoothing.");
  distance_weight = options.number("distance_weight", distance_weight, {0, 1000},
                                   "The weight of the loss on a segment's ends, against that on its class.");
  // Stored heads that began at 200 have no such field in their key.
  options.when(first_positives != 200).record("first_positives", first_positives);
  nms_sigma = options.number("nms_sigma", nms_sigma, {0.001, 1000},
                             "The sigma of Soft-NMS. A smaller one suppresses overlapping segments more.");
  segments =
      options.integer("segments", segments, {1, 10'000}, "The most segments that are reported for a video.");
}

Json LocalisationRecipe::training() const {
  const Options none({});
  LocalisationRecipe(*this).read(none);
  Json json = none.settings();
  for (const char* key : {"nms_sigma", "segments"}) json.erase(key);
  return json;
}

double LocalisationRecipe::lr(std::size_t step, std::size_t steps_per_epoch) const {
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

}  // namespace reelmark::tasks
