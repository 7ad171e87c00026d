#include <cmath>
#include "tasks/localisation/actionformer.hpp"

namespace reelmark::tasks {

Matrix resampled(const Matrix& rows, double step, double seconds, std::size_t length) {
  Matrix grid(length, rows.columns);
  for (std::size_t i = 0; i < length; ++i) {
    const double time = (static_cast<double>(i) + 0.5) * seconds / static_cast<double>(length);
    const double place = std::clamp(time / step - 0.5, 0.0, static_cast<double>(rows.rows - 1));
    const auto before = static_cast<std::size_t>(place);
    const auto weight = static_cast<float>(place - std::floor(place));
    std::ranges::transform(rows.row(before), rows.row(std::min(before + 1, rows.rows - 1)),
                           grid.row(i).begin(),
                           [&](float first, float second) { return first + weight * (second - first); });
  }
  return grid;
}

Timeline randomly_cropped(const Timeline& whole, RandomStream random) {
  constexpr double min_share = 0.9;
  constexpr int max_tries = 200;
  const std::size_t rows = whole.features.rows;
  const auto shortest = static_cast<std::size_t>(std::lround(min_share * static_cast<double>(rows)));
  Timeline part{.features = Matrix(shortest + random.below(rows - shortest + 1), whole.features.columns)};
  const double end = static_cast<double>(part.features.rows) - 0.5;
  std::size_t first = 0;
  for (int tries = 0; tries < max_tries && part.events.empty(); ++tries) {
    first = random.below(rows - part.features.rows + 1);
    for (const auto& [label, when] : whole.events) {
      const Segment inside{.start = std::max(-0.5, when.start - static_cast<double>(first)),
                           .end = std::min(end, when.end - static_cast<double>(first))};
      if (2 * (inside.end - inside.start) >= when.end - when.start)
        part.events.push_back({.label = label, .when = inside});
    }
  }
  std::copy_n(whole.features.row(first).data(), part.features.values.size(), part.features.values.begin());
  return part;
}

}  // namespace reelmark::tasks
