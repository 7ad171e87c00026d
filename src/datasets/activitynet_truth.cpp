#include <map>
#include <set>
#include "reelmark/datasets/activitynet.hpp"
#include "split_json.hpp"

namespace reelmark {

std::string_view activitynet_id(std::string_view name) {
  return name.size() == 13 && name.starts_with("v_") ? name.substr(2) : name;
}

ActivityNetTruth read_activitynet_truth(const std::filesystem::path& file) {
  const JsonFile json(file);
  if (json.root().find("results"))
    json.root().reject("holds predictions; expected annotations, under 'database'");
  // MMAction2's copy has no wrapper.
  const auto entries = json.root().find("database").value_or(json.root()).members();
  std::map<std::string_view, int> labels;
  for (const auto& [id, entry] : entries) {
    for (const JsonView& event : entry.items_of("annotations")) labels.emplace(event.at("label").text(), 0);
  }
  ActivityNetTruth truth;
  for (auto& [name, label] : labels) {
    label = static_cast<int>(truth.classes.size());
    truth.classes.emplace_back(name);
  }
  std::set<std::string_view> ids;
  for (const auto& [id, entry] : entries) {
    if (!ids.insert(activitynet_id(id)).second) entry.reject("appears both with and without v_");
    UntrimmedVideo video{.id = std::string(activitynet_id(id)), .split = split_in(entry.at("subset"))};
    if (const auto duration = entry.find("duration")) video.seconds = duration->number();
    for (const JsonView& event : entry.items_of("annotations")) {
      const auto [start, end] = event.at("segment").numbers<2>();
      video.events.push_back(
          {.label = labels.at(event.at("label").text()), .when = {.start = start, .end = end}});
    }
    truth.videos.push_back(std::move(video));
  }
  return truth;
}

}  // namespace reelmark
