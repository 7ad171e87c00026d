#pragma once

#include "tasks/common.hpp"

// What weights were trained on, so that they are never tested on it. The checks throw InputError.
namespace reelmark::tasks {

// To be stored with weights that learn from these videos. `published` may be empty.
std::map<std::string, std::string> provenance_texts(const Graph& graph, std::span<const std::size_t> videos,
                                                    const std::string& published, const Json& training_key);

// `trained_on` is the published split that the user names, and `tested_on` the dataset's. Either may be
// empty.
void require_other_classes(const nn::Checkpoint& weights, std::string trained_on, const Dataset& dataset,
                           std::span<const std::size_t> tested, const std::string& tested_on);

// By content. A published split has to be used as it is, so copies within one get only a warning.
void require_other_videos(const nn::Checkpoint& weights, const Graph& graph,
                          std::span<const std::size_t> tested, bool is_published);

// The same, before anything is trained.
void require_other_content(const Graph& graph, std::span<const std::size_t> trained,
                           std::span<const std::size_t> tested);

// Throws InputError if the weights were trained with another value of one of these settings.
void require_same_settings(const nn::Checkpoint& weights, const Json& settings, const Names& keys);
// Which of the model's `weights` and `view` were others in training. Warns of each.
Names other_features(const nn::Checkpoint& weights, const Json& recipe);

}  // namespace reelmark::tasks
