#include "tasks/counting/cycles.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "reelmark/core/error.hpp"
#include "train/augment/draws.hpp"

namespace reelmark::tasks {
namespace {

constexpr int scales = 30;
constexpr int points = 32;
constexpr int min_cycle = 4;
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

bool is_too_short(const Cycles& cycles) { return std::min(cycles.length(0), cycles.length(1)) < min_cycle; }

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
  const auto fits = [&](double length) { return length >= min_cycle && length < middle; };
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
  for (int iteration = 0; iteration < 4; ++iteration) {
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

// Moves the guess halfway towards the predicted lengths.
Estimate corrected(const Cycles& guess, const CyclePredictions& predictions, int frames) {
  const auto length = [&](std::size_t side) {
    return std::min(std::max<double>(min_cycle, guess.length(side) *
                                                    predictions.at(side).likeliest_factor(max_test_offset)),
                    frames / 2.0);
  };
  Cycles next = with_lengths(guess.middle, length(0), length(1));
  if (is_too_short(next)) next = guess;
  return {.first = (guess.first + next.first) / 2.0,
          .middle = guess.middle,
          .last = (guess.last + next.last) / 2.0};
}

// Divides the points into `blocks`, corrects the middle point of each, and copies its lengths to the rest.
void refine(std::array<Estimate, points>& all, int blocks, int iterations, int frames,
            const CyclePredictor& predict) {
  const int width = points / blocks;
  std::vector<Estimate> centres;
  for (int point = width / 2; point < points; point += width) centres.push_back(all.at(point));
  for (int iteration = 0; iteration < iterations; ++iteration) {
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

constexpr std::int64_t anchors = cycle_anchors.size();
constexpr double offset_weight = 50;

at::Tensor by_side(const at::Tensor& outputs) { return outputs.to(at::kFloat).view({-1, 2, 3, anchors}); }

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
  for (const auto& [blocks, iterations] : {std::pair(2, 4), {4, 2}, {8, 1}, {16, 1}})
    refine(all, blocks, iterations, frames, predict);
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
  // An untrained head predicts factors of up to 15, which without a limit would overflow within a batch.
  const auto length = [&](std::size_t side) {
    return std::min(guess.length(side) * predictions.at(side).likeliest_factor(max_offset), 1e6);
  };
  const Cycles next =
      with_lengths(guess.middle + std::max(1, whole(frames / uniform(random, 5, 20))), length(0), length(1));
  return next.middle >= frames || is_too_short(next) ? first_guess(frames, cycle, random) : next;
}

Names cycle_output_names() {
  Names names;
  for (const char* side : {"left", "right"}) {
    for (const char* part : {"against", "for", "offset"}) {
      for (const double anchor : cycle_anchors) names.push_back(fmt::format("{} {} {}", side, part, anchor));
    }
  }
  return names;
}

std::vector<CyclePredictions> predictions_from(const at::Tensor& outputs) {
  const at::Tensor all = by_side(outputs.detach()).cpu();
  if (!all.isfinite().all().item<bool>())
    fail("the counting head gives NaN or infinity; lower the learning rate, or use bf16");
  const auto values = all.accessor<float, 4>();
  std::vector<CyclePredictions> predictions(all.size(0));
  for (std::int64_t i = 0; i < all.size(0); ++i) {
    for (const int side : {0, 1}) {
      const auto parts = values[i][side];
      for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
        predictions[i].at(side).confidence.at(anchor) =
            1 / (1 + std::exp(double{parts[0][anchor]} - parts[1][anchor]));
        predictions[i].at(side).offset.at(anchor) = parts[2][anchor];
      }
    }
  }
  return predictions;
}

at::Tensor cycle_loss(const at::Tensor& outputs, std::span<const Cycles> guesses,
                      std::span<const std::array<int, 2>> truths) {
  std::vector<double> ratios;  // Of the truth to each anchor's length.
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    for (const std::size_t side : {0, 1}) {
      for (const double anchor : cycle_anchors)
        ratios.push_back(truths[i].at(side) / (anchor * guesses[i].length(side)));
    }
  }
  const at::Tensor ratio = at::tensor(ratios).view({-1, 2, anchors}).to(outputs.device());
  const at::Tensor known = (ratio > 0).to(at::kFloat);
  const at::Tensor positive = ((ratio >= 0.5) & (ratio <= 2)).to(at::kFloat);
  const std::vector<at::Tensor> parts = by_side(outputs).unbind(2);
  const at::Tensor anchor_loss =
      at::binary_cross_entropy_with_logits(parts[1] - parts[0], positive, known, {}, at::Reduction::None);
  const at::Tensor offset_loss =
      at::smooth_l1_loss(parts[2], ratio.clamp(0.5, 2).log().to(at::kFloat), at::Reduction::None) * positive;
  return (anchor_loss.sum(at::IntArrayRef{0, 2}) / known.sum(at::IntArrayRef{0, 2}).clamp_min(1) +
          offset_weight * offset_loss.mean(at::IntArrayRef{0, 2}))
      .sum();
}

}  // namespace reelmark::tasks
