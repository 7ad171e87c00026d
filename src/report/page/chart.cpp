#include "report/page/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "report/columns.hpp"

namespace reelmark::report {
namespace {

// The edges of the plot area. templates/chart.html has the same values, in a picture of 360 by 220.
constexpr double left = 44;
constexpr double right = 340;
constexpr double top = 10;
constexpr double bottom = 182;

std::string coordinate(double value) { return fmt::format("{:.1f}", value); }

class Axes {
 public:
  explicit Axes(const Chart& chart) : chart_(&chart) {
    for (const auto& [name, line] : chart.lines) {
      for (const auto& [x, point] : line) {
        xs_.insert(x);
        min_ = std::min(min_, std::clamp(point.low, 0.0, 1.0));
        max_ = std::max(max_, std::clamp(point.high, 0.0, 1.0));
      }
    }
    for (const double tick : {0.2, 0.1, 0.05, 0.02, 0.01, 0.005}) {
      if ((max_ - min_) / tick <= 6) tick_ = tick;
    }
    min_ = std::floor(min_ / tick_) * tick_;
    max_ = std::max(min_ + tick_, std::ceil(max_ / tick_) * tick_);
  }

  double x(double value) const {
    const auto scaled = [&](double each) { return chart_->log_x ? std::log(std::max(1.0, each)) : each; };
    return std::lerp(left + 10, right - 10,
                     (scaled(value) - scaled(*xs_.begin())) /
                         std::max(1e-9, scaled(*xs_.rbegin()) - scaled(*xs_.begin())));
  }

  double y(double value) const { return std::lerp(bottom, top, (value - min_) / (max_ - min_)); }

  Json y_ticks() const {
    Json ticks = Json::array();
    for (int i = 0; i <= std::lround((max_ - min_) / tick_); ++i) {
      const double value = min_ + i * tick_;
      ticks.push_back({{"y", coordinate(y(value))},
                       {"baseline", coordinate(y(value) + 4)},
                       {"text", fmt::format("{:.4g}", (is_error_metric(chart_->metric) ? 1 : 100) * value)}});
    }
    return ticks;
  }

  // A tick is left out if its label would overlap the previous one.
  Json x_ticks() const {
    Json ticks = Json::array();
    double previous = -100;
    for (const double value : xs_) {
      if (x(value) - previous < 45) continue;
      previous = x(value);
      ticks.push_back({{"x", coordinate(previous)}, {"text", fmt::format("{:.0f}", value)}});
    }
    return ticks;
  }

 private:
  const Chart* chart_;
  std::set<double> xs_;
  double min_ = 1;
  double max_ = 0;
  double tick_ = 0.2;
};

}  // namespace

Json chart_layout(const Chart& chart) {
  const Axes axes(chart);
  Json layout = {{"title", chart.title},
                 {"x_label", chart.x_label},
                 {"y_label", chart.metric + (is_error_metric(chart.metric) ? "" : ", %")},
                 {"x_ticks", axes.x_ticks()},
                 {"y_ticks", axes.y_ticks()}};
  for (const auto& [name, line] : chart.lines) {
    Json points = Json::array();
    std::string upper;
    std::string lower;
    for (const auto& [x, point] : line) {
      upper += fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.high));
      lower.insert(0, fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.low)));
      points.push_back(
          {{"x", coordinate(axes.x(x))},
           {"y", coordinate(axes.y(point.value))},
           {"tip", fmt::format("{} at {:.0f}: {}", name, x, metric_text(chart.metric, point.value, 2))}});
    }
    layout["lines"].push_back({{"name", name}, {"band", upper + lower}, {"points", points}});
  }
  return layout;
}

}  // namespace reelmark::report
