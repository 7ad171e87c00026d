#include "app/selection.hpp"

#include <algorithm>

#include "app/feature_sweep.hpp"
#include "app/job_file.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

bool names_an_entry(const Setting& job, std::string_view section_name, const std::string& name) {
  return std::ranges::any_of(section(job, section_name), [&](const Setting& entry) {
    return section_name == "models" ? is_within(name, entry.name) : name == entry.name;
  });
}

[[noreturn]] void reject_name(const Names& only, const std::string& name, const Names& known) {
  fail<InputError>("{} {}: the job has nothing of that name; {}",
                   std::ranges::count(only, name) > 0 ? "--only" : "--skip", name, suggestion(name, known));
}

}  // namespace

bool is_within(std::string_view name, std::string_view wanted) {
  const auto starts = [&](std::string_view whole) {
    return whole.starts_with(wanted) && (whole.size() == wanted.size() || whole[wanted.size()] == '/');
  };
  return starts(name) || starts(without_feature(name));
}

Selection::Selection(const Setting& job, const RunOptions& options)
    : job_(&job), only_(options.only), skip_(options.skip), part_(options.part), parts_(options.parts) {
  const Names sections = {"evaluations", "datasets", "models"};
  Names known;
  for (const std::string& name : sections)
    std::ranges::copy(names_of(section(job, name)), std::back_inserter(known));
  for (const Names* names : {&only_, &skip_}) {
    for (const std::string& name : *names) {
      const auto has_it = [&](const std::string& section_name) {
        return names_an_entry(job, section_name, name);
      };
      if (std::ranges::none_of(sections, has_it)) reject_name(only_, name, known);
    }
  }
}

bool Selection::has(std::string_view section_name, const std::string& name) const {
  if (std::ranges::any_of(skip_, [&](const std::string& skipped) { return is_within(name, skipped); }))
    return false;
  bool narrowed = false;
  for (const std::string& wanted : only_) {
    if (!names_an_entry(*job_, section_name, wanted)) continue;
    if (is_within(name, wanted) || is_within(wanted, name)) return true;
    narrowed = true;
  }
  return !narrowed;
}

void Selection::note_checkpoints(const std::string& model, const Names& checkpoints) {
  for (const std::string& name : checkpoints) {
    if (name.find('/') != std::string::npos) globs_[name.substr(0, name.find('/'))].push_back(name);
  }
  for (const Names* names : {&only_, &skip_}) {
    for (const std::string& name : *names) {
      const auto is_named = [&](const std::string& checkpoint) { return is_within(checkpoint, name); };
      if (is_within(name, model) && std::ranges::none_of(checkpoints, is_named))
        reject_name(only_, name, checkpoints);
    }
  }
}

}  // namespace reelmark::app
