#include <algorithm>
#include <map>
#include <set>
#include "data/activitynet.hpp"
#include "data/dataset_paths.hpp"
#include "data/labels.hpp"
#include "data/rows.hpp"

namespace reelmark::data {
namespace {

Split split_of_whole(const JsonFile& json, std::optional<Split> unmarked) {
  // MMAction2 and BMN keep these two files' subsets in a table of their own.
  if (const std::string stem = json.path().stem(); stem == "anet_anno_full" || stem == "anet_anno_action")
    json.root().reject(
        "holds the videos of all splits, and gives them no 'subset'; use anet_anno_train.json and "
        "anet_anno_val.json, or activity_net.v1-3.min.json");
  const std::optional<Split> split = unmarked ? unmarked : split_named_in(json.path().filename());
  if (!split)
    json.root().reject("gives its videos no 'subset', so its name must, as anet_anno_val.json does");
  return *split;
}

// Classes are numbered as they appear. Each keeps its first spelling, which a submission must repeat.
class EventClasses {
 public:
  int number_of(const JsonView& label) {
    const std::string_view name = label.text();
    const std::string& first = spellings_.try_emplace(likeness_of(name), name).first->second;
    if (composed(first) != composed(name))
      label.reject(fmt::format("'{}' looks like '{}'; spell them the same, or name them apart", name, first));
    return numbers_.emplace(first, static_cast<int>(numbers_.size())).first->second;
  }

  const std::map<std::string, int>& numbers() const { return numbers_; }

 private:
  std::map<std::string, std::string> spellings_;  // By likeness.
  std::map<std::string, int> numbers_;
};

std::vector<UntrimmedVideo> untrimmed_videos(const std::filesystem::path& file, std::optional<Split> unmarked,
                                             EventClasses& labels, std::set<std::string>& ids) {
  const JsonFile json(file);
  if (json.root().find("results"))
    json.root().reject("holds predictions; expected annotations, under 'database'");
  // MMAction2's copies have no wrapper.
  const auto entries = json.root().find("database").value_or(json.root()).members();
  const auto has_subset = [](const auto& entry) { return entry.second.find("subset").has_value(); };
  std::optional<Split> whole;
  if (!entries.empty() && std::ranges::none_of(entries, has_subset)) whole = split_of_whole(json, unmarked);
  std::vector<UntrimmedVideo> videos;
  for (const auto& [id, entry] : entries) {
    UntrimmedVideo video{.id = std::string(activitynet_id(id)),
                         .split = whole ? *whole : split_in(entry.at("subset"))};
    if (!ids.insert(video.id).second) entry.reject("appears both with and without v_, or in two files");
    for (const char* key : {"duration_second", "duration"}) {
      if (const auto duration = entry.find(key)) video.seconds = duration->number();
    }
    for (const JsonView& event : entry.items_of("annotations")) {
      const auto [start, end] = event.at("segment").numbers<2>();
      video.events.push_back(
          {.label = labels.number_of(event.at("label")), .when = {.start = start, .end = end}});
    }
    videos.push_back(std::move(video));
  }
  return videos;
}

}  // namespace

std::string_view activitynet_id(std::string_view name) {
  return name.size() == 13 && name.starts_with("v_") ? name.substr(2) : name;
}

ActivityNetTruth read_activitynet_truth(std::span<const std::filesystem::path> files,
                                        std::optional<Split> unmarked) {
  ActivityNetTruth truth;
  EventClasses labels;
  std::set<std::string> ids;
  for (const std::filesystem::path& file : files)
    std::ranges::move(untrimmed_videos(file, unmarked, labels, ids), std::back_inserter(truth.videos));
  std::vector<int> sorted(labels.numbers().size());
  for (const auto& [name, label] : labels.numbers()) {
    sorted[label] = static_cast<int>(truth.classes.size());
    truth.classes.push_back(name);
  }
  for (UntrimmedVideo& video : truth.videos) {
    for (Event& event : video.events) event.label = sorted[event.label];
  }
  return truth;
}

}  // namespace reelmark::data
