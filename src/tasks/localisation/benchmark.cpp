#include "tasks/localisation/benchmark.hpp"
#include <fmt/ranges.h>
#include <ranges>
#include "data/activitynet.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::tasks {

EventBenchmark::EventBenchmark(const Dataset& from, Modality target)
    : dataset(&from), is_activitynet(from.benchmark == "activitynet") {
  if (is_activitynet) {
    const auto& annotations = from.annotations_as<ActivityNetAnnotations>();
    scorer = "activitynet";
    recipe = LocalisationRecipe::shipped("activitynet");
    truth = annotations.files;
    features = {{Modality::video, annotations.features}, {Modality::audio, {}}};
    for (const UntrimmedVideo& video : annotations.truth.videos)
      videos.push_back({.events = video.events, .seconds = video.seconds});
    return;
  }
  const auto& annotations = from.annotations_as<PerceptionAnnotations>();
  const bool of_sounds = target == Modality::audio;
  scorer = of_sounds ? "sound-localisation" : "action-localisation";
  key = of_sounds ? "sound_localisation" : "action_localisation";
  recipe = LocalisationRecipe::shipped("perception_test");
  class_names = of_sounds ? annotations.truth.sound_names : annotations.truth.action_names;
  truth = annotations.files;
  features = {{Modality::video, annotations.features}, {Modality::audio, annotations.sound_features}};
  for (const PerceptionVideo& video : annotations.truth.videos) {
    videos.push_back({.events = of_sounds ? video.sounds : video.actions,
                      .seconds = video.frame_rate > 0 ? video.frames / video.frame_rate : 0,
                      .listed = of_sounds ? video.lists_sounds : video.lists_actions});
  }
}

void EventBenchmark::require_same_classes(Split scored) const {
  if (!class_names.contains(Split::train) || !class_names.contains(scored)) return;
  for (const auto& [trained_id, trained_name] : class_names.at(Split::train)) {
    for (const auto& [id, name] : class_names.at(scored)) {
      if ((id == trained_id) == (name == trained_name)) continue;
      fail<InputError>(
          "{}: class {} is '{}' in the split 'train', but class {} is '{}' in '{}'; give `annotations` the "
          "challenge's files for both splits, such as challenge_{}_train.json, or for neither",
          dataset->source.string(), trained_id, trained_name, id, name, name_of(scored), key);
    }
  }
}

void EventBenchmark::write(const Detections& detections, std::ostream& out) const {
  Names quoted;
  for (const std::string& name : dataset->classes) quoted.push_back(to_text(name));
  const auto text_of = [&](const Detection& found) {
    const auto& [label, score, when] = found;
    return is_activitynet ? fmt::format(R"({{"label":{},"score":{:.8g},"segment":[{:.4f},{:.4f}]}})",
                                        quoted[label], score, when.start, when.end)
                          : fmt::format(R"({{"label":"{}","score":"{:.8g}","timestamps":[{:.4f},{:.4f}]}})",
                                        label, score, when.start, when.end);
  };
  if (is_activitynet)
    out << R"({"version":"VERSION 1.3","external_data":{"used":true,"details":"A pretrained network's features"},"results":)";
  out << '{';
  for (const char* separator = "\n"; const auto& [video, all] : detections) {
    const std::string list = fmt::format("[{}]", fmt::join(all | std::views::transform(text_of), ","));
    out << std::exchange(separator, ",\n") << to_text(dataset->videos[video].id) << ':'
        << (is_activitynet ? list : fmt::format(R"({{"{}":{}}})", key, list));
  }
  out << (is_activitynet ? "}}\n" : "}\n");
}

}  // namespace reelmark::tasks
