#pragma once

#include "app/plan.hpp"

namespace reelmark {

// Keeps the features that were read last, since the points of a sweep ask for the same ones.
class FeatureReader {
 public:
  explicit FeatureReader(const Plan& plan) : plan_(&plan) {}

  // With altered features for the videos that an audit scores.
  std::shared_ptr<const Steps> read(const Unit& unit, bool steps, const std::vector<std::size_t>& videos);

 private:
  using Request = std::tuple<const Source*, std::optional<std::size_t>, bool, std::vector<std::size_t>>;

  std::shared_ptr<const Steps> read(const Demand& demand, bool steps, const std::vector<std::size_t>& videos);

  const Plan* plan_;
  Request last_;
  std::shared_ptr<const Steps> means_;
};

}  // namespace reelmark
