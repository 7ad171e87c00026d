#pragma once

#include "tasks/few_shot/matcher.hpp"

namespace reelmark::tasks {

template <class Kind>
std::unique_ptr<Method> make_as(const Options& options) {
  return std::make_unique<Kind>(options);
}

MatcherKind prototype_kind();
MatcherKind tsn_kind();
MatcherKind simpleshot_kind();
MatcherKind nearest_kind();
MatcherKind bimhm_kind();
MatcherKind otam_kind();
MatcherKind trx_kind();
MatcherKind trokens_kind();

}  // namespace reelmark::tasks
