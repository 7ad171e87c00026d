#include "data/audit.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/leaks.hpp"

namespace reelmark {
namespace {

// A size that no source confirms is left out.
struct PublishedSizes {
  std::string_view benchmark;
  std::vector<std::size_t> train;
  std::vector<std::size_t> test;
  int fold = 1;
};

const std::vector<PublishedSizes> published_sizes = {
    {"ucf101", {9537}, {3783}},   {"ucf101", {9586}, {3734}, 2},      {"ucf101", {9624}, {3696}, 3},
    {"hmdb51", {3570}, {1530}},   {"hmdb51", {3570}, {1530}, 2},      {"hmdb51", {3570}, {1530}, 3},
    {"ntu60", {40320}, {16560}},  {"gym99", {20484}, {8521}},         {"gym288", {22671}, {9646}},
    {"vault", {1074}, {446}},     {"floor", {5385}, {2226}},          {"fx_s1", {1882}, {777}},
    {"ub_s1", {3511}, {1471}},    {"ssv2", {168913}, {24777}},        {"epic100_verb", {}, {9668}},
    {"epic100_noun", {}, {9668}}, {"epic100_action", {}, {9668}},     {"diving48", {15027}, {1970}},
    {"charades", {7985}, {1863}}, {"kinetics400", {}, {19906, 19328}}};  // The publisher's, and SEVERE's.

// These cut many clips from each broadcast, and their splits may draw on the same ones.
const Names cut_from_shared_broadcasts = {"gym99", "gym288", "vault", "floor", "fx_s1", "ub_s1", "diving48"};

// Null if none are known.
const PublishedSizes* published_sizes_of(const Dataset& dataset) {
  const auto found = std::ranges::find_if(published_sizes, [&](const PublishedSizes& sizes) {
    return sizes.benchmark == dataset.benchmark && sizes.fold == dataset.fold;
  });
  return found != published_sizes.end() ? &*found : nullptr;
}

std::vector<Finding> audit_sizes(const Dataset& dataset) {
  std::vector<Finding> findings;
  const PublishedSizes* published = published_sizes_of(dataset);
  if (published == nullptr) return findings;
  for (const Split split : {Split::train, Split::test}) {
    const std::vector<std::size_t>& sizes = split == Split::train ? published->train : published->test;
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

PublishedOverlap excused_overlap(const Dataset& dataset, std::size_t scored) {
  if (dataset.benchmark.empty()) return {};
  const PublishedSizes* published = published_sizes_of(dataset);
  PublishedOverlap excused = PublishedOverlap::overlooked(scored);
  if (published == nullptr || published->train.empty()) return excused;
  // A copy may lack videos, as those from YouTube do, but videos that were added are not the publisher's.
  const auto is_a_copy = [&](Split split, const std::vector<std::size_t>& sizes) {
    const auto size = static_cast<std::size_t>(std::ranges::count(dataset.videos, split, &Video::split));
    return size <= std::ranges::max(sizes) && 2 * size >= std::ranges::min(sizes);
  };
  if (!is_a_copy(Split::train, published->train) || !is_a_copy(Split::test, published->test)) return {};
  if (std::ranges::count(cut_from_shared_broadcasts, dataset.benchmark) > 0) excused.sources = scored;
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

}  // namespace reelmark
