#pragma once

#include "app/plan.hpp"

namespace reelmark {

inline bool asks(const Needs& needs) { return needs.endpoint || !needs.consulted.empty(); }

struct Wish {
  Source& source;
  const Member* member;  // These two may be null.
  const Setting* view;
  const std::vector<std::size_t>& videos;
  const Needs& needs;
  View::Order order = View::Order::forward;
};

// Adds to the plan's demands and extractors, sharing both where it can. Returns the demand's index.
std::size_t add_demand(Plan& plan, const Wish& wish, const Placement& placement);

}  // namespace reelmark
