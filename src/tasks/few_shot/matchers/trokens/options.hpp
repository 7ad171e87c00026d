#pragma once

#include "models/trokens.hpp"
#include "tasks/tracks/tracking.hpp"

namespace reelmark::tasks {

// What a Trokens matcher's table asks for, apart from its training.
struct TrokensOptions {
  // Quirks of the released code.
  enum class Quirk : std::uint8_t { query_time, attention_mask, hod_weights, normalisation, frame_pairing };

  // Opens no file.
  explicit TrokensOptions(const Options& options);

  bool corrects(Quirk quirk) const;
  Names uncorrected() const;
  // Reads the tracker's weights. Throws InputError.
  Tracking tracking(std::uint64_t seed) const;
  View default_view() const;
  // Throws InputError unless the view takes whole frames.
  TrokensHead head(const Network& network, const View& view) const;

  Setting origin;
  std::optional<Setting> tracker_weights;
  TrackerSettings tracker;
  double tracking_fps;
  bool grid;
  std::int64_t points;
  bool picks_by_cluster;
  bool intra_motion;
  bool inter_motion;
  std::int64_t heads;
  double weight_decay;
  double augment;  // RandAugment's magnitude, from 0 to 10.
  Names corrected;
  Json settings;  // The recorded values of these options, without the training's.
};

}  // namespace reelmark::tasks
