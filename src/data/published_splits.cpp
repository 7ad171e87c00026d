#include "data/published_splits.hpp"

#include <fmt/ranges.h>

#include <map>

#include "core/shipped.hpp"
#include "data/rows.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

template <class Number>
Number fingerprint_cell(const CsvRecord& row, const std::string& column, int base) {
  const std::string text = row[column];
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size())
    fail<InputError>("{}: {} is '{}'; expected a whole number in base {}", row.place, column, text, base);
  return value;
}

struct ListedClass {
  std::size_t videos = 0;
  std::uint64_t sum = 0;
};

// One of a dataset's train, val and test.
struct Part {
  std::size_t videos = 0;
  std::map<int, ListedClass> classes;
  std::unordered_map<std::uint32_t, int> labels;  // Of each video, by the low half of its hash.
};
using Parts = std::map<Split, Part>;

enum class Detail : std::uint8_t { classes, videos };

Parts parts_of(const Dataset& dataset, Detail detail = Detail::videos) {
  Parts parts;
  for (const Video& video : dataset.videos) {
    if (video.label == unlabelled) continue;
    const std::uint64_t hash = digest_of(video_id(video.id)).low;
    Part& part = parts[video.split];
    ++part.videos;
    ++part.classes[video.label].videos;
    part.classes[video.label].sum += hash;
    if (detail == Detail::videos) part.labels.emplace(static_cast<std::uint32_t>(hash), video.label);
  }
  return parts;
}

// A classification list can have the same videos as a few-shot split, as UCF-101's does, and must not be
// matched to it.
bool is_for_classification(const Parts& parts) {
  if (!parts.contains(Split::train) || parts.size() == 1) return false;
  const auto& held_out = parts.rbegin()->second.classes;
  const auto trained = std::ranges::count_if(
      held_out, [&](const auto& entry) { return parts.at(Split::train).classes.contains(entry.first); });
  return 2 * trained > std::ssize(held_out);
}

struct Tally {
  std::size_t classes = 0;
  std::size_t videos = 0;

  void add(std::size_t class_videos) {
    ++classes;
    videos += class_videos;
  }
};

// A part against its published counterpart. Videos are counted as published, except in `extra`.
struct PartComparison {
  Tally published, same, changed, absent, extra;
  std::size_t changed_to = 0;  // The videos listed in the changed classes.
  std::size_t shared = 0;      // The videos in both, as estimated from the samples.
};

PartComparison compare(const Part& part, Split split, const SplitFingerprint& fingerprint) {
  PartComparison found;
  std::map<int, ListedClass> unclaimed = part.classes;
  for (const ClassFingerprint& published : fingerprint.classes) {
    if (published.split != split) continue;
    found.published.add(published.videos);
    std::map<int, std::size_t> votes;
    for (const std::uint32_t hash : published.sample) {
      const auto video = part.labels.find(hash);
      if (video != part.labels.end() && unclaimed.contains(video->second)) ++votes[video->second];
    }
    if (votes.empty()) {
      found.absent.add(published.videos);
      continue;
    }
    const auto [label, hits] =
        *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    const ListedClass listed = unclaimed.extract(label).mapped();
    found.shared += std::min(listed.videos, published.videos * hits / published.sample.size());
    if (listed.videos == published.videos && listed.sum == published.sum) {
      found.same.add(published.videos);
    } else {
      found.changed.add(published.videos);
      found.changed_to += listed.videos;
    }
  }
  for (const auto& [label, listed] : unclaimed) found.extra.add(listed.videos);
  return found;
}

// Empty if the part is as published.
Names departures(const PartComparison& part) {
  Names found;
  if (part.changed.classes > 0) {
    found.push_back(fmt::format("{} of {} classes with other videos ({} listed, {} published)",
                                part.changed.classes, part.published.classes, part.changed_to,
                                part.changed.videos));
  }
  if (part.absent.classes > 0) {
    found.push_back(fmt::format("{} of {} classes absent ({})", part.absent.classes, part.published.classes,
                                counted(part.absent.videos, "video")));
  }
  if (part.extra.classes > 0) {
    found.push_back(fmt::format("{} added ({})", counted(part.extra.classes, "class"),
                                counted(part.extra.videos, "video")));
  }
  return found;
}

