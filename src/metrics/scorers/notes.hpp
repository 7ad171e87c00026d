#pragma once

#include <fmt/format.h>
#include "reelmark/core/json.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::metrics {

// How often something was found, and where first.
struct Occurrences {
  std::size_t count = 0;
  std::string first;

  template <class... Args>
  void add(fmt::format_string<Args...> place, Args&&... args) {
    if (count++ == 0) first = fmt::format(place, std::forward<Args>(args)...);
  }
};

struct Notes {
  Json counts = Json::object();
  Names warnings;
  bool has_splits = true;  // A reader clears this if the format can have splits but this file has none.

  // "3 videos without predictions, such as video_7: they count as wrong". Nothing if there is no case.
  void warn(const Occurrences& cases, std::string_view noun, std::string_view fault,
            std::string_view outcome) {
    if (cases.count == 0) return;
    warnings.push_back(fmt::format("{} {}{} {}: {}", counted(cases.count, noun), fault,
                                   cases.count > 1 ? ", such as" : ", namely", cases.first, outcome));
  }

  void count(const std::string& key, const Occurrences& cases, std::string_view noun, std::string_view fault,
             std::string_view outcome) {
    counts[key] = cases.count;
    warn(cases, noun, fault, outcome);
  }
};

}  // namespace reelmark::metrics
