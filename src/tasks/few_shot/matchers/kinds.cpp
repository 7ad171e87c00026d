#include "tasks/few_shot/matchers/kinds.hpp"

#include <fmt/ranges.h>

namespace reelmark::tasks {
namespace {

Setting as_table(const Setting* matcher) {
  if (matcher == nullptr) return parse_toml("name = 'prototype'", "the default", {});
  if (matcher->kind == Setting::Kind::table) return *matcher;
  Setting table{.key = matcher->key, .origin = matcher->origin, .children = {*matcher}};
  table.children[0].name = "name";
  return table;
}

}  // namespace

const std::vector<MatcherKind>& matcher_kinds() {
  static const std::vector<MatcherKind> kinds = {prototype_kind(), tsn_kind(),    simpleshot_kind(),
                                                 nearest_kind(),   bimhm_kind(),  otam_kind(),
                                                 trx_kind(),       trokens_kind()};
  return kinds;
}

std::unique_ptr<Method> make_method(const Setting* matcher) {
  const Setting table = as_table(matcher);
  table.allow_keys(keys_for(table, "name", matcher_kinds(), &MatcherKind::schema));
  return table.at("name").pick(matcher_kinds()).make(Options(table));
}

std::string method_label(const Setting* matcher, const Method& method) {
  const Setting table = as_table(matcher);
  const Json settings = method.settings();
  Names changes;
  for (const Setting& given : table.entries()) {
    if (given.name == "name") continue;
    Setting without = table;
    std::erase_if(without.children, [&](const Setting& child) { return child.name == given.name; });
    const Json& value = settings.at(given.name);
    if (make_method(&without)->settings().at(given.name) != value)
      changes.push_back(fmt::format("{}={}", given.name, to_plain_text(value)));
  }
  std::ranges::sort(changes);
  const std::string name = table.at("name").text();
  return changes.empty() ? name : fmt::format("{}({})", name, fmt::join(changes, ", "));
}

}  // namespace reelmark::tasks