struct Candidate {
  SplitMatch match;
  std::pair<std::size_t, std::size_t> closeness;  // The videos in unchanged classes, then all shared ones.
};

std::optional<Candidate> consider(const Parts& parts, const SplitFingerprint& fingerprint) {
  std::size_t listed = 0;
  std::size_t published = 0;
  std::size_t same = 0;
  std::size_t shared = 0;
  Names notes;
  Names absent;
  for (const Split split : {Split::train, Split::val, Split::test}) {
    if (!parts.contains(split)) {
      absent.push_back(name_of(split));
      continue;
    }
    const PartComparison part = compare(parts.at(split), split, fingerprint);
    listed += parts.at(split).videos;
    published += part.published.videos;
    same += part.same.videos;
    shared += part.shared;
    if (const Names found = departures(part); !found.empty()) {
      notes.push_back(fmt::format("{} has {}", name_of(split), fmt::join(found, ", ")));
    }
  }
  // Most of the list must be from the split, and be more than a handful of its videos.
  if (2 * shared <= listed || 10 * shared < published) return std::nullopt;
  const bool exact = notes.empty();
  if (!absent.empty()) {
    notes.push_back(
        fmt::format("{} {} absent", fmt::join(absent, " and "), absent.size() == 1 ? "is" : "are"));
  }
  return Candidate{
      .match = {.name = fingerprint.name, .exact = exact, .note = fmt::to_string(fmt::join(notes, "; "))},
      .closeness = {same, shared}};
}

}  // namespace

std::vector<SplitFingerprint> read_fingerprints(const fs::path& file) {
  std::vector<SplitFingerprint> all;
  for (const CsvRecord& row : read_csv_records(file, {"split", "name"})) {
    ClassFingerprint entry{.split = split_in(row["split"], "split", row.place),
                           .videos = fingerprint_cell<std::size_t>(row, "videos", 10),
                           .sum = fingerprint_cell<std::uint64_t>(row, "hash_sum", 16)};
    for (std::size_t i = 0; i < entry.sample.size(); ++i)
      entry.sample.at(i) = fingerprint_cell<std::uint32_t>(row, fmt::format("sample_{}", i + 1), 16);
    const auto known = std::ranges::find(all, row["name"], &SplitFingerprint::name);
    (known != all.end() ? *known : all.emplace_back(SplitFingerprint{.name = row["name"]}))
        .classes.push_back(entry);
  }
  return all;
}

const std::vector<SplitFingerprint>& split_fingerprints() {
  static const auto all = read_fingerprints(shipped_path("jobs/splits/fingerprints.csv"));
  return all;
}

const Setting& published_facts() {
  static const fs::path file = shipped_path("jobs/splits/published.toml");
  static const Setting facts = parse_toml(read_text(file), file, file.parent_path());
  return facts;
}

std::optional<SplitMatch> match_published_split(const Dataset& dataset) {
  if (dataset.split_origin)
    return SplitMatch{.name = dataset.split_origin->name, .note = dataset.split_origin->note};
  if (is_for_classification(parts_of(dataset, Detail::classes))) return std::nullopt;
  const Parts parts = parts_of(dataset);
  std::optional<Candidate> best;
  for (const SplitFingerprint& fingerprint : split_fingerprints()) {
    std::optional<Candidate> candidate = consider(parts, fingerprint);
    if (candidate && (!best || candidate->closeness > best->closeness)) best = std::move(candidate);
  }
  if (!best) return std::nullopt;
  return best->match;
}

const Names& published_split_names() {
  static const Names names = names_of(split_fingerprints());
  return names;
}

std::optional<std::string> published_overlap(std::string_view trained_on, std::string_view tested_on) {
  const Setting* trained = published_facts().at("overlaps").find(trained_on);
  const Setting* overlap = trained != nullptr ? trained->find(tested_on) : nullptr;
  return overlap != nullptr ? std::optional(overlap->text()) : std::nullopt;
}

}  // namespace reelmark::data
