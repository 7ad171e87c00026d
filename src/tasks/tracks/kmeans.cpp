#include "tasks/tracks/query_points.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

// A lattice is full of ties, which rounding decides. So the floating-point steps here are in the order that
// scikit-learn takes on one thread, with a BLAS that fuses multiply-adds.
namespace reelmark::tasks {
namespace {

constexpr int max_iterations = 300;
constexpr double relative_tolerance = 1e-4;
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Sample {
  double y = 0;
  double x = 0;
};

// Pixels side by side in a row.
struct Run {
  int y;
  int first;
  int last;
  std::size_t group = 0;
};

template <class Place>
double squared_distance(Place a, Place b) {
  const double down = a.y - b.y;
  const double across = a.x - b.x;
  return down * down + across * across;
}

// As NumPy's RandomState draws it. A RandomStream would not give the authors' points.
double numpy_uniform(std::mt19937& engine) {
  const std::uint64_t high = engine() >> 5;
  return static_cast<double>(high << 26 | engine() >> 6) * 0x1p-53;
}

// Greedy k-means++: each seed is the best of a few drawn in proportion to their squared distance from the
// seeds so far. The sums are of integers, and exact.
std::vector<Pixel> seeds_among(const std::vector<Pixel>& pixels, int count) {
  std::mt19937 random(42);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Pixel> seeds = {
      pixels[static_cast<std::size_t>(numpy_uniform(random) * static_cast<double>(pixels.size()))]};
  std::vector<double> nearest(pixels.size(), infinity);
  std::vector<double> running(pixels.size());
  const int trials = 2 + static_cast<int>(std::log(count));
  while (std::ssize(seeds) < count) {
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      nearest[i] = std::min(nearest[i], squared_distance(pixels[i], seeds.back()));
    }
    std::partial_sum(nearest.begin(), nearest.end(), running.begin());
    Pixel best{};
    double smallest = infinity;
    for (int trial = 0; trial < trials; ++trial) {
      const Pixel drawn =
          pixels[std::ranges::lower_bound(running, numpy_uniform(random) * running.back()) - running.begin()];
      const double left = std::transform_reduce(
          pixels.begin(), pixels.end(), nearest.begin(), 0.0, std::plus(),
          [&](Pixel pixel, double so_far) { return std::min(so_far, squared_distance(pixel, drawn)); });
      if (left < smallest) {
        smallest = left;
        best = drawn;
      }
    }
    seeds.push_back(best);
  }
  return seeds;
}

// Lloyd's iteration, in coordinates whose origin is the pixels' mean.
class Lloyd {
 public:
  Lloyd(const std::vector<Pixel>& pixels, std::vector<Pixel> seeds) : seeds_(std::move(seeds)) {
    for (const Pixel pixel : pixels) {
      mean_ = {.y = mean_.y + pixel.y, .x = mean_.x + pixel.x};
      if (!rows_.empty() && rows_.back().y == pixel.y && rows_.back().last + 1 == pixel.x) {
        ++rows_.back().last;
      } else {
        rows_.push_back({.y = pixel.y, .first = pixel.x, .last = pixel.x});
      }
    }
    const auto count = static_cast<double>(pixels.size());
    mean_ = {.y = mean_.y / count, .x = mean_.x / count};
    for (const Pixel pixel : pixels)
      variance_ += squared_distance(centred(pixel.y, pixel.x), {}) / (2 * count);
    for (const Pixel seed : seeds_) centres_.push_back(centred(seed.y, seed.x));
  }

  void converge() {
    assign();
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
      const double shift = move_centres();
      assign();
      if (shift <= relative_tolerance * variance_) return;
    }
  }

  // A group that has lost all its members gives its seed.
  std::vector<Pixel> central_members() const {
    std::vector<Pixel> members = seeds_;
    std::vector<double> smallest(members.size(), infinity);
    for (const Run& run : groups_) {
      const Sample centre = {.y = centres_[run.group].y + mean_.y, .x = centres_[run.group].x + mean_.x};
      for (int x = run.first; x <= run.last; ++x) {
        const Sample point = {.y = static_cast<double>(run.y), .x = static_cast<double>(x)};
        if (const double distance = std::sqrt(squared_distance(point, centre));
            distance < smallest[run.group]) {
          smallest[run.group] = distance;
          members[run.group] = {.y = run.y, .x = x};
        }
      }
    }
    return members;
  }

 private:
  struct Choice {
    std::size_t group;
    bool clear;  // By more than rounding could change.
  };

  Sample centred(int y, int x) const { return {.y = y - mean_.y, .x = x - mean_.x}; }

  Choice choose(int y, int x) const {
    const Sample point = centred(y, x);
    std::size_t group = 0;
    double best = infinity;
    double second = infinity;
    for (std::size_t i = 0; i < centres_.size(); ++i) {
      const Sample centre = centres_[i];
      const double score = squared_distance(centre, {}) - 2 * std::fma(point.x, centre.x, point.y * centre.y);
      second = std::min(second, std::max(score, best));
      if (score < best) {
        best = score;
        group = i;
      }
    }
    return {.group = group, .clear = second - best > 1e-4};
  }

  // A centre's region is convex, so a run whose ends are both well inside needs no closer look.
  void divide(int y, int first, int last, Choice left, Choice right) {
    if (first == last || (left.group == right.group && left.clear && right.clear)) {
      groups_.push_back({.y = y, .first = first, .last = last, .group = left.group});
      return;
    }
    const int middle = std::midpoint(first, last);
    divide(y, first, middle, left, choose(y, middle));
    divide(y, middle + 1, last, choose(y, middle + 1), right);
  }

  void assign() {
    groups_.clear();
    for (const Run& row : rows_) {
      divide(row.y, row.first, row.last, choose(row.y, row.first), choose(row.y, row.last));
    }
  }

  // Returns the sum of the squared moves.
  double move_centres() {
    std::vector<Sample> sums(centres_.size());
    std::vector<double> counts(centres_.size());
    for (const Run& run : groups_) {
      Sample sum = sums[run.group];
      for (int x = run.first; x <= run.last; ++x) {
        const Sample point = centred(run.y, x);
        sum = {.y = sum.y + point.y, .x = sum.x + point.x};
      }
      sums[run.group] = sum;
      counts[run.group] += run.last - run.first + 1;
    }
    double shift = 0;
    for (std::size_t i = 0; i < centres_.size(); ++i) {
      if (counts[i] == 0) continue;
      const Sample moved = {.y = sums[i].y * (1 / counts[i]), .x = sums[i].x * (1 / counts[i])};
      shift += squared_distance(moved, centres_[i]);
      centres_[i] = moved;
    }
    return shift;
  }

  std::vector<Pixel> seeds_;
  std::vector<Run> rows_;
  Sample mean_;
  double variance_ = 0;  // The mean of the two axes'.
  std::vector<Sample> centres_;
  std::vector<Run> groups_;  // The rows, cut where the nearest centre changes.
};

}  // namespace

std::vector<Pixel> spread_over(const std::uint8_t* mask, Size size, int count) {
  std::vector<Pixel> pixels;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, ++mask) {
      if (*mask != 0) pixels.push_back({.y = y, .x = x});
    }
  }
  if (std::ssize(pixels) < count) return pixels;
  Lloyd lloyd(pixels, seeds_among(pixels, count));
  lloyd.converge();
  return lloyd.central_members();
}

}  // namespace reelmark::tasks
