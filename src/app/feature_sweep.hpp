#pragma once

#include "reelmark/core/options.hpp"
#include "reelmark/engine/network.hpp"

// A model's `layer` and `pooling`. Lists of them give several models on one set of weights, whose names
// say which, as in "vit@layer=6@pooling=mean".
namespace reelmark::app {

class FeatureSweep {
 public:
  struct Point {
    // Throws InputError if the network has no such layer or token.
    void apply_to(Network& network) const;

    std::string suffix;  // Follows the model's name. It is empty without a list.
    std::optional<Setting> layer;
    std::optional<Setting> pooling;
  };

  explicit FeatureSweep(const Options& options);

  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
};

// "moco/epoch_10" for "moco@layer=6/epoch_10".
std::string without_feature(std::string_view name);

}  // namespace reelmark::app
