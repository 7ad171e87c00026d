#include "data/leaks.hpp"

#include <fmt/ranges.h>

#include <array>
#include <set>
#include <unordered_set>

#include "data/groups.hpp"
#include "data/published_splits.hpp"

namespace reelmark::data {
namespace {

// The stretches of files that some videos cover. One file may be listed under two ids.
class Footage {
 public:
  // The video must outlive this.
  void add(const Video& video) {
    if (!video.path.empty()) videos_[video.path.lexically_normal().string()].push_back(&video);
  }

  // An added video that shows some of the same frames, or null.
  const Video* overlapping(const Video& video) const {
    const auto found = videos_.find(video.path.lexically_normal().string());
    if (found == videos_.end()) return nullptr;
    for (const Video* other : found->second) {
      if (other->segment.start < video.segment.end && video.segment.start < other->segment.end) return other;
    }
    return nullptr;
  }

 private:
  std::unordered_map<std::string, std::vector<const Video*>> videos_;
};

// The scored videos that share one kind of thing with others.
class LeakCounter {
 public:
  LeakCounter(std::string_view shared, std::string_view with) : shared_(shared), with_(with) {}

  void add(const Video& scored, const Video& other, const std::string& group = "") {
    constexpr std::size_t max_examples = 3;
    ++videos_;
    split_ = scored.split;
    const bool is_new = group.empty() || groups_.insert(group).second;
    if (!is_new || examples_.size() == max_examples) return;
    examples_.push_back(fmt::format("'{}' and '{}' ({}){}", scored.id, other.id, name_of(other.split),
                                    group.empty() ? "" : " from " + group));
  }

  void report(std::size_t excused, std::vector<Finding>& findings) const {
    if (videos_ == 0) return;
    const bool is_published = videos_ <= excused;
    findings.push_back(
        {.severity = is_published ? Finding::Severity::note : Finding::Severity::error,
         .text = fmt::format("{} {} {} with {}{}, such as {}{}", counted(videos_, name_of(split_) + " video"),
                             videos_ == 1 ? "shares" : "share", shared_, with_,
                             groups_.empty() ? "" : fmt::format(" ({} in all)", groups_.size()),
                             fmt::join(examples_, ", "), is_published ? "; the published split is so" : "")});
  }

 private:
  std::string_view shared_;
  std::string_view with_;
  std::size_t videos_ = 0;
  Split split_ = Split::test;
  std::set<std::string> groups_;
  Names examples_;
};

std::string with_examples(const Names& names, std::string_view noun) {
  const std::span examples = std::span(names).first(std::min<std::size_t>(3, names.size()));
  return fmt::format("{} ('{}'{})", counted(names.size(), noun), fmt::join(examples, "', '"),
                     examples.size() < names.size() ? ", ..." : "");
}

}  // namespace

Leaks find_leaks(const Dataset& dataset, std::span<const Digest> identities, const VideoRoles& roles,
                 const PublishedOverlap& excused) {
  const auto identity = [&](std::size_t video) {
    return video < identities.size() ? identities[video] : Digest{};
  };
  Footage footage;
  std::unordered_map<Digest, const Video*> contents;
  std::unordered_map<std::string, const Video*> groups;
  for (const std::size_t i : roles.learned) {
    const Video& video = dataset.videos[i];
    footage.add(video);
    if (identity(i)) contents.emplace(identity(i), &video);
    if (!roles.in_episodes) groups.emplace(group_of(video).second, &video);
  }
  groups.erase("");

  const std::string_view others = roles.in_episodes ? "a video that is learned from" : "another split";
  LeakCounter frames("frames of a file", others);
  LeakCounter content("the same content", others);
  std::array grouped = {LeakCounter("a source video", others), LeakCounter("a UCF group", others),
                        LeakCounter("an NTU subject", others)};
  Leaks leaks;
  for (const std::size_t i : roles.scored) {
    const Video& video = dataset.videos[i];
    const Video* overlapping = footage.overlapping(video);
    const auto copy = contents.find(identity(i));
    const auto [kind, group] = group_of(video);
    const auto relative = groups.find(group);
    if (overlapping != nullptr || copy != contents.end() || relative != groups.end()) ++leaks.videos;
    if (relative != groups.end()) grouped.at(kind).add(video, *relative->second, group);
    if (overlapping != nullptr) {
      frames.add(video, *overlapping);
    } else if (copy != contents.end()) {
      content.add(video, *copy->second);
    } else if (roles.in_episodes && identity(i)) {
      contents.emplace(identity(i), &video);
    }
  }
  frames.report(excused.copies, leaks.findings);
  content.report(excused.copies, leaks.findings);
  grouped[source_video].report(excused.sources, leaks.findings);
  // No published split shares a UCF group or an NTU subject, so these leaks are never excused.
  grouped[ucf].report(0, leaks.findings);
  grouped[ntu].report(0, leaks.findings);
  return leaks;
}

std::optional<std::string> find_overlap(const Dataset& dataset, std::span<const std::size_t> trained,
                                        std::span<const std::size_t> tested) {
  std::set<int> labels;
  std::unordered_set<std::string_view> ids;
  Footage footage;
  for (const std::size_t index : trained) {
    const Video& video = dataset.videos[index];
    if (video.label != unlabelled) labels.insert(video.label);
    ids.insert(video.id);
    footage.add(video);
  }

  Names classes;
  Names videos;
  for (const std::size_t index : tested) {
    const Video& video = dataset.videos[index];
    if (labels.erase(video.label) > 0) classes.push_back(dataset.classes[video.label]);
    if (footage.overlapping(video) != nullptr || ids.contains(video.id)) videos.push_back(video.id);
  }

  Names parts;
  if (!classes.empty()) parts.push_back(with_examples(classes, "class"));
  if (!videos.empty()) parts.push_back(with_examples(videos, "video"));
  if (parts.empty()) return std::nullopt;
  return fmt::to_string(fmt::join(parts, " and "));
}

}  // namespace reelmark::data
