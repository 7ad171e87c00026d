#pragma once

#include "helpers/golden.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::test {

// A dataset of features in memory. Its first videos are tested, and the rest are for training.
struct Videos {
  // `frames` is [videos, T, D].
  Videos(const at::Tensor& frames, const std::vector<int>& tested_labels) {
    for (std::int64_t i = 0; i < frames.size(0); ++i) {
      const bool is_tested = i < std::ssize(tested_labels);
      dataset.videos.push_back({.id = std::to_string(i),
                                .label = is_tested ? tested_labels[i] : 0,
                                .split = is_tested ? Split::test : Split::train});
    }
    for (int label = 0; label <= std::ranges::max(tested_labels); ++label)
      dataset.classes.push_back(std::to_string(label));
    const auto rows = [frames](const std::vector<std::size_t>& videos) {
      return frames.index({at::tensor(std::vector<std::int64_t>(videos.begin(), videos.end()))});
    };
    data.dataset = &dataset;
    data.failed = [](std::size_t) { return false; };
    data.features = [=](const auto& videos) {
      return std::make_shared<Matrix>(as_matrix(rows(videos).mean(1)));
    };
    data.steps = [=](const auto& videos) {
      return std::make_shared<Steps>(Steps{.values = as_matrix(rows(videos).flatten(1)),
                                           .count = static_cast<std::size_t>(frames.size(1))});
    };
  }
  Videos(const Videos&) = delete;
  Videos& operator=(const Videos&) = delete;

  Dataset dataset;
  TaskData data;
};

// `matcher` is the TOML of that key's value.
inline Matcher set_up(const std::string& matcher, const EpisodeContext& arena) {
  const Setting settings = parse_toml("matcher = " + matcher, "job.toml", fixture(""));
  const std::unique_ptr<Method> method = make_method(&settings.at("matcher"));
  method->open(*arena.data.dataset, arena.episodes, 0);
  return method->set_up(arena);
}

}  // namespace reelmark::test
