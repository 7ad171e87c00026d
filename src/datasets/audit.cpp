#include "reelmark/datasets/audit.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "footage.hpp"
#include "video_names.hpp"

namespace reelmark {
namespace {

using Severity = Finding::Severity;

// Of fold 1. A size that no source confirms is left out.
struct PublishedSizes {
  std::string_view benchmark;
  std::vector<std::size_t> train;
  std::vector<std::size_t> test;
};

const std::vector<PublishedSizes> published_sizes = {
    {"ucf101", {9537}, {3783}},         {"hmdb51", {3570}, {1530}},    {"ntu60", {40320}, {16560}},
    {"gym99", {20484}, {8521}},         {"gym288", {22671}, {9646}},   {"vault", {1074}, {446}},
    {"floor", {5385}, {2226}},          {"fx_s1", {1882}, {777}},      {"ub_s1", {3511}, {1471}},
    {"ssv2", {168913}, {24777}},        {"epic100_verb", {}, {9668}},  {"epic100_noun", {}, {9668}},
    {"epic100_action", {}, {9668}},     {"diving48", {15027}, {1970}}, {"charades", {7985}, {1863}},
    {"kinetics400", {}, {19906, 19328}}};  // The publisher's, and SEVERE's.

// How many test videos may overlap the other splits for that to be taken as the publisher's doing.
std::size_t audit_sizes(const Dataset& dataset, std::vector<Finding>& findings) {
  const auto published = std::ranges::find(published_sizes, dataset.benchmark, &PublishedSizes::benchmark);
  if (published == published_sizes.end() || dataset.fold != 1) return 0;
  // A training split of unknown size may well have the test videos added to it.
  std::size_t excused = published->train.empty() ? published->test[0] / 100 : SIZE_MAX;
  for (const Split split : {Split::train, Split::test}) {
    const std::vector<std::size_t>& sizes = split == Split::train ? published->train : published->test;
    const auto size = static_cast<std::size_t>(std::ranges::count(dataset.videos, split, &Video::split));
    if (sizes.empty() || std::ranges::count(sizes, size) > 0) continue;
    excused = 0;
    findings.push_back(
        {.severity = Severity::warning,
         .text = fmt::format("the {} split has {}, where the published {} has {}", name_of(split),
                             counted(size, "video"), dataset.benchmark, fmt::join(sizes, " or "))});
  }
  return excused;
}

// The test videos that share one kind of thing with the other splits.
class Leak {
 public:
  explicit Leak(std::string_view shared) : shared_(shared) {}

  void add(const Video& tested, const Video& other, const std::string& group = "") {
    constexpr std::size_t most_examples = 3;
    ++videos_;
    const bool is_new = group.empty() || groups_.insert(group).second;
    if (!is_new || examples_.size() == most_examples) return;
    examples_.push_back(fmt::format("'{}' and '{}' ({}){}", tested.id, other.id, name_of(other.split),
                                    group.empty() ? "" : " from " + group));
  }

  void report(std::size_t excused, std::vector<Finding>& findings) const {
    if (videos_ == 0) return;
    const bool is_published = videos_ <= excused;
    findings.push_back(
        {.severity = is_published ? Severity::note : Severity::error,
         .text = fmt::format("{} {} {} with another split{}, such as {}{}", counted(videos_, "test video"),
                             videos_ == 1 ? "shares" : "share", shared_,
                             groups_.empty() ? "" : fmt::format(" ({} in all)", groups_.size()),
                             fmt::join(examples_, ", "), is_published ? "; the published split is so" : "")});
  }

 private:
  std::string_view shared_;
  std::size_t videos_ = 0;
  std::set<std::string> groups_;
  Names examples_;
};

enum GroupKind : std::uint8_t { source_video, ucf, ntu };

// UCF's and NTU's names give their groups away in any list.
std::pair<GroupKind, std::string> group_of(const Video& video) {
  const std::string& name = video.path.empty() ? video.id : video.path.native();
  if (std::string group = ucf_group(name); !group.empty()) return {ucf, std::move(group)};
  if (const std::optional<NtuName> parsed = parse_ntu_name(name)) return {ntu, parsed->group()};
  return {source_video, video.group};
}

}  // namespace

std::vector<Finding> audit_splits(const Dataset& dataset, std::span<const Digest> identities) {
  std::vector<Finding> findings;
  const std::size_t excused = audit_sizes(dataset, findings);
  const auto identity = [&](std::size_t video) {
    return video < identities.size() ? identities[video] : Digest{};
  };

  Footage footage;
  std::unordered_map<Digest, const Video*> contents;
  std::unordered_map<std::string, const Video*> groups;
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    const Video& video = dataset.videos[i];
    if (video.split == Split::test) continue;
    footage.add(video);
    if (identity(i)) contents.emplace(identity(i), &video);
    groups.emplace(group_of(video).second, &video);
  }
  groups.erase("");

  Leak frames("frames of a file");
  Leak content("the same content");
  std::array grouped = {Leak("a source video"), Leak("a UCF group"), Leak("an NTU subject")};
  for (std::size_t i = 0; i < dataset.videos.size(); ++i) {
    const Video& video = dataset.videos[i];
    if (video.split != Split::test) continue;
    if (const Video* other = footage.overlapping(video)) {
      frames.add(video, *other);
    } else if (const auto copy = contents.find(identity(i)); copy != contents.end()) {
      content.add(video, *copy->second);
    }
    const auto [kind, group] = group_of(video);
    if (const auto other = groups.find(group); other != groups.end()) {
      grouped.at(kind).add(video, *other->second, group);
    }
  }
  frames.report(excused, findings);
  content.report(excused, findings);
  grouped[source_video].report(excused, findings);
  // No published split shares these, so one that does is another split, whatever its size.
  grouped[ucf].report(0, findings);
  grouped[ntu].report(0, findings);
  return findings;
}

}  // namespace reelmark
