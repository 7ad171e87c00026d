#include "data/audit.hpp"

#include <fmt/ranges.h>

#include "data/leaks.hpp"
#include "data/published_splits.hpp"

namespace reelmark::data {
namespace {

std::string first_few(const Names& problems) {
  const std::span shown = std::span(problems).first(std::min<std::size_t>(5, problems.size()));
  std::string lines = fmt::to_string(fmt::join(shown, "\n"));
  const std::size_t others = problems.size() - shown.size();
  if (others == 0) return lines;
  return fmt::format("{}\nand {}; `reelmark check` lists them", lines, counted(others, "more bad row"));
}

struct PublishedSizes {
  // The sizes that published copies of the split have. Empty if none is known.
  std::vector<std::size_t> train;
  std::vector<std::size_t> test;
  bool shares_sources = false;
};

PublishedSizes published_sizes_of(const Dataset& dataset) {
  for (const Setting& entry : published_facts().at("sizes").items()) {
    if (entry.at("benchmark").text() != dataset.benchmark || entry.integer_or("fold", 1, 1) != dataset.fold)
      continue;
    PublishedSizes sizes{.shares_sources = entry.flag_or("shares_sources", false)};
    for (const Setting& size : entry.at("test").items()) sizes.test.push_back(size.integer(1));
    if (const Setting* train = entry.find("train")) {
      for (const Setting& size : train->items()) sizes.train.push_back(size.integer(1));
    }
    return sizes;
  }
  return {};
}

std::vector<Finding> audit_sizes(const Dataset& dataset) {
  std::vector<Finding> findings;
  const PublishedSizes published = published_sizes_of(dataset);
  for (const Split split : {Split::train, Split::test}) {
    const std::vector<std::size_t>& sizes = split == Split::train ? published.train : published.test;
    const auto size = static_cast<std::size_t>(std::ranges::count(dataset.videos, split, &Video::split));
    if (sizes.empty() || std::ranges::count(sizes, size) > 0) continue;
    findings.push_back(
        {.severity = Finding::Severity::warning,
         .text = fmt::format("the {} split has {}, where the published {} has {}", name_of(split),
                             counted(size, "video"), dataset.benchmark, fmt::join(sizes, " or "))});
  }
  return findings;
}

}  // namespace

BadRows::BadRows(Found found)
    : InputError(first_few(found.problems)), found_(std::make_shared<const Found>(std::move(found))) {}

PublishedOverlap excused_overlap(const Dataset& dataset, std::size_t scored) {
  if (dataset.benchmark.empty()) return {};
  const PublishedSizes published = published_sizes_of(dataset);
  PublishedOverlap excused = PublishedOverlap::overlooked(scored);
  if (published.train.empty()) return excused;
  // A copy may lack videos, as those from YouTube do. If videos were added, the publisher cannot be blamed
  // for a leak.
  const auto is_a_copy = [&](Split split, const std::vector<std::size_t>& sizes) {
    const auto size = static_cast<std::size_t>(std::ranges::count(dataset.videos, split, &Video::split));
    return size <= std::ranges::max(sizes) && 2 * size >= std::ranges::min(sizes);
  };
  if (!is_a_copy(Split::train, published.train) || !is_a_copy(Split::test, published.test)) return {};
  if (published.shares_sources) excused.sources = scored;
  return excused;
}

std::vector<Finding> audit_splits(const Dataset& dataset, std::span<const Digest> identities) {
  VideoRoles roles;
  for (std::size_t i = 0; i < dataset.videos.size(); ++i)
    (dataset.videos[i].split == Split::test ? roles.scored : roles.learned).push_back(i);
  std::vector<Finding> findings = audit_sizes(dataset);
  const Leaks leaks = find_leaks(dataset, identities, roles, excused_overlap(dataset, roles.scored.size()));
  findings.insert(findings.end(), leaks.findings.begin(), leaks.findings.end());
  return findings;
}

}  // namespace reelmark::data
