#pragma once

#include "tasks/common.hpp"

// What weights were trained on, so that they are never tested on it. The checks throw InputError.
namespace reelmark::tasks {

// To be stored with weights that learn from these videos. `published` may be empty.
std::map<std::string, std::string> provenance_texts(const Graph& graph, std::span<const std::size_t> videos,
                                                    const std::string& published, const Json& training_key);

// `trained_on` is the published split that the user names, and `tested_on` the dataset's, or empty.
void require_other_classes(const nn::Checkpoint& weights, std::string trained_on, const Dataset& dataset,
                           std::span<const std::size_t> tested, const std::string& tested_on);

// Compares videos by content. A published split cannot be changed, so copies within one only get a warning.
void require_other_videos(const nn::Checkpoint& weights, const Graph& graph,
                          std::span<const std::size_t> tested, bool is_published);

// Checks, before training, that no tested video has the content of a training video.
void require_other_content(const Graph& graph, std::span<const std::size_t> trained,
                           std::span<const std::size_t> tested);

// Throws InputError if the weights were trained with another value of one of these settings.
void require_same_settings(const nn::Checkpoint& weights, const Json& settings, const Names& keys);
// Lists which of the model's `weights` and `view` differ from those used in training, and warns of each.
Names other_features(const nn::Checkpoint& weights, const Json& recipe);

}  // namespace reelmark::tasks
