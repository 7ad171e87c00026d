#pragma once

#include <map>

#include "report/page/markup.hpp"

namespace reelmark {

struct Chart {
  struct Point {
    double value = 0;  // These three are fractions.
    double low = 0;
    double high = 0;
  };
  using Line = std::map<double, Point>;

  std::string title;
  std::string across;
  std::string up;
  bool logarithmic = false;
  std::map<std::string, Line> lines;
};

// A figure with inline SVG and a legend.
Markup drawn(const Chart& chart);

}  // namespace reelmark
