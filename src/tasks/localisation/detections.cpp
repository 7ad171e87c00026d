#include <ATen/ATen.h>
#include "tasks/localisation/actionformer.hpp"

namespace reelmark::tasks {

namespace {

double overlap(const Segment& a, const Segment& b) {
  const double both = std::min(a.end, b.end) - std::max(a.start, b.start);
  return both > 0 ? both / (std::max(a.end, b.end) - std::min(a.start, b.start)) : 0;
}

// Never empty.
using Rivals = std::vector<Detection>;

void put_best_last(Rivals& rivals) {
  std::swap(*std::ranges::max_element(rivals, {}, &Detection::score), rivals.back());
}

}  // namespace

std::vector<Detection> candidates_in(const ActionFormer::Output& output, std::size_t length, std::size_t most,
                                     double shortest) {
  const at::Tensor all_scores = (output.logits[0].sigmoid() * output.valid[0].unsqueeze(1)).cpu();
  const at::Tensor all_distances = output.distances[0].cpu();
  const auto scores = all_scores.accessor<float, 2>();
  const auto distances = all_distances.accessor<float, 2>();
  std::vector<Detection> candidates;
  std::int64_t point = 0;
  for (int stride = 1; stride <= ActionFormer::coarsest_stride; stride *= 2) {
    std::vector<Detection> level;
    for (std::size_t step = 0; step < length; step += stride, ++point) {
      const Segment when{
          .start = static_cast<double>(step) - static_cast<double>(distances[point][0]) * stride,
          .end = static_cast<double>(step) + static_cast<double>(distances[point][1]) * stride};
      for (int label = 0; label < scores.size(1); ++label) {
        if (scores[point][label] > min_detection_score)
          level.push_back({.label = label, .score = scores[point][label], .when = when});
      }
    }
    if (level.size() > most) {
      std::ranges::nth_element(level, level.begin() + static_cast<std::ptrdiff_t>(most), std::greater{},
                               &Detection::score);
      level.resize(most);
    }
    std::ranges::copy_if(level, std::back_inserter(candidates), [&](const Detection& found) {
      return found.when.end - found.when.start > shortest;
    });
  }
  return candidates;
}

std::vector<Detection> soft_nms(std::span<const Detection> candidates, double sigma, std::size_t most) {
  std::map<int, Rivals> classes;
  for (const Detection& candidate : candidates) classes[candidate.label].push_back(candidate);
  for (auto& [label, rivals] : classes) put_best_last(rivals);
  std::vector<Detection> kept;
  while (kept.size() < most && !classes.empty()) {
    const auto leader =
        std::ranges::max_element(classes, {}, [](const auto& entry) { return entry.second.back().score; });
    Rivals& rivals = leader->second;
    kept.push_back(rivals.back());
    rivals.pop_back();
    for (Detection& rival : rivals) {
      if (const double shared = overlap(rival.when, kept.back().when); shared > 0)
        rival.score *= std::exp(-shared * shared / sigma);
    }
    std::erase_if(rivals, [](const Detection& rival) { return rival.score < min_detection_score; });
    if (rivals.empty()) {
      classes.erase(leader);
    } else {
      put_best_last(rivals);
    }
  }
  return kept;
}

Segment voted(const Segment& kept, std::span<const Detection> candidates, double least) {
  Segment sum{.end = 0};
  double total = 0;
  for (const auto& [label, score, when] : candidates) {
    const double shared = overlap(when, kept);
    if (shared < least) continue;
    const double weight = score * shared;
    sum = {.start = sum.start + weight * when.start, .end = sum.end + weight * when.end};
    total += weight;
  }
  return {.start = sum.start / total, .end = sum.end / total};
}

}  // namespace reelmark::tasks
