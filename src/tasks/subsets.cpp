#include "reelmark/tasks/subsets.hpp"

#include <algorithm>

#include "reelmark/support/random.hpp"
#include "reelmark/tasks/task.hpp"

namespace reelmark {
namespace {

using Classes = std::vector<std::vector<std::size_t>>;

Classes shuffled_classes(const Dataset& dataset, std::span<const std::size_t> videos, std::uint64_t seed,
                         std::string_view purpose) {
  Classes classes = by_class(dataset, videos);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    RandomStream(seed, purpose, label + 1).shuffle(std::span(classes[label]));
  }
  RandomStream(seed, purpose).shuffle(std::span(classes));
  return classes;
}

}  // namespace

std::vector<std::size_t> balanced_subset(const Dataset& dataset, std::span<const std::size_t> videos,
                                         std::size_t count, std::uint64_t seed) {
  const Classes classes = shuffled_classes(dataset, videos, seed, "subset");
  std::vector<std::size_t> subset;
  for (std::size_t round = 0; subset.size() < std::min(count, videos.size()); ++round) {
    for (const std::vector<std::size_t>& members : classes) {
      if (round < members.size() && subset.size() < count) subset.push_back(members[round]);
    }
  }
  std::ranges::sort(subset);
  return subset;
}

Classes stratified_folds(const Dataset& dataset, std::span<const std::size_t> videos, std::size_t folds,
                         std::uint64_t seed) {
  Classes dealt(folds);
  std::size_t next = 0;
  for (const std::vector<std::size_t>& members : shuffled_classes(dataset, videos, seed, "folds")) {
    for (const std::size_t video : members) dealt[next++ % folds].push_back(video);
  }
  for (std::vector<std::size_t>& fold : dealt) std::ranges::sort(fold);
  return dealt;
}

}  // namespace reelmark
