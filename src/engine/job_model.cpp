#include "engine/job_model.hpp"

#include "models/model.hpp"
#include "models/pooling.hpp"
#include "models/preprocessor.hpp"

namespace reelmark::engine {
namespace {

bool states(const Setting* keys, const std::string& key) {
  return keys != nullptr && keys->find(key) != nullptr;
}

// Gives the view the checkpoint's colours, except those that `keys` state.
void restore_colours(const View& checkpoint, const Setting* keys, View& view) {
  if (!states(keys, "channels")) view.bgr = checkpoint.bgr;
  if (!states(keys, "mean")) view.mean = checkpoint.mean;
  if (!states(keys, "std")) view.std = checkpoint.std;
}

}  // namespace

View JobModel::view(const Setting* named, const std::optional<View>& task_default) const {
  const Model& model = *network.model;
  View view = task_default.value_or(model.default_view());
  if (named != nullptr) {
    // A view that gives `frames` spreads them over the video, unless it also gives a stride or a rate.
    if (states(named, "frames") && !task_default) view.spread_frames();
    // A preset replaces the one before it, and with it the colours that the earlier one brought.
    if (states(named, "preset")) restore_colours(model.default_view(), nullptr, view);
    view.apply(*named);
  }
  if (states(&settings, "preset")) restore_colours(model.default_view(), named, view);
  const View before = view;
  view.apply(settings);
  // A `resize` that was given without a crop holds for any crop, so the model's crop does not scale it.
  if (states(named, "resize") && !states(named, "crop") && !states(&settings, "resize") &&
      !states(&settings, "preset"))
    std::tie(view.short_side, view.resize) = std::tie(before.short_side, before.resize);
  if (model.fixes_colours()) restore_colours(model.default_view(), &settings, view);
  // An exported graph's own sizes replace a recipe's or a preset's, but not those that the job states.
  Names unstated = {"frames", "crop"};
  std::erase_if(unstated,
                [&](const std::string& key) { return states(named, key) || states(&settings, key); });
  view.apply(as_settings(model.traits().fixed_view, unstated, settings.origin));

  for (const auto& [key, reason] : model.unknown_view_keys()) {
    const bool is_in_preset =
        key != "mean" && key != "std" && (states(named, "preset") || states(&settings, "preset"));
    if (!states(named, key) && !states(&settings, key) && !is_in_preset)
      settings.reject(fmt::format("{}; set the model's {}", reason, key));
  }
  const Setting& blamed =
      named != nullptr && !states(&settings, "crop") && !states(&settings, "resize") ? *named : settings;
  view.validate(blamed);
  if (std::min(view.crop.height, view.crop.width) < model.min_crop())
    blamed.reject(
        fmt::format("the crop is smaller than one patch of {}, {} pixels", network.name, model.min_crop()));
  if (const auto& why_unfit = model.traits().why_unfit; why_unfit && !why_unfit(view).empty())
    blamed.reject(fmt::format("{} {}; set the model's frames and crop, or export it again", network.name,
                              why_unfit(view)));
  return view;
}

Json feature_of(const Network& network) {
  return {{"layer", network.last_layer()},
          {"pooling", pooling_names().at(static_cast<std::size_t>(network.pooling))}};
}

}  // namespace reelmark::engine
