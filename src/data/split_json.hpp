#pragma once

#include "data/dataset.hpp"
#include "data/json_view.hpp"

namespace reelmark {

inline Split split_in(const JsonView& value) {
  const std::optional<Split> split = parse_split(value.text());
  if (!split)
    value.reject("is '" + std::string(value.text()) + "'; expected training, validation or testing");
  return *split;
}

}  // namespace reelmark
