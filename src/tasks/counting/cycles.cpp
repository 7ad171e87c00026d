#include "tasks/counting/cycles.hpp"
#include <algorithm>
#include <cmath>
#include "train/augment/draws.hpp"

namespace reelmark::tasks {
namespace {

constexpr int scales = 30;
constexpr int points = 32;
constexpr int shortest_cycle = 4;
constexpr std::size_t unit_anchor = 3;
constexpr double max_test_offset = 0.5;

int whole(double value) { return static_cast<int>(value); }
int nearest(double value) { return static_cast<int>(std::lrint(value)); }

double scale_length(int frames, std::size_t scale) {
  return frames * 0.03 * std::pow(0.35 / 0.03, static_cast<double>(scale) / (scales - 1));
}

Cycles with_lengths(int middle, double left, double right) {
  return {.first = whole(middle - left + 1), .middle = middle, .last = whole(middle + right)};
}

bool is_too_short(const Cycles& cycles) {
  return std::min(cycles.length(0), cycles.length(1)) < shortest_cycle;
}

// The length, less one, of the cycle in the middle of the video; 0 if no guess fits.
int middle_cycle(int frames, const CyclePredictor& predict) {
  const double middle = frames / 2.0;
  // The published code adds the context to these ends before it drops their fractions.
  const auto round = [&](double reach) {
    const double first = middle - reach;
    const double last = middle + reach + 1;
    return Cycles{
        .first = whole(first),
        .middle = whole(middle),
        .last = whole(last),
        .context = std::array{whole(first - (middle - first + 1)), whole(last + (last - whole(middle)))}};
  };
  const auto fits = [&](double length) { return length >= shortest_cycle && length < middle; };
  std::vector<Cycles> guesses;
  for (std::size_t scale = 0; scale < scales; ++scale) guesses.push_back(round(scale_length(frames, scale)));
  const std::vector<CyclePredictions> predictions = predict(guesses);
  int best = 0;
  double best_confidence = -1;
  for (std::size_t scale = 0; scale < scales; ++scale) {
    const CyclePrediction& left = predictions[scale][0];
    const double length = scale_length(frames, scale) * left.factor(unit_anchor, max_test_offset);
    if (!fits(length) || left.confidence[unit_anchor] <= best_confidence) continue;
    best = whole(length);
    best_confidence = left.confidence[unit_anchor];
  }
  for (int pass = 0; pass < 4; ++pass) {
    const double length = best * predict(std::array{round(best)})[0][0].factor(unit_anchor, max_test_offset);
    if (fits(length)) best = nearest((best + length) / 2);
  }
  return best;
}

// Cycles whose ends are still to be rounded.
struct Estimate {
  double first = 0;
  int middle = 0;
  double last = 0;

