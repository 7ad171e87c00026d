// The inner loops add to a whole row at a time and never to one sum, so that the compiler may vectorise them.
#include "metrics/tsne.hpp"

#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace reelmark::metrics {
namespace {

constexpr double usual_perplexity = 30;
constexpr int tsne_steps = 750;
// At first neighbours attract more strongly, which lets clusters form and pass through each other.
constexpr int exaggerated_steps = 250;
constexpr float exaggeration = 12;

Matrix squared_distances(const Matrix& features) {
  Matrix axes(features.columns, features.rows);
  for (std::size_t i = 0; i < features.rows; ++i) {
    const std::span<const float> row = features.row(i);
    double squares = 0;
    for (const double value : row) squares += value * value;
    const double length = std::max(std::sqrt(squares), 1e-30);
    for (std::size_t axis = 0; axis < row.size(); ++axis)
      axes.row(axis)[i] = static_cast<float>(row[axis] / length);
  }
  Matrix distances(features.rows, features.rows);
  for (std::size_t i = 0; i < distances.rows; ++i) {
    const std::span<float> sums = distances.row(i);
    for (std::size_t axis = 0; axis < axes.rows; ++axis) {
      const std::span<const float> values = axes.row(axis);
      const float own = values[i];
      for (std::size_t j = 0; j < i; ++j) sums[j] += (values[j] - own) * (values[j] - own);
    }
    for (std::size_t j = 0; j < i; ++j) distances.row(j)[i] = sums[j];
  }
  return distances;
}

// Turns one point's distances into the chances of each other point being its neighbour, under a Gaussian
// whose width gives that perplexity.
void to_neighbour_chances(std::span<float> row, std::size_t own, double perplexity) {
  row[own] = std::numeric_limits<float>::max();
  const float nearest = std::ranges::min(row);
  std::vector<float> weights(row.size());
  double total = 0;
  // The logarithm of the Gaussian's precision is found by bisection.
  for (double low = -10, high = 30; high - low > 1e-4;) {
    const auto precision = static_cast<float>(std::exp((low + high) / 2));
    double energy = 0;
    total = 0;
    for (std::size_t j = 0; j < row.size(); ++j) {
      // Smaller weights would end as subnormal numbers, which are slow.
      const float exponent = std::min(precision * (row[j] - nearest), 40.0F);
      weights[j] = j == own ? 0 : std::exp(-exponent);
      total += weights[j];
      energy += weights[j] * exponent;
    }
    (std::log(total) + energy / total > std::log(perplexity) ? low : high) = (low + high) / 2;
  }
  for (std::size_t j = 0; j < row.size(); ++j) row[j] = static_cast<float>(weights[j] / total);
}

// Symmetric, and their sum is 1.
Matrix affinities_of(const Matrix& features, double perplexity) {
  Matrix chances = squared_distances(features);
  for (std::size_t i = 0; i < chances.rows; ++i) to_neighbour_chances(chances.row(i), i, perplexity);
  for (std::size_t i = 0; i < chances.rows; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      chances.row(i)[j] = chances.row(j)[i] =
          (chances.row(i)[j] + chances.row(j)[i]) / static_cast<float>(2 * chances.rows);
    }
  }
  return chances;
}

