#pragma once

#include <map>

#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"

namespace reelmark::report {

struct Chart {
  // A value and its interval. A metric's are fractions.
  struct Point {
    double value = 0;
    double low = 0;
    double high = 0;
  };
  using Line = std::map<double, Point>;

  std::string title;
  std::string x_label;
  std::string metric;
  bool is_loss = false;  // It is shown as it is, and has no upper bound.
  bool log_x = false;
  std::map<std::string, Line> lines;
};

// The coordinates and labels that templates/chart.html draws as SVG.
Json chart_layout(const Chart& chart);

}  // namespace reelmark::report
