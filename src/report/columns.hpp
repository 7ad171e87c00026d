#pragma once

#include "core/json.hpp"
#include "core/text.hpp"

namespace reelmark {

// Indented lines of cells, in columns.
std::string aligned(const std::vector<Names>& lines);

// Clips x crops x frames, then the crop: what a score cannot be compared without.
std::string view_cell(const Json& view);

// "1.5 GB".
std::string amount(double value, std::string_view unit);

// "shots 1, matcher otam": those of the settings in which any of the others differs.
std::string sweep_point(const Json& settings, const std::vector<const Json*>& others);

// What a metric is multiplied by to be shown as its papers show it: rates in percent, and errors as they are.
double scale_of(std::string_view metric);
// `digits` are a percentage's, after the point.
std::string figure(std::string_view metric, double value, int digits = 1);

// A shortcut's loss with its interval: "41.0 [30.2, 51.8]".
std::string drop_cell(const Json& shortcut);

}  // namespace reelmark
