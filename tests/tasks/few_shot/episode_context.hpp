#pragma once

#include "engine/nodes.hpp"
#include "helpers/golden.hpp"
#include "nn/ops/matrices.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::test {

// A row on features in memory. Its first videos are tested, and the rest are for training.
struct InMemory {
  // `frames` is [videos, T, D].
  InMemory(const at::Tensor& frames, const std::vector<int>& tested_labels) {
    VideoLists lists;
    for (std::int64_t i = 0; i < frames.size(0); ++i) {
      const bool is_tested = i < std::ssize(tested_labels);
      dataset.videos.push_back({.id = std::to_string(i),
                                .label = is_tested ? tested_labels[i] : 0,
                                .split = is_tested ? Split::test : Split::train});
      (is_tested ? lists.test : lists.train).push_back(i);
    }
    for (int label = 0; label <= std::ranges::max(tested_labels); ++label)
      dataset.classes.push_back(std::to_string(label));
    source.identities.resize(dataset.videos.size());
    source.read_features = [frames](const Videos& videos, bool steps) {
      const at::Tensor rows =
          frames.index({at::tensor(std::vector<std::int64_t>(videos.begin(), videos.end()))});
      return Steps{.values = nn::as_matrix(steps ? rows.flatten(1) : rows.mean(1)),
                   .count = steps ? static_cast<std::size_t>(frames.size(1)) : 1};
    };
    graph.state().videos = source.share(lists);
  }

  Workspace workspace;
  JobDataset source;
  Dataset& dataset = source.dataset;
  Graph graph{{.workspace = &workspace, .dataset = &source}};
};

// `matcher` is the TOML of that key's value.
inline Matcher set_up(const std::string& matcher, const EpisodeContext& context) {
  const Setting settings = parse_toml("matcher = " + matcher, "job.toml", fixture(""));
  const std::unique_ptr<Method> method = make_method(&settings.at("matcher"));
  method->open(context.graph.dataset(), context.episodes, 0);
  return method->set_up(context);
}

}  // namespace reelmark::test
