#include "tasks/classification/subsets.hpp"

#include <bit>
#include <random>

#include "core/random.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::uint32_t severe_seed = 99999;

std::vector<Videos> shuffled_classes(const Dataset& dataset, std::span<const std::size_t> videos,
                                     std::uint64_t seed, std::string_view purpose) {
  std::vector<Videos> classes = by_class(dataset, videos);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    RandomStream(seed, purpose, label + 1).shuffle(std::span(classes[label]));
  }
  RandomStream(seed, purpose).shuffle(std::span(classes));
  return classes;
}

}  // namespace

Videos balanced_subset(const Dataset& dataset, std::span<const std::size_t> videos, std::size_t count,
                       std::uint64_t seed) {
  const std::vector<Videos> classes = shuffled_classes(dataset, videos, seed, "subset");
  Videos subset;
  for (std::size_t round = 0; subset.size() < std::min(count, videos.size()); ++round) {
    for (const Videos& members : classes) {
      if (round < members.size() && subset.size() < count) subset.push_back(members[round]);
    }
  }
  std::ranges::sort(subset);
  return subset;
}

Videos severe_subset(const Dataset& dataset, std::span<const std::size_t> videos, std::size_t count,
                     std::uint32_t seed) {
  std::vector<Videos> classes = by_class(dataset, videos);
  std::erase_if(classes, [](const auto& members) { return members.empty(); });
  std::mt19937 random(seed);
  Videos subset;
  for (Videos& members : classes) {
    for (std::size_t i = members.size() - 1; i > 0; --i) {
      std::size_t other = i + 1;
      while (other > i) other = random() & (std::bit_ceil(i + 1) - 1);
      std::swap(members[i], members[other]);
    }
    members.resize(std::min(members.size(), (count + classes.size() - 1) / classes.size()));
    subset.insert(subset.end(), members.begin(), members.end());
  }
  return subset;
}

TrainingSubset::TrainingSubset(const Options& options, const std::string& default_rule)
    : origin_(options.table()),
      count_(
          options
              .integer_or("train_samples", "all", {}, {.min = 1}, "How many of the training videos are used.")
              .value_or(0)),
      rule_(options.when(false).choice("subset_rule", default_rule, {"balanced", "severe"},
                                       "`balanced` takes exactly that many, as evenly over the classes as "
                                       "possible. `severe` takes the same videos as SEVERE's code.")) {
  // The settings omit the balanced rule with the job's seed, so that rows keep their released hashes.
  const Options shown = options.when(!is_whole() && (rule_ == "severe" || options.has("subset_seed")));
  shown.record("subset_rule", rule_);
  constexpr std::uint32_t max_seed = std::numeric_limits<std::uint32_t>::max();
  seed_ = shown.custom<std::uint64_t>({.key = "subset_seed",
                                       .help = "The seed that picks the subset.",
                                       .values = "A whole number from 0",
                                       .fallback_text = "`seed`, or 99999 for `severe`",
                                       .range = Range{0, max_seed}},
                                      rule_ == "severe" ? severe_seed : options.unrecorded().seed(),
                                      [](const Setting& given) { return given.integer(0, max_seed); });
}

Videos TrainingSubset::videos(const Dataset& dataset) const {
  Videos train = dataset.with_targets(Split::train);
  if (is_whole()) return train;
  const Setting& asked = origin_.at("train_samples");
  if (dataset.multi_label)
    asked.reject(fmt::format("subsets go by class, and {} gives a video several", dataset.source.string()));
  if (rule_ == "severe") return severe_subset(dataset, train, count_, static_cast<std::uint32_t>(seed_));
  if (count_ > train.size())
    asked.reject(
        fmt::format("{} has only {}", dataset.source.string(), counted(train.size(), "training video")));
  return balanced_subset(dataset, train, count_, seed_);
}

std::vector<Videos> stratified_folds(const Dataset& dataset, std::span<const std::size_t> videos,
                                     std::size_t folds, std::uint64_t seed) {
  std::vector<Videos> dealt(folds);
  std::size_t next = 0;
  for (const Videos& members : shuffled_classes(dataset, videos, seed, "folds")) {
    for (const std::size_t video : members) dealt[next++ % folds].push_back(video);
  }
  for (Videos& fold : dealt) std::ranges::sort(fold);
  return dealt;
}

}  // namespace reelmark::tasks
