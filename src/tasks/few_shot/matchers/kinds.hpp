#pragma once

#include "tasks/few_shot/matcher.hpp"

namespace reelmark {

struct MatcherKind {
  std::string name;
  Names keys;
  std::unique_ptr<Method> (*make)(const Setting& settings);
};

template <class Kind>
std::unique_ptr<Method> make_as(const Setting& settings) {
  return std::make_unique<Kind>(settings);
}

MatcherKind prototype_kind();
MatcherKind tsn_kind();
MatcherKind simpleshot_kind();
MatcherKind nearest_kind();
MatcherKind bimhm_kind();
MatcherKind otam_kind();
MatcherKind trx_kind();
MatcherKind trokens_kind();

}  // namespace reelmark
