#include "report/results/model_choice.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "reelmark/core/error.hpp"

namespace reelmark::report {
namespace {

// Runs that ended within the same second stay in the order of their names.
std::vector<const StoredRun*> oldest_first(const std::vector<StoredRun>& runs) {
  std::vector<const StoredRun*> ordered;
  for (const StoredRun& run : runs) ordered.push_back(&run);
  std::ranges::stable_sort(ordered, {}, [](const StoredRun* run) {
    return run->info.value("/provenance/finished"_json_pointer, "");
  });
  return ordered;
}

std::set<std::string> current_models(const std::vector<StoredRun>& runs) {
  std::map<std::filesystem::path, const StoredRun*> last;
  for (const StoredRun& run : runs) last[run.file.parent_path()] = &run;
  std::map<std::string, Names> families;
  for (const auto& [folder, run] : last) {
    for (const Row& row : run->rows) families[row.family()].push_back(row.model);
  }
  for (const StoredRun* run : oldest_first(runs)) {
    if (last[run->file.parent_path()] != run) continue;
    const Json globs = run->info.value("globs", Json::object());
    for (const auto& [family, members] : globs.items()) families[family] = members.get<Names>();
  }
  std::set<std::string> models;
  for (const auto& [family, members] : families) models.insert(members.begin(), members.end());
  return models;
}

// Identifies what has one set of weights at a time. The rows of all feature files share one model name.
Names model_key(const Row* row) { return {row->model, row->model == "features" ? row->dataset : ""}; }

// A later row with the same key replaces this row, even if it has another view or has failed.
Names evaluation_key(const Row* row) {
  return {row->model, row->evaluation, row->dataset, to_text(row->settings)};
}

Names weights_key(const Row* row) { return {row->model, row->network_key()}; }

// The models of some rows, oldest first. They are ordered by step, and then by their first rows.
class ModelIndex {
 public:
  explicit ModelIndex(const RowRefs& rows) {
    for (const Row* row : rows) {
      if (steps_.emplace(row->model, row->step.value_or(-1)).second) names_.push_back(row->model);
      if (!row->failed()) scored_.insert(row->model);
      if (row->step && std::ranges::count(families_, row->family() + '/') == 0)
        families_.push_back(row->family() + '/');
    }
    std::ranges::stable_sort(names_, {}, [&](const std::string& name) { return steps_[name]; });
    if (families_.empty()) families_ = {""};
  }

  const Names& names() const { return names_; }
  const Names& families() const { return families_; }
  bool has(const std::string& name) const { return steps_.contains(name); }

  Names members(const std::string& family) const {
    Names found = names_;
    std::erase_if(found, [&](const std::string& name) { return !name.starts_with(family); });
    return found;
  }

  // The models of the same family as `other`. If there is no such family: those of the only one, or all.
  Names siblings_of(const std::string& other) const {
    const std::string family = other.substr(0, other.find('/') + 1);
    return members(std::ranges::count(families_, family) > 0 ? family
                                                             : (families_.size() == 1 ? families_[0] : ""));
  }

  Names with_scores(Names names) const {
    std::erase_if(names, [&](const std::string& name) { return !scored_.contains(name); });
    return names;
  }

  // A checkpoint without a distinct step might be the latest, and would then never be compared.
  void require_order(const Names& models) const {
    for (std::size_t i = 0;
         i + 1 < models.size() && steps_.at(models.back()) >= 0 && models[i].find('/') != std::string::npos;
         ++i) {
      if (steps_.at(models[i]) >= 0 && steps_.at(models[i]) < steps_.at(models.back())) continue;
      fail<InputError>(
          "the names do not tell whether {} or {} is the latest; name one with --new-model, or narrow the "
          "glob",
          models[i], models.back());
    }
  }

  // The scored models that come before `anchor`, or before the latest if `anchor` is not among them.
  Names before(Names models, const std::string& anchor) const {
    if (!models.empty())
      models.erase(std::min(std::ranges::find(models, anchor), models.end() - 1), models.end());
    return with_scores(models);
  }

