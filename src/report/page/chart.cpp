#include "report/page/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include "report/columns.hpp"

namespace reelmark {
namespace {

// Of the plotted area, in a picture of 360 by 220.
constexpr double left = 44;
constexpr double right = 340;
constexpr double top = 10;
constexpr double bottom = 182;
constexpr int colours = 8;

std::string place(double value) { return fmt::format("{:.1f}", value); }

Markup label(double x, double y, const char* anchor, const std::string& text) {
  return element("text", {{"x", place(x)}, {"y", place(y)}, {"text-anchor", anchor}}, text);
}

class Axes {
 public:
  explicit Axes(const Chart& chart) : chart_(&chart) {
    for (const auto& [name, line] : chart.lines) {
      for (const auto& [x, point] : line) {
        xs_.insert(x);
        least_ = std::min(least_, std::clamp(point.low, 0.0, 1.0));
        most_ = std::max(most_, std::clamp(point.high, 0.0, 1.0));
      }
    }
    for (const double tick : {0.2, 0.1, 0.05, 0.02, 0.01, 0.005}) {
      if ((most_ - least_) / tick <= 6) tick_ = tick;
    }
    least_ = std::floor(least_ / tick_) * tick_;
    most_ = std::max(least_ + tick_, std::ceil(most_ / tick_) * tick_);
  }

  double x(double value) const {
    const auto scaled = [&](double each) {
      return chart_->logarithmic ? std::log(std::max(1.0, each)) : each;
    };
    return std::lerp(left + 10, right - 10,
                     (scaled(value) - scaled(*xs_.begin())) /
                         std::max(1e-9, scaled(*xs_.rbegin()) - scaled(*xs_.begin())));
  }

  double y(double value) const { return std::lerp(bottom, top, (value - least_) / (most_ - least_)); }

  const std::string& metric() const { return chart_->up; }

  Markup drawn() const {
    Markup all = label((left + right) / 2, 215, "middle", chart_->across) +
                 element("g", {{"transform", "rotate(-90)"}},
                         label(-(top + bottom) / 2, 11, "middle",
                               chart_->up + (scale_of(chart_->up) == 1 ? "" : ", %")));
    for (int i = 0; i <= std::lround((most_ - least_) / tick_); ++i) {
      const double value = least_ + i * tick_;
      all += element("path", {{"class", "grid"}, {"d", fmt::format("M{} {:.1f}H{}", left, y(value), right)}},
                     "") +
             label(left - 5, y(value) + 4, "end", fmt::format("{:.4g}", scale_of(chart_->up) * value));
    }
    double last = -100;
    for (const double value : xs_) {
      if (x(value) - last < 45) continue;
      all += label(last = x(value), bottom + 15, "middle", fmt::format("{:.0f}", value));
    }
    return all;
  }

 private:
  const Chart* chart_;
  std::set<double> xs_;
  double least_ = 1;
  double most_ = 0;
  double tick_ = 0.2;
};

Markup line_of(const std::string& name, const Chart::Line& line, const Axes& axes) {
  std::string points;
  std::string upper;
  std::string lower;
  Markup dots;
  for (const auto& [x, point] : line) {
    const auto at = [&](double value) { return fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(value)); };
    points += at(point.value);
    upper += at(point.high);
    lower.insert(0, at(point.low));
    dots += element(
        "circle", {{"cx", place(axes.x(x))}, {"cy", place(axes.y(point.value))}, {"r", "3"}},
        element("title", fmt::format("{} at {:.0f}: {}", name, x, figure(axes.metric(), point.value, 2))));
  }
  return element("polygon", {{"points", upper + lower}}, "") + element("polyline", {{"points", points}}, "") +
         dots;
}

}  // namespace

Markup drawn(const Chart& chart) {
  const Axes axes(chart);
  Markup picture = axes.drawn();
  Markup legend;
  int number = 0;
  for (const auto& [name, line] : chart.lines) {
    const Attributes colour = {{"class", fmt::format("series-{}", number++ % colours)}};
    picture += element("g", colour, line_of(name, line, axes));
    legend += element("li", colour, element("span", name));
  }
  return element(
      "figure", element("figcaption", chart.title) +
                    element("svg", {{"viewBox", "0 0 360 220"}, {"role", "img"}, {"aria-label", chart.title}},
                            picture) +
                    element("ul", legend));
}

}  // namespace reelmark
