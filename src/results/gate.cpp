#include "reelmark/results/gate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "model_choice.hpp"
#include "reelmark/results/pairing.hpp"
#include "reelmark/support/error.hpp"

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

class Comparer {
 public:
  explicit Comparer(const Gate& gate) : gate_(&gate) {}

  void add(const Rows& base, const Rows& fresh) {
    for (const StoredRow& row : fresh) {
      const std::string metric = gate_->metric.empty() ? row.text("primary_metric") : gate_->metric;
      const Rows rivals = likest(fresh, row, metric);
      bool was_due = row.failed();
      try {
        if (row.failed()) fail<Unpaired>("it failed: {}", row.text("error"));
        if (!row["metrics"].contains(metric)) fail<Unpaired>("it has no metric '{}'", metric);
        if (best_of(rivals, metric).row != row.row) continue;
        const Rows candidates = likest(base, row, metric);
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
      const char* verdict = gain - half > 0 ? "better" : (gain + half < 0 ? "worse" : "unclear");
      report["comparisons"]
          .emplace_back(describe(fresh))
          .update({{"base_model", base["model"]},
                   {"metric", metric},
                   {"base", base.value(metric)},
                   {"new", fresh.value(metric)},
                   {"difference", change},
                   {"low", change - half},
                   {"high", change + half},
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

  static StoredRow best_of(const Rows& rows, const std::string& metric) {
    return std::ranges::max(rows, {}, [&](const StoredRow& row) { return row.merit(metric); });
  }

  const Gate* gate_;
  std::vector<Pair> pairs_;
  Json unpaired_ = Json::array();
  std::size_t comparisons_ = 0;
};

// A folder's last results file is its present, and the others are its past.
Rows present_of(const std::vector<StoredRun>& runs) {
  std::map<std::filesystem::path, const StoredRun*> last;
  for (const StoredRun& run : runs) last[run.file.parent_path()] = &run;
  Rows rows = distinct_rows(runs);
  std::erase_if(rows, [&](const StoredRow& row) { return row.run != last[row.run->file.parent_path()]; });
  return rows;
}

// The past comes first. In it, other weights under a present name, as of a last.pth, get the file's name too.
Rows with_past(const std::vector<StoredRun>& runs, std::deque<Json>& renamed) {
  const Rows present = present_of(runs);
  std::map<std::string, std::string> weights;
  std::set<const Json*> current;
  for (const StoredRow& row : present) {
    weights[row.text("model")] = row.hash("weights");
    current.insert(row.row);
  }
  Rows rows;
  for (StoredRow row : distinct_rows(runs)) {
    const auto now = weights.find(row.text("model"));
    if (current.contains(row.row) || row.failed() ||
        (now != weights.end() && now->second == row.hash("weights")))
      continue;
    if (now != weights.end()) {
      renamed.emplace_back(*row.row)["model"] =
          fmt::format("{} ({})", now->first, row.run->file.stem().string());
      row.row = &renamed.back();
    }
    rows.push_back(row);
  }
  rows.insert(rows.end(), present.begin(), present.end());
  return rows;
}

}  // namespace

Json compare_runs(const std::vector<StoredRun>& base, const std::vector<StoredRun>& fresh, const Gate& gate) {
  std::deque<Json> renamed;
  const Rows base_rows = with_past(base, renamed);
  const Rows fresh_rows = present_of(fresh);
  Comparer comparer(gate);
  for (const Match& match : choose_models(base_rows, fresh_rows, gate, &base == &fresh))
    comparer.add(rows_of(base_rows, match.base), rows_of(fresh_rows, match.fresh));
  return comparer.report();
}

}  // namespace reelmark