  // Resolves a name, or a keyword that chooses among `models`.
  Names choose(const std::string& choice, Names models, const std::string& anchor,
               std::string_view flag) const {
    if (has(choice)) return {choice};
    if (choice == "best") return with_scores(models);
    if (choice == "previous") {
      models = before(models, anchor);
    } else if (choice != "latest") {
      fail<InputError>("{} {}: the results have no such model; {}", flag, choice, suggestion(choice, names_));
    }
    return models.empty() ? models : Names{models.back()};
  }

 private:
  Names names_;
  Names families_;
  std::map<std::string, std::int64_t> steps_;
  std::set<std::string> scored_;
};

}  // namespace

History::History(const std::vector<StoredRun>& runs) {
  RowRefs by_age;
  // The newest results file that has each key.
  std::map<Names, std::filesystem::path> newest_by_model;
  std::map<Names, std::filesystem::path> newest_by_evaluation;
  std::map<Names, std::filesystem::path> newest_by_weights;
  for (const StoredRun* run : oldest_first(runs)) {
    for (const Row& row : run->rows) {
      by_age.push_back(&row);
      newest_by_model[model_key(&row)] = run->file;
      newest_by_evaluation[evaluation_key(&row)] = run->file;
      newest_by_weights[weights_key(&row)] = run->file;
    }
  }
  const auto has_newest_weights = [&](const Row* row) {
    return newest_by_weights[weights_key(row)] == newest_by_model[model_key(row)];
  };

  const std::set<std::string> models = current_models(runs);
  RowRefs rows = all_rows(runs);
  std::erase_if(rows, [&](const Row* row) {
    return !models.contains(row->model) || !has_newest_weights(row) ||
           newest_by_evaluation[evaluation_key(row)] != row->results_file;
  });
  current_ = distinct_rows(rows);

  const std::set<const Row*> current(current_.begin(), current_.end());
  for (const Row* row : distinct_rows(by_age)) {
    if (current.contains(row) || row->failed()) continue;
    if (!has_newest_weights(row)) {
      const std::filesystem::path label = run_label(newest_by_weights[weights_key(row)]);
      renamed_.emplace_back(*row).model += " (" + label.stem().string() + ")";
      row = &renamed_.back();
    }
    all_.push_back(row);
  }
  // Models without steps are ordered by their first rows, so the current models must come last.
  std::ranges::stable_partition(all_, [&](const Row* row) { return !models.contains(row->model); });
  all_.insert(all_.end(), current_.begin(), current_.end());
}

std::vector<Match> choose_models(const RowRefs& base_rows, const RowRefs& new_rows, const Gate& gate,
                                 bool same_runs) {
  const ModelIndex base(base_rows);
  const ModelIndex newer(new_rows);
  std::vector<Match> matches;
  const auto add = [&](const Names& new_models) {
    if (new_models.empty()) return;
    const std::string& name = new_models.back();
    std::string base_choice = gate.base_model;
    if (base_choice.empty()) base_choice = same_runs ? "previous" : (base.has(name) ? name : "latest");
    Names chosen = base.choose(base_choice, base.siblings_of(name), name, "--base-model");
    if (same_runs && new_models.size() == 1) std::erase(chosen, name);
    const auto is_duplicate = [&](const Match& match) { return match.newer == new_models; };
    if (chosen.empty() || std::ranges::any_of(matches, is_duplicate)) return;
    const bool is_previous = base_choice == "previous" && !base.has(base_choice);
    matches.push_back({.base = chosen,
                       .newer = new_models,
                       .fallbacks = is_previous ? base.before(base.siblings_of(name), name) : Names()});
  };
  if (!same_runs && gate.base_model.empty() && gate.new_model.empty()) {
    for (const std::string& name : newer.names()) {
      if (base.has(name)) add({name});
    }
    if (!matches.empty() && newer.families()[0].empty()) return matches;
  }
  const std::string new_choice = gate.new_model.empty() ? "latest" : gate.new_model;
  for (const std::string& family : newer.has(new_choice) ? Names{""} : newer.families()) {
    const Names models = newer.members(family);
    const bool by_step = new_choice == "latest" && !newer.has(new_choice);
    if (by_step) newer.require_order(models);
    add(newer.choose(new_choice, models, "", "--new-model"));
    // A checkpoint that is still being written has failed rows. The last scored one is compared too.
    if (by_step) add(newer.choose(new_choice, newer.with_scores(models), "", "--new-model"));
  }
  return matches;
}

}  // namespace reelmark::report
