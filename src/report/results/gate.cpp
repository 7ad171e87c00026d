#include "report/results/gate.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "reelmark/core/error.hpp"
#include "report/results/model_choice.hpp"
#include "report/results/pairing.hpp"

namespace reelmark::report {
namespace {

RowRefs rows_of(RowRefs rows, const Names& models) {
  std::erase_if(rows, [&](const Row* row) { return std::ranges::count(models, row->model) == 0; });
  return rows;
}

// Whether two rows ran the same task with the same settings on the same dataset. The settings are converted
// to unordered JSON, because their order does not matter.
bool is_comparable(const Row& a, const Row& b) {
  const bool same_list = !a.hashes.list.empty() && a.hashes.list == b.hashes.list;
  return a.task == b.task && nlohmann::json(a.settings) == nlohmann::json(b.settings) &&
         (a.dataset == b.dataset || same_list || a.hashes.data == b.hashes.data);
}

// For each model, the last of the comparable rows that resemble `wanted` most.
RowRefs closest_rows(const RowRefs& rows, const Row& wanted, const std::string& metric) {
  const auto similarity = [&](const Row* row) {
    return std::array{row->hashes.protocol == wanted.hashes.protocol, row->dataset == wanted.dataset,
                      row->hashes.data == wanted.hashes.data, row->evaluation == wanted.evaluation};
  };
  RowRefs found;
  for (const Row* row : rows) {
    if (row->find_metric(metric) == nullptr || !is_comparable(*row, wanted)) continue;
    if (!found.empty() && similarity(row) < similarity(found[0])) continue;
    std::erase_if(found, [&](const Row* other) {
      return other->model == row->model || similarity(other) < similarity(row);
    });
    found.push_back(row);
  }
  return found;
}

// A complete row beats any partial row, whose score may be high only because videos are missing.
const Row* best_row(const RowRefs& rows, const std::string& metric) {
  return std::ranges::max(
      rows, {}, [&](const Row* row) { return std::pair(!row->partial(), row->signed_value(metric)); });
}

// A score lies in [0, 1] and a gain in [-1, 1]. An error has no upper bound.
double max_difference(const Metric& metric) {
  if (!metric.higher_is_better) return INFINITY;
  return metric.name == "gain" ? 2 : 1;
}

class Comparer {
 public:
  explicit Comparer(const Gate& gate) : gate_(&gate) {}

  void add(const Match& match, const RowRefs& base, const RowRefs& all_new) {
    const RowRefs new_rows = rows_of(all_new, match.newer);
    for (const Row* row : new_rows) {
      const std::string metric = gate_->metric.empty() ? row->primary_metric : gate_->metric;
      const RowRefs rivals = closest_rows(new_rows, *row, metric);
      bool was_due = row->failed();
      try {
        if (row->failed()) fail<Unpaired>("it failed: {}", row->error);
        if (row->find_metric(metric) == nullptr) fail<Unpaired>("it has no metric '{}'", metric);
        if (best_row(rivals, metric) != row) continue;
        RowRefs candidates = closest_rows(rows_of(base, match.base), *row, metric);
        for (auto model = match.fallbacks.rbegin(); candidates.empty() && model != match.fallbacks.rend();
             ++model)
          candidates = closest_rows(rows_of(base, {*model}), *row, metric);
        if (candidates.empty()) throw Unpaired("the base has no scores with these settings on this dataset");
        was_due = true;
        const Row* chosen = best_row(candidates, metric);
        pairs_.push_back({chosen, row, metric, pair_rows(*chosen, *row, metric)});
        // Choosing the best of several models inflates its score, so the correction counts every pair.
        if (chosen->network_key() != row->network_key() || pairs_.back().paired.difference.variance > 0)
          comparisons_ += candidates.size() * rivals.size();
      } catch (const Unpaired& cause) {
        add_unpaired(*row, cause.what(), was_due);
      }
    }
  }

  // A row that `was_due` should have been compared, so --fail-on-regression fails without it.
  void add_unpaired(const Row& row, const std::string& cause, bool was_due) {
    unpaired_.emplace_back(describe(row)).update({{"cause", cause}, {"was_due", was_due}});
  }

  Json report() const {
    if (pairs_.empty() && !unpaired_.empty()) {
      const auto first = [&](const char* key) { return to_plain_text(unpaired_[0][key]); };
      fail<InputError>("there is nothing to pair; {} of {}: {}", first("evaluation"), first("new_model"),
                       first("cause"));
    }
    if (pairs_.empty() && !gate_->may_be_first)
      fail<InputError>("there is nothing to pair: that takes two runs, or two models in one");
    Json report = {{"format", 1},
                   {"kind", "runs"},
                   {"regression", false},
                   {"min_drop", gate_->min_drop},
                   {"corrected_for", comparisons_},
                   {"comparisons", Json::array()},
                   {"unpaired", unpaired_}};
    for (const auto& [base, newer, name, paired] : pairs_) {
      const Metric& metric = newer->metric(name);
      const double change = paired.difference.value;
      const double half = paired.difference.half_width(std::max<std::size_t>(1, comparisons_));
      const double gain = metric.higher_is_better ? change : -change;
      const bool regression = gain + half < 0 && -gain >= gate_->min_drop;
      const double limit = max_difference(metric);
      const char* verdict = gain - half > 0 ? "better" : (gain + half < 0 ? "worse" : "unclear");
      report["comparisons"]
          .emplace_back(describe(*newer))
          .update({{"base_model", base->model},
                   {"metric", name},
                   {"base", base->metric(name).value},
                   {"new", metric.value},
                   {"difference", change},
                   {"low", std::max(-limit, change - half)},
                   {"high", std::min(limit, change + half)},
                   {"verdict", verdict},
                   {"regression", regression},
                   {"paired", paired.count},
                   {"unit", paired.unit},
                   {"notes", paired.notes}});
      if (regression) report["regression"] = true;
    }
    return report;
  }

 private:
  struct Pair {
    const Row* base;
    const Row* newer;
    std::string metric;
    Paired paired;
  };

  static Json describe(const Row& row) {
    return {{"evaluation", row.evaluation}, {"task", row.task}, {"dataset", row.dataset},
            {"settings", row.settings},     {"view", row.view}, {"new_model", row.model}};
  }

  const Gate* gate_;
  std::vector<Pair> pairs_;
  Json unpaired_ = Json::array();
  std::size_t comparisons_ = 0;
};

}  // namespace

Json compare_runs(const std::vector<StoredRun>& base, const std::vector<StoredRun>& newer, const Gate& gate) {
  const History before(base);
  const History after(newer);
  const auto has = [](const RowRefs& rows, const std::string& model) {
    return !rows_of(rows, {model}).empty();
  };
  const bool names_earlier_model = !has(after.current(), gate.new_model) && has(after.all(), gate.new_model);
  const RowRefs& new_rows = names_earlier_model ? after.all() : after.current();
  Comparer comparer(gate);
  for (const Match& match : choose_models(before.all(), new_rows, gate, &base == &newer))
    comparer.add(match, before.all(), new_rows);
  if (&base != &newer && gate.new_model.empty()) {
    for (const Row* row : after.all()) {
      if (row->model == row->family() && !has(after.current(), row->model) && has(before.all(), row->model))
        comparer.add_unpaired(*row, "it is of an earlier run into its folder; name it with --new-model",
                              false);
    }
  }
  return comparer.report();
}

}  // namespace reelmark::report
