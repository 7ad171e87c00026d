#include "metrics/scorers/means.hpp"

namespace reelmark::metrics {

void Means::add(std::size_t video, std::span<const double> values) {
  videos_.push_back(video);
  for (const double value : values.first(measures_)) values_.push_back(value);
}

Values Means::operator()(BootstrapWeights weights) const {
  Values means(measures_);
  double items = 0;
  for (std::size_t item = 0; item < videos_.size(); ++item) {
    const int weight = weights[videos_[item]];
    if (weight == 0) continue;
    items += weight;
    for (std::size_t i = 0; i < measures_; ++i) means[i] += weight * values_[item * measures_ + i];
  }
  for (double& mean : means) mean = items > 0 ? mean / items : undefined;
  return means;
}

Json breakdown_row(std::string_view name, const Names& columns, std::span<const double> values) {
  Json row = {{"name", name}, {"value", values[0]}};
  for (std::size_t i = 0; i < columns.size(); ++i) row[columns[i]] = values[i + 1];
  return row;
}

Breakdown::Breakdown(Names columns, const Names& known) : columns_(std::move(columns)), known_(known) {
  for (const std::string& name : known) groups_[name].sums.resize(columns_.size() + 1);
}

void Breakdown::add(const std::string& group, std::span<const double> values) {
  if (group.empty()) return;
  auto& [sums, count] = groups_[group];
  sums.resize(columns_.size() + 1);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += values[i];
  ++count;
}

Json Breakdown::rows() const {
  Names order = known_;
  for (const auto& [name, group] : groups_) {
    if (std::ranges::count(known_, name) == 0) order.push_back(name);
  }
  Json rows = Json::array();
  for (const std::string& name : order) {
    auto [means, count] = groups_.at(name);
    for (double& mean : means) mean = count > 0 ? mean / static_cast<double>(count) : undefined;
    rows.push_back(breakdown_row(name, columns_, means));
    rows.back()["count"] = count;
  }
  return rows;
}

ScorerInputs inputs_without_defects(Names videos, Tally tally) {
  return {.videos = std::move(videos), .tally = [tally = std::move(tally)](Defects&) { return tally; }};
}

Defect omissions_defect() {
  return {.name = "omissions", .effect = "leaves what was omitted out of the mean, where it should score 0"};
}

std::string_view omission_outcome(const ScoreRequest& request) {
  return request.corrects("omissions") ? "they score 0" : "they are left out of the mean";
}

}  // namespace reelmark::metrics