  Cycles rounded() const { return {.first = nearest(first), .middle = middle, .last = nearest(last)}; }
};

// Halfway from the guess to what the predictions make of it.
Estimate corrected(const Cycles& guess, const CyclePredictions& predictions, int frames) {
  const auto length = [&](std::size_t side) {
    return std::min(
        std::max<double>(shortest_cycle,
                         guess.length(side) * predictions.at(side).likeliest_factor(max_test_offset)),
        frames / 2.0);
  };
  Cycles next = with_lengths(guess.middle, length(0), length(1));
  if (is_too_short(next)) next = guess;
  return {.first = (guess.first + next.first) / 2.0,
          .middle = guess.middle,
          .last = (guess.last + next.last) / 2.0};
}

// Corrects the point in the middle of each of so many blocks, and hands the result to the block's other
// points.
void refine(std::array<Estimate, points>& all, int blocks, int passes, int frames,
            const CyclePredictor& predict) {
  const int width = points / blocks;
  std::vector<Estimate> centres;
  for (int point = width / 2; point < points; point += width) centres.push_back(all.at(point));
  for (int pass = 0; pass < passes; ++pass) {
    std::vector<Cycles> guesses;
    for (const Estimate& centre : centres) guesses.push_back(centre.rounded());
    const std::vector<CyclePredictions> predictions = predict(guesses);
    for (int i = 0; i < blocks; ++i) centres[i] = corrected(guesses[i], predictions[i], frames);
  }
  for (int point = 0; point < points; ++point) {
    const Estimate& centre = centres[point / width];
    Estimate& own = all.at(point);
    const double kept = blocks == 8 && point >= width / 2 && point < points - width / 2 ? 0.5 : 0;
    own.first = kept * own.first + (1 - kept) * whole(own.middle + centre.first - centre.middle);
    own.last = kept * own.last + (1 - kept) * whole(own.middle + centre.last - centre.middle);
  }
}

}  // namespace

std::vector<int> Cycles::frames(int count) const {
  std::vector<int> frames;
  const int half = count / 2;
  const auto [start, end] = context.value_or(std::array{first - length(0), last + length(1)});
  for (const auto& [from, to] : {std::pair(start, middle), std::pair(middle + 1, end)}) {
    const double step = (to - from + 1.0) / std::max(1, half - 1);
    for (int i = 0; i < half; ++i)
      frames.push_back(std::max(from, std::min(to, nearest(from - 0.5 + i * step))));
  }
  return frames;
}

double CyclePrediction::factor(std::size_t anchor, double max_offset) const {
  return cycle_anchors.at(anchor) * std::exp(std::clamp(offset.at(anchor), -max_offset, max_offset));
}

double CyclePrediction::likeliest_factor(double max_offset) const {
  return factor(std::ranges::max_element(confidence) - confidence.begin(), max_offset);
}

double count_cycles(int frames, const CyclePredictor& predict) {
  const int reach = middle_cycle(frames, predict);
  std::array<Estimate, points> all;
  for (int point = 0; point < points; ++point) {
    const int middle = whole(frames / (points + 1.0) * (point + 0.5));
    all.at(point) = {
        .first = static_cast<double>(middle - reach), .middle = middle, .last = middle + reach + 1.0};
  }
  for (const auto& [blocks, passes] : {std::pair(2, 4), {4, 2}, {8, 1}, {16, 1}})
    refine(all, blocks, passes, frames, predict);
  double rates = 0;
  int inside = 0;
  for (const Estimate& estimate : all) {
    const Cycles cycles = estimate.rounded();
    if (cycles.first < cycles.length(0) || cycles.last + cycles.length(1) >= frames) continue;
    rates += (1.0 / cycles.length(0) + 1.0 / cycles.length(1)) / 2;
    ++inside;
  }
  return frames * (inside > 0 ? rates / inside : 1 / (reach + 1.0));
}

Cycles first_guess(int frames, double cycle, RandomStream& random) {
  int first = whole(random.uniform() * cycle);
  double length = 0;
  if (const double kind = random.uniform(); kind < 0.25) {
    length = cycle * std::exp2(uniform(random, -1, 1));
  } else if (kind > 0.75) {
    length = cycle * std::exp2(static_cast<double>(random.below(3)) - 1);
    length += cycle * uniform(random, -0.05, 0.05);
  } else {
    length = scale_length(frames, random.below(scales + 1));
  }
  int size = std::max(1, whole(length));
  if (first + size > frames) std::tie(first, size) = std::pair(0, std::max(1, whole(cycle)));
  if (2 * (first + size) > frames) std::tie(first, size) = std::pair(0, std::max(1, frames / 2));
  return with_lengths(first + size - 1, size, size);
}

Cycles next_guess(const Cycles& guess, const CyclePredictions& predictions, int frames, double cycle,
                  RandomStream& random) {
  constexpr double max_offset = 2;
  // Unchecked, a young head's factors of up to 15 would overflow within a batch's steps.
  const auto length = [&](std::size_t side) {
    return std::min(guess.length(side) * predictions.at(side).likeliest_factor(max_offset), 1e6);
  };
  const Cycles next =
      with_lengths(guess.middle + std::max(1, whole(frames / uniform(random, 5, 20))), length(0), length(1));
  return next.middle >= frames || is_too_short(next) ? first_guess(frames, cycle, random) : next;
}

}  // namespace reelmark::tasks
