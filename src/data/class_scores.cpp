#include "data/class_scores.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "data/activitynet.hpp"
#include "data/json_view.hpp"
#include "data/labels.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// `classes` are in composed form.
int scored_class(const JsonView& name, const Names& classes) {
  const auto found = std::ranges::find(classes, composed(name.text()));
  if (found == classes.end())
    name.reject(
        fmt::format("the annotations have no class '{}'; {}", name.text(), suggestion(name.text(), classes)));
  return static_cast<int>(found - classes.begin());
}

JsonView class_name_of(const JsonView& item) {
  try {
    return item.at("label");
  } catch (const InputError& error) {
    fail<InputError>("{}; bare scores need their classes' names in a list 'class' beside 'results'",
                     error.what());
  }
}

double score_in(const JsonView& value) {
  const double score = value.number();
  if (score < 0) value.reject(fmt::format("is {}; expected a probability, not a logit", score));
  return score;
}

}  // namespace

ClassScores read_class_scores(const std::filesystem::path& file, const Names& classes, std::size_t top_k) {
  Names names;
  std::ranges::transform(classes, std::back_inserter(names), composed);
  const JsonFile json(file);
  std::vector<int> columns;
  for (const JsonView& name : json.root().items_of("class")) columns.push_back(scored_class(name, names));
  ClassScores all;
  for (const auto& [id, entry] : json.root().at("results").members()) {
    const std::vector<JsonView> items = entry.items();
    const bool is_named = columns.empty();
    if (!is_named && items.size() != columns.size())
      entry.reject(fmt::format("has {}, and the list 'class' names {}", counted(items.size(), "score"),
                               columns.size()));
    std::vector<ClassScore> scores;
    for (const JsonView& item : items) {
      scores.push_back({.label = is_named ? scored_class(class_name_of(item), names) : columns[scores.size()],
                        .score = score_in(is_named ? item.at("score") : item)});
    }
    std::ranges::stable_sort(scores, std::greater{}, &ClassScore::score);
    scores.resize(std::min(top_k, scores.size()));
    if (!all.emplace(activitynet_id(id), scores).second) entry.reject("appears both with and without v_");
  }
  return all;
}

}  // namespace reelmark::data
