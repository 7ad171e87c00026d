#include "tasks/attentive/probe_choice.hpp"

#include <cmath>

#include "metrics/ranking.hpp"

namespace reelmark::tasks {
namespace {

std::size_t best_probe_among(std::span<const Matrix> probabilities, std::span<const int> labels,
                             const std::function<bool(std::size_t video)>& counts) {
  std::vector<std::pair<std::size_t, double>> errors_and_losses(probabilities[0].rows);
  for (std::size_t video = 0; video < labels.size(); ++video) {
    for (std::size_t probe = 0; counts(video) && probe < errors_and_losses.size(); ++probe) {
      const std::span<const float> row = probabilities[video].row(probe);
      errors_and_losses[probe].first += place_of(row, labels[video]) == 0 ? 0 : 1;
      errors_and_losses[probe].second -= std::log(std::max<double>(row[labels[video]], 1e-30));
    }
  }
  return std::ranges::min_element(errors_and_losses) - errors_and_losses.begin();
}

}  // namespace

std::size_t best_probe(std::span<const Matrix> probabilities, std::span<const int> labels) {
  return best_probe_among(probabilities, labels, [](std::size_t) { return true; });
}

std::vector<std::size_t> best_probes_on_other_folds(std::span<const Matrix> probabilities,
                                                    std::span<const int> labels,
                                                    std::span<const int> groups) {
  constexpr int folds = 5;
  std::vector<std::size_t> by_fold;
  for (int fold = 0; fold < folds; ++fold) {
    by_fold.push_back(best_probe_among(probabilities, labels,
                                       [&](std::size_t video) { return groups[video] % folds != fold; }));
  }
  std::vector<std::size_t> chosen;
  for (const int group : groups) chosen.push_back(by_fold[group % folds]);
  return chosen;
}

}  // namespace reelmark::tasks
