#include "report/page/chart.hpp"

#include <fmt/ranges.h>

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

bool is_in_percent(const Chart& chart) { return !chart.is_loss && !is_error_metric(chart.metric); }

class Axes {
 public:
  explicit Axes(const Chart& chart) : chart_(&chart) {
    const double ceiling = chart.is_loss ? INFINITY : 1;
    for (const auto& [name, line] : chart.lines) {
      for (const auto& [x, point] : line) {
        xs_.insert(x);
        min_ = std::min(min_, std::clamp(point.low, 0.0, ceiling));
        max_ = std::max(max_, std::clamp(point.high, 0.0, ceiling));
      }
    }
    const double least = std::max(0.005, (max_ - min_) / 6);
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= least) tick_ = factor * power;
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
                       {"text", fmt::format("{:.4g}", (is_in_percent(*chart_) ? 100 : 1) * value)}});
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
  double min_ = INFINITY;
  double max_ = 0;
  double tick_ = 1;
};

}  // namespace

Json chart_layout(const Chart& chart) {
  const Axes axes(chart);
  Json layout = {{"title", chart.title},
                 {"x_label", chart.x_label},
                 {"y_label", chart.metric + (is_in_percent(chart) ? ", %" : "")},
                 {"x_ticks", axes.x_ticks()},
                 {"y_ticks", axes.y_ticks()}};
  for (const auto& [name, line] : chart.lines) {
    Json points = Json::array();
    std::string upper;
    Names lower;
    for (const auto& [x, point] : line) {
      upper += fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.high));
      lower.push_back(fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(point.low)));
      points.push_back({{"x", coordinate(axes.x(x))},
                        {"y", coordinate(axes.y(point.value))},
                        {"tip", fmt::format("{} at {:.0f}: {}", name, x,
                                            chart.is_loss ? fmt::format("{:.4g}", point.value)
                                                          : metric_text(chart.metric, point.value, 2))}});
    }
    const std::string band = fmt::format("{}{}", upper, fmt::join(lower.rbegin(), lower.rend(), ""));
    layout["lines"].push_back(
        {{"name", name}, {"band", band}, {"radius", line.size() > 30 ? 1.5 : 3}, {"points", points}});
  }
  return layout;
}

}  // namespace reelmark::report
