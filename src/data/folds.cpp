#include "data/folds.hpp"

#include <map>
#include <set>

#include "core/indices.hpp"
#include "core/random.hpp"
#include "data/groups.hpp"

namespace reelmark::data {

std::vector<std::vector<std::size_t>> recordings_of(const Dataset& dataset,
                                                    std::span<const std::size_t> videos,
                                                    std::span<const Digest> contents) {
  std::vector<std::size_t> parents = indices_below(videos.size());
  const auto root_of = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::unordered_map<std::string, std::size_t> first_with;
  const std::vector<int> groups = group_numbers(dataset, videos);
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const auto join = [&](std::string key) {
      const std::size_t other = root_of(first_with.emplace(std::move(key), i).first->second);
      parents[root_of(i)] = other;
    };
    const Video& video = dataset.videos[videos[i]];
    join("group " + std::to_string(groups[i]));
    if (!video.path.empty()) join("file " + video.path.lexically_normal().string());
    if (!contents.empty() && contents[i]) join(std::to_string(video.label) + ' ' + contents[i].hex());
  }
  std::vector<std::vector<std::size_t>> recordings;
  std::unordered_map<std::size_t, std::size_t> places;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const auto [place, is_new] = places.emplace(root_of(i), recordings.size());
    if (is_new) recordings.emplace_back();
    recordings[place->second].push_back(videos[i]);
  }
  return recordings;
}

std::vector<std::size_t> recordings_by_class(const Dataset& dataset,
                                             std::span<const std::vector<std::size_t>> recordings) {
  std::vector<std::size_t> counts(dataset.classes.size());
  for (const std::vector<std::size_t>& clips : recordings) {
    std::set<int> labels;
    for (const std::size_t video : clips) labels.insert(dataset.videos[video].label);
    for (const int label : labels) ++counts[label];
  }
  return counts;
}

std::vector<std::vector<std::size_t>> deal_folds(const Dataset& dataset,
                                                 std::vector<std::vector<std::size_t>> recordings,
                                                 std::size_t folds, std::uint64_t seed) {
  RandomStream(seed, "cross-validation").shuffle(std::span(recordings));
  std::ranges::stable_sort(recordings, std::greater{}, std::ranges::size);
  std::vector<double> class_sizes(dataset.classes.size());
  for (const std::vector<std::size_t>& clips : recordings) {
    for (const std::size_t video : clips) ++class_sizes[dataset.videos[video].label];
  }

  std::vector<std::vector<std::size_t>> dealt(std::min(folds, recordings.size()));
  std::vector<std::vector<double>> held(dealt.size(), std::vector<double>(class_sizes.size()));
  for (const std::vector<std::size_t>& clips : recordings) {
    // The fold with the smallest share of these clips' classes, and of several such the smallest.
    const auto crowding = [&](std::size_t fold) {
      double share = 0;
      for (const std::size_t video : clips) {
        const int label = dataset.videos[video].label;
        share += held[fold][label] / class_sizes[label];
      }
      return std::pair(share, dealt[fold].size());
    };
    const std::size_t fold = std::ranges::min(indices_below(dealt.size()), {}, crowding);
    for (const std::size_t video : clips) {
      ++held[fold][dataset.videos[video].label];
      dealt[fold].push_back(video);
    }
  }
  for (std::vector<std::size_t>& fold : dealt) std::ranges::sort(fold);
  return dealt;
}

}  // namespace reelmark::data
