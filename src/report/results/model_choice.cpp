#include "report/results/model_choice.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"

namespace reelmark {
namespace {

// The models of some rows, oldest first: by step, or as they come.
class VideoIndex {
 public:
  explicit VideoIndex(const std::vector<StoredRow>& rows) {
    for (const StoredRow& row : rows) {
      const std::string name = row.text("model");
      if (steps_.emplace(name, row.row->value("step", std::int64_t{-1})).second) names_.push_back(name);
      if (!row.failed()) scored_.insert(name);
      if (row.row->contains("step") && std::ranges::count(families_, row.family() + '/') == 0)
        families_.push_back(row.family() + '/');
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

  // Of the family of `other`, if it is here.
  Names kin_of(const std::string& other) const {
    const std::string family = other.substr(0, other.find('/') + 1);
    return members(std::ranges::count(families_, family) > 0 ? family
                                                             : (families_.size() == 1 ? families_[0] : ""));
  }

  Names with_scores(Names names) const {
    std::erase_if(names, [&](const std::string& name) { return !scored_.contains(name); });
    return names;
  }

  // A member without a step of its own could be the latest, and would never be judged.
  void require_order(const Names& kin) const {
    for (std::size_t i = 0;
         i + 1 < kin.size() && steps_.at(kin.back()) >= 0 && kin[i].find('/') != std::string::npos; ++i) {
      if (steps_.at(kin[i]) >= 0 && steps_.at(kin[i]) < steps_.at(kin.back())) continue;
      fail<InputError>(
          "the names do not tell whether {} or {} is the latest; name one with --new-model, or narrow the "
          "glob",
          kin[i], kin.back());
    }
  }

  // Those with scores before `anchor`, or else before the latest.
  Names before(Names kin, const std::string& anchor) const {
    if (!kin.empty()) kin.erase(std::min(std::ranges::find(kin, anchor), kin.end() - 1), kin.end());
    return with_scores(kin);
  }

  // `kin` is what a keyword chooses among.
  Names choose(const std::string& choice, Names kin, const std::string& anchor, std::string_view flag) const {
    if (has(choice)) return {choice};
    if (choice == "best") return with_scores(kin);
    if (choice == "previous") {
      kin = before(kin, anchor);
    } else if (choice != "latest") {
      fail<InputError>("{} {}: the results have no such model; {}", flag, choice, suggestion(choice, names_));
    }
    return kin.empty() ? kin : Names{kin.back()};
  }

 private:
  Names names_;
  Names families_;
  std::map<std::string, std::int64_t> steps_;
  std::set<std::string> scored_;
};

}  // namespace

std::vector<Match> choose_models(const std::vector<StoredRow>& base_rows,
                                 const std::vector<StoredRow>& fresh_rows, const Gate& gate, bool same_runs) {
  const VideoIndex base(base_rows);
  const VideoIndex fresh(fresh_rows);
  std::vector<Match> matches;
  const auto add = [&](const Names& newer) {
    if (newer.empty()) return;
    const std::string& name = newer.back();
    std::string older = gate.base_model;
    if (older.empty()) older = same_runs ? "previous" : (base.has(name) ? name : "latest");
    Names chosen = base.choose(older, base.kin_of(name), name, "--base-model");
    if (same_runs && newer.size() == 1) std::erase(chosen, name);
    const auto is_it = [&](const Match& match) { return match.fresh == newer; };
    if (chosen.empty() || std::ranges::any_of(matches, is_it)) return;
    const bool is_previous = older == "previous" && !base.has(older);
    matches.push_back({.base = chosen,
                       .fresh = newer,
                       .earlier = is_previous ? base.before(base.kin_of(name), name) : Names()});
  };
  if (!same_runs && gate.base_model.empty() && gate.new_model.empty()) {
    for (const std::string& name : fresh.names()) {
      if (base.has(name)) add({name});
    }
    if (!matches.empty() && fresh.families()[0].empty()) return matches;
  }
  const std::string newer = gate.new_model.empty() ? "latest" : gate.new_model;
  for (const std::string& family : fresh.has(newer) ? Names{""} : fresh.families()) {
    const Names kin = fresh.members(family);
    const bool by_step = newer == "latest" && !fresh.has(newer);
    if (by_step) fresh.require_order(kin);
    add(fresh.choose(newer, kin, "", "--new-model"));
    // One that is still being written must not hide the one before it.
    if (by_step) add(fresh.choose(newer, fresh.with_scores(kin), "", "--new-model"));
  }
  return matches;
}

}  // namespace reelmark
