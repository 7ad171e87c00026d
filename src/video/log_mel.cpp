#include "video/log_mel.hpp"
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include "video/ffmpeg.hpp"
#include "video/sound.hpp"

namespace reelmark::video {

namespace {

constexpr std::size_t hop = 160;
constexpr std::size_t window = 400;
constexpr std::size_t transform_size = 512;
constexpr std::size_t bins = transform_size / 2 + 1;
constexpr double min_energy = 1e-8;

// Slaney's scale is linear up to 1 kHz, which is 15, and logarithmic above.
constexpr double knee_hertz = 1000;
constexpr double knee_mel = 15;
const double log_step = std::log(6.4) / 27;

double hertz_of(double mel) {
  return mel < knee_mel ? mel / knee_mel * knee_hertz : knee_hertz * std::exp((mel - knee_mel) * log_step);
}

// [bands, bins]: triangles of equal area, up to half the sampling rate.
Matrix mel_filters() {
  const double spacing =
      (knee_mel + std::log(sound_rate / 2.0 / knee_hertz) / log_step) / (LogMel::bands + 1);
  Matrix filters(LogMel::bands, bins);
  for (std::size_t band = 0; band < filters.rows; ++band) {
    const auto corner = [&](std::size_t which) {
      return hertz_of(static_cast<double>(band + which) * spacing);
    };
    const auto [low, peak, high] = std::array{corner(0), corner(1), corner(2)};
    for (std::size_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin) * sound_rate / transform_size;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.row(band)[bin] = static_cast<float>(std::max(0.0, height) * 2 / (high - low));
    }
  }
  return filters;
}

class Spectrum {
 public:
  Spectrum() {
    const float scale = 1;
    AVTXContext* made = nullptr;
    av_tx_init(&made, &transform_, AV_TX_FLOAT_RDFT, 0, transform_size, &scale, 0);
    context_ = ffmpeg::own(made);
    for (std::size_t i = 0; i < window; ++i)
      taper_[i] =
          static_cast<float>(std::pow(std::sin(std::numbers::pi * static_cast<double>(i) / window), 2));
  }

  // Adds the power of the window that `samples` begin with.
  void add_power(std::span<const float> samples, std::span<double> power) {
    alignas(64) std::array<float, transform_size> tapered{};
    alignas(64) std::array<std::complex<float>, bins> amplitudes{};
    for (std::size_t i = 0; i < window; ++i) tapered[i] = samples[i] * taper_[i];
    transform_(context_.get(), amplitudes.data(), tapered.data(), sizeof(float));
    for (std::size_t bin = 0; bin < bins; ++bin) power[bin] += std::norm(amplitudes[bin]);
  }

 private:
  ffmpeg::Owned<AVTXContext> context_;
  av_tx_fn transform_ = nullptr;
  std::array<float, window> taper_{};
};

}  // namespace

LogMel::LogMel(std::size_t hops_per_row) : hops_per_row_(hops_per_row), power_(bins) {}

void LogMel::add(std::span<const float> samples) {
  thread_local Spectrum spectrum;
  pending_.insert(pending_.end(), samples.begin(), samples.end());
  std::span<const float> left = pending_;
  for (; left.size() >= window; left = left.subspan(hop)) {
    spectrum.add_power(left, power_);
    if (++hops_ == hops_per_row_) end_row();
  }
  pending_.erase(pending_.begin(), pending_.end() - std::ssize(left));
}

void LogMel::end_row() {
  static const Matrix filters = mel_filters();
  for (std::size_t band = 0; band < bands; ++band) {
    const double energy = std::inner_product(power_.begin(), power_.end(), filters.row(band).begin(), 0.0) /
                          static_cast<double>(hops_per_row_);
    rows_.values.push_back(static_cast<float>(std::log10(std::max(min_energy, energy)) / 4 + 1));
  }
  ++rows_.rows;
  std::ranges::fill(power_, 0);
  hops_ = 0;
}

Matrix LogMel::finish() {
  add(std::vector<float>(window - 1));  // Just enough for every spectrum that starts within the sound.
  if (hops_ > 0) end_row();
  return std::move(rows_);
}

}  // namespace reelmark::video
