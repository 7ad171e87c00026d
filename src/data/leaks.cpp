#include "data/leaks.hpp"

#include <fmt/ranges.h>

#include <array>
#include <set>

#include "data/footage.hpp"
#include "data/video_group.hpp"

namespace reelmark {
namespace {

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

}  // namespace reelmark