// `places` and the result are [2, points].
Matrix divergence_gradient(const Matrix& affinities, const Matrix& places, float attraction) {
  const std::size_t count = places.columns;
  const std::span<const float> x = places.row(0);
  const std::span<const float> y = places.row(1);
  Matrix pulls(2, count);
  Matrix pushes(2, count);
  std::vector<float> kernels(count);
  std::vector<float> kernel_sums(count);
  for (std::size_t i = 0; i < count; ++i) {
    const float from_x = x[i];
    const float from_y = y[i];
    for (std::size_t j = 0; j < count; ++j) {
      kernels[j] = 1 / (1 + (x[j] - from_x) * (x[j] - from_x) + (y[j] - from_y) * (y[j] - from_y));
      kernel_sums[j] += kernels[j];
    }
    const std::span<const float> affinity = affinities.row(i);
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const std::span<const float> place = places.row(axis);
      const std::span<float> pull = pulls.row(axis);
      const std::span<float> push = pushes.row(axis);
      const float from = place[i];
      for (std::size_t j = 0; j < count; ++j) {
        const float force = kernels[j] * (place[j] - from);
        pull[j] += affinity[j] * force;
        push[j] += kernels[j] * force;
      }
    }
  }
  // Each point's kernel with itself is 1, and does not count.
  const auto total = static_cast<float>(
      std::accumulate(kernel_sums.begin(), kernel_sums.end(), -static_cast<double>(count)));
  for (std::size_t i = 0; i < pulls.values.size(); ++i)
    pulls.values[i] = 4 * (attraction * pulls.values[i] - pushes.values[i] / total);
  return pulls;
}

// Exaggeration may shrink the cloud until floats cannot tell its points apart, and equal points never part.
void keep_apart(std::span<float> places, std::span<float> velocities) {
  constexpr double min_deviation = 1e-5;
  const auto count = static_cast<double>(places.size());
  const double mean = std::accumulate(places.begin(), places.end(), 0.0) / count;
  double squares = 0;
  for (const double place : places) squares += (place - mean) * (place - mean);
  const double scale = squares > 0 ? std::max(1.0, min_deviation / std::sqrt(squares / count)) : 1;
  for (float& place : places) place = static_cast<float>(scale * (place - mean));
  for (float& velocity : velocities) velocity = static_cast<float>(scale * velocity);
}

double divergence_of(const Matrix& affinities, const Matrix& points) {
  double total = 0;
  double divergence = 0;
  for (std::size_t i = 0; i < points.rows; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const double across = points.row(i)[0] - points.row(j)[0];
      const double down = points.row(i)[1] - points.row(j)[1];
      const double kernel = 1 / (1 + across * across + down * down);
      total += 2 * kernel;
      divergence += 2 * affinities.row(i)[j] * std::log(affinities.row(i)[j] / kernel);
    }
  }
  return divergence + std::log(total);
}

}  // namespace

Embedding tsne(const Matrix& features) {
  const std::size_t count = features.rows;
  Embedding embedding{
      .points = Matrix(count, 2),
      .perplexity = std::min(usual_perplexity, std::floor(static_cast<double>(count - 1) / 3))};
  const Matrix affinities = affinities_of(features, embedding.perplexity);

  Matrix places(2, count);
  RandomStream random(0, "t-SNE");
  for (float& place : places.values) place = static_cast<float>(1e-4 * (random.uniform() - 0.5));
  Matrix moves(2, count);
  std::vector<float>& velocities = moves.values;
  std::vector<float> gains(2 * count, 1);
  // The rate of Belkina et al. (2019), whose gradient lacks the factor of 4.
  const float rate = std::max(static_cast<float>(count) / exaggeration / 4, 10.0F);
  for (int step = 0; step < tsne_steps; ++step) {
    const bool is_early = step < exaggerated_steps;
    const Matrix gradient = divergence_gradient(affinities, places, is_early ? exaggeration : 1);
    for (std::size_t i = 0; i < 2 * count; ++i) {
      gains[i] = velocities[i] * gradient.values[i] < 0 ? gains[i] + 0.2F : std::max(0.8F * gains[i], 0.01F);
      velocities[i] = (is_early ? 0.5F : 0.8F) * velocities[i] - rate * gains[i] * gradient.values[i];
      places.values[i] += velocities[i];
    }
    for (std::size_t axis = 0; is_early && axis < 2; ++axis) keep_apart(places.row(axis), moves.row(axis));
  }
  for (std::size_t i = 0; i < 2 * count; ++i) embedding.points.row(i % count)[i / count] = places.values[i];
  embedding.divergence = divergence_of(affinities, embedding.points);
  return embedding;
}

}  // namespace reelmark::metrics
