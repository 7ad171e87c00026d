#include "app/leaks.hpp"

#include <fmt/ranges.h>
#include <set>
#include <unordered_map>

#include "data/leaks.hpp"
#include "store/feature_file.hpp"

namespace reelmark::app {
namespace {

VideoRoles roles_in(const PlannedRow& row) {
  const VideoLists& listed = row.graph->listed();
  const std::set<std::size_t> scored(listed.test.begin(), listed.test.end());
  VideoRoles roles{.in_episodes = row.evaluation.in_episodes};
  for (const std::size_t video : listed.all)
    (scored.contains(video) ? roles.scored : roles.learned).push_back(video);
  return roles.learned.empty() && !roles.in_episodes ? VideoRoles() : roles;
}

class DatasetAudit {
 public:
  DatasetAudit(const JobDataset& source, std::vector<Finding>& findings)
      : source_(source), findings_(findings) {
    identify();
    for (Finding& finding : audit_splits(source.dataset, identities_)) {
      finding.severity = std::min(finding.severity, Finding::Severity::warning);
      findings_.push_back(std::move(finding));
    }
  }

  // What a row with these roles says of its leak, if it has one.
  const std::optional<Row::Leak>& leak_of(const VideoRoles& roles) {
    const auto [known, is_new] = leaks_.try_emplace(roles);
    if (!is_new) return known->second;
    const std::size_t scored = roles.scored.size();
    const Leaks leaks =
        find_leaks(source_.dataset, identities_, roles,
                   roles.in_episodes && source_.published ? PublishedOverlap::overlooked(scored)
                                                          : excused_overlap(source_.dataset, scored));
    if (leaks.videos == 0) return known->second;
    Row::Leak& leak = known->second.emplace(Row::Leak{.videos = leaks.videos, .published = true});
    Names causes;
    for (const Finding& finding : leaks.findings) {
      causes.push_back(finding.text);
      if (finding.severity != Finding::Severity::note) leak.published = false;
      add(finding);
    }
    leak.cause = fmt::to_string(fmt::join(causes, "; "));
    return known->second;
  }

 private:
  // A row of a feature file is known by its values.
  void identify() {
    if (!source_.holds_features()) {
      std::ranges::transform(source_.identities, std::back_inserter(identities_), &JobDataset::Identity::key);
      return;
    }
    identities_.resize(source_.dataset.videos.size());
    try {
      const bool is_in_file = !source_.feature_file.empty();
      const auto in_file =
          is_in_file ? row_digests(source_.feature_file, source_.needed) : std::vector<Digest>();
      for (std::size_t i = 0; i < source_.needed.size(); ++i)
        identities_[source_.needed[i]] = is_in_file ? in_file[i] : source_.row_digest(source_.needed[i]);
    } catch (const InputError& error) {
      findings_.push_back({.text = error.what()});
    }
    forget_collapsed_rows();
  }

  // A collapsed model gives one vector to many videos of different classes, which are no copies.
  void forget_collapsed_rows() {
    constexpr std::size_t max_copies = 10;
    std::unordered_map<Digest, std::multiset<int>> labels;
    for (const std::size_t row : source_.needed)
      labels[identities_[row]].insert(source_.dataset.videos[row].label);
    for (const std::size_t row : source_.needed) {
      const std::multiset<int>& own = labels.at(identities_[row]);
      if (own.size() > max_copies && *own.begin() != *own.rbegin()) identities_[row] = {};
    }
  }

  // Replaces the same finding about the whole dataset or another row.
  void add(Finding finding) {
    std::erase_if(findings_, [&](const Finding& other) { return other.text.starts_with(finding.text); });
    if (finding.severity == Finding::Severity::error && source_.allow_leaks) {
      finding.severity = Finding::Severity::warning;
    } else if (finding.severity == Finding::Severity::error) {
      finding.text += fmt::format(
          "; take them out of the list, or set datasets.{}.allow_leaks = true to get rows that are marked",
          source_.name);
      if (finding.text.find("a source video") != std::string::npos && source_.dataset.benchmark.empty() &&
          source_.settings.find("group_pattern") == nullptr)
        finding.text += fmt::format(". If their names only look alike, set datasets.{}.group_pattern = false",
                                    source_.name);
    }
    findings_.push_back(std::move(finding));
  }

  const JobDataset& source_;
  std::vector<Finding>& findings_;

  std::vector<Digest> identities_;
  std::map<VideoRoles, std::optional<Row::Leak>> leaks_;
};

}  // namespace

void audit_datasets(Plan& plan) {
  for (const JobDataset& source : plan.datasets) {
    DatasetAudit audit(source, plan.findings[&source]);
    for (PlannedRow& row : plan.rows) {
      if (row.state().dataset == &source) row.leak = audit.leak_of(roles_in(row));
    }
  }
}

void require_valid_datasets(const Plan& plan) {
  Names errors;
  for (const JobDataset& source : plan.datasets) {
    for (const auto& [severity, text] : plan.findings.at(&source)) {
      if (severity == Finding::Severity::error)
        errors.push_back(fmt::format("dataset {}: {}", source.name, text));
    }
  }
  if (!errors.empty()) fail<InputError>("{}", fmt::join(errors, "\n"));
}

}  // namespace reelmark::app
