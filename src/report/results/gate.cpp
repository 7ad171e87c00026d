#include "report/results/gate.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "report/results/history.hpp"
#include "report/results/model_choice.hpp"
#include "report/results/pairing.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

using Rows = std::vector<StoredRow>;

Rows rows_of(Rows rows, const Names& models) {
  std::erase_if(rows,
                [&](const StoredRow& row) { return std::ranges::count(models, row.text("model")) == 0; });
  return rows;
}

bool asks_the_same(const StoredRow& a, const StoredRow& b) {
  const bool same_list = !a.hash("list").empty() && a.hash("list") == b.hash("list");
  return a["task"] == b["task"] && nlohmann::json(a["settings"]) == nlohmann::json(b["settings"]) &&
         (a["dataset"] == b["dataset"] || same_list || a.hash("data") == b.hash("data"));
}

// A score is a fraction, and a gain the difference of two. An error has no limit.
double widest_difference(const StoredRow& row, const std::string& metric) {
  if (!row["metrics"][metric].value("higher_is_better", true)) return INFINITY;
  return metric == "gain" ? 2 : 1;
}

class Comparer {
 public:
  explicit Comparer(const Gate& gate) : gate_(&gate) {}

  void add(const Match& match, const Rows& base, const Rows& all_fresh) {
    const Rows fresh = rows_of(all_fresh, match.fresh);
    for (const StoredRow& row : fresh) {
      const std::string metric = gate_->metric.empty() ? row.text("primary_metric") : gate_->metric;
      const Rows rivals = likest(fresh, row, metric);
      bool was_due = row.failed();
      try {
        if (row.failed()) fail<Unpaired>("it failed: {}", row.text("error"));
        if (!row["metrics"].contains(metric)) fail<Unpaired>("it has no metric '{}'", metric);
        if (best_of(rivals, metric).row != row.row) continue;
        Rows candidates = likest(rows_of(base, match.base), row, metric);
        for (auto model = match.earlier.rbegin(); candidates.empty() && model != match.earlier.rend();
             ++model)
          candidates = likest(rows_of(base, {*model}), row, metric);
        if (candidates.empty()) throw Unpaired("the base has no scores with these settings on this dataset");
        was_due = true;
        const StoredRow chosen = best_of(candidates, metric);
        pairs_.push_back({chosen, row, metric, pair_rows(chosen, row, metric)});
        // The best of several was lucky as well as good, so it counts as a comparison with each.
        if (chosen.hash("weights") != row.hash("weights") || pairs_.back().paired.difference.variance > 0)
          comparisons_ += candidates.size() * rivals.size();
      } catch (const Unpaired& cause) {
        unpaired_.emplace_back(describe(row)).update({{"cause", cause.what()}, {"was_due", was_due}});
      }
    }
  }

  void pass_over(const StoredRow& row, const std::string& cause) {
    unpaired_.emplace_back(describe(row)).update({{"cause", cause}, {"was_due", false}});
  }

  Json report() const {
    if (pairs_.empty() && !(gate_->may_be_first && unpaired_.empty())) {
      fail<InputError>(
          "there is nothing to pair{}",
          unpaired_.empty()
              ? ": that takes two runs, or two models in one"
              : fmt::format("; {} of {}: {}", to_plain_text(unpaired_[0]["evaluation"]),
                            to_plain_text(unpaired_[0]["new_model"]), to_plain_text(unpaired_[0]["cause"])));
    }
    Json report = {{"format", 1},
                   {"kind", "runs"},
                   {"regression", false},
                   {"min_drop", gate_->min_drop},
                   {"corrected_for", comparisons_},
                   {"comparisons", Json::array()},
                   {"unpaired", unpaired_}};
    for (const auto& [base, fresh, metric, paired] : pairs_) {
      const double change = paired.difference.value;
      const double half = paired.difference.half_width(std::max<std::size_t>(1, comparisons_));
      const double gain = fresh["metrics"][metric].value("higher_is_better", true) ? change : -change;
      const bool regression = gain + half < 0 && -gain >= gate_->min_drop;
      const double widest = widest_difference(fresh, metric);
      const char* verdict = gain - half > 0 ? "better" : (gain + half < 0 ? "worse" : "unclear");
      report["comparisons"]
          .emplace_back(describe(fresh))
          .update({{"base_model", base["model"]},
                   {"metric", metric},
                   {"base", base.value(metric)},
                   {"new", fresh.value(metric)},
                   {"difference", change},
                   {"low", std::max(-widest, change - half)},
                   {"high", std::min(widest, change + half)},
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
    StoredRow base;
    StoredRow fresh;
    std::string metric;
    Paired paired;
  };

  static Json describe(const StoredRow& row) {
    return {{"evaluation", row["evaluation"]}, {"task", row["task"]}, {"dataset", row["dataset"]},
            {"settings", row["settings"]},     {"view", row["view"]}, {"new_model", row["model"]}};
  }

  // Of the rows that ask the same, those that are most like it: for each model the last.
  static Rows likest(const Rows& rows, const StoredRow& wanted, const std::string& metric) {
    const auto likeness = [&](const StoredRow& row) {
      return std::array{row.hash("protocol") == wanted.hash("protocol"), row["dataset"] == wanted["dataset"],
                        row.hash("data") == wanted.hash("data"), row["evaluation"] == wanted["evaluation"]};
    };
    Rows found;
    for (const StoredRow& row : rows) {
      if (!row["metrics"].contains(metric) || !asks_the_same(row, wanted)) continue;
      if (!found.empty() && likeness(row) < likeness(found[0])) continue;
      std::erase_if(found, [&](const StoredRow& other) {
        return other["model"] == row["model"] || likeness(other) < likeness(row);
      });
      found.push_back(row);
    }
    return found;
  }

  // A partial row may owe its score to what it lacks.
  static StoredRow best_of(const Rows& rows, const std::string& metric) {
    return std::ranges::max(rows, {}, [&](const StoredRow& row) {
      return std::pair(row["status"] != "partial", row.merit(metric));
    });
  }

  const Gate* gate_;
  std::vector<Pair> pairs_;
  Json unpaired_ = Json::array();
  std::size_t comparisons_ = 0;
};

}  // namespace

Json compare_runs(const std::vector<StoredRun>& base, const std::vector<StoredRun>& fresh, const Gate& gate) {
  const History older(base);
  const History newer(fresh);
  const auto has = [](const Rows& rows, const std::string& model) { return !rows_of(rows, {model}).empty(); };
  const bool names_the_past = !has(newer.present(), gate.new_model) && has(newer.all(), gate.new_model);
  const Rows& fresh_rows = names_the_past ? newer.all() : newer.present();
  Comparer comparer(gate);
  for (const Match& match : choose_models(older.all(), fresh_rows, gate, &base == &fresh))
    comparer.add(match, older.all(), fresh_rows);
  if (&base != &fresh && gate.new_model.empty()) {
    for (const StoredRow& row : newer.all()) {
      const std::string model = row.text("model");
      if (model == row.family() && !has(newer.present(), model) && has(older.all(), model))
        comparer.pass_over(row, "it is of an earlier run into its folder; name it with --new-model");
    }
  }
  return comparer.report();
}

}  // namespace reelmark
