#include <set>
#include "core/files.hpp"
#include "core/pattern.hpp"
#include "dist/messages.hpp"
#include "engine/sharing.hpp"
#include "tasks/questions/hard_set.hpp"
#include "video/thin_copy.hpp"

namespace reelmark::tasks {
namespace {

constexpr const char* summary_name = "summary.json";
constexpr const char* items_name = "items/meta_benchmark.jsonl";
constexpr const char* census_name = "items/coverage_census.jsonl";

struct VideoCopy {
  std::size_t video = 0;
  std::string id;

  std::string path() const { return "videos/" + id + ".mp4"; }
};

// One for each content. An id that is no plain file name, or is taken, gets a hash.
std::vector<VideoCopy> copies_of(const HardSet& set, const Graph& graph,
                                 std::map<Digest, std::size_t>& places) {
  static const Pattern special("[^A-Za-z0-9_-]");
  std::vector<VideoCopy> copies;
  std::set<std::string> taken;
  for (const auto* list : {&set.items, &set.census}) {
    for (const RankedItem* entry : *list) {
      const Item& item = *entry->item;
      if (!places.emplace(graph.identity(item.video), copies.size()).second) continue;
      std::string id = special.replaced(item.video_id, "_").substr(0, 100);
      if (id != item.video_id || !taken.insert(lower_case(id)).second)
        id += '_' + graph.identity(item.video).hex().substr(0, 8);
      copies.push_back({.video = item.video, .id = id});
    }
  }
  return copies;
}

Json question_record(const RankedItem& entry, const VideoCopy& copy, double seconds,
                     const std::string& judge) {
  const Item& item = *entry.item;
  Json record = {
      {"item_id", item.id},
      {"benchmark", item.benchmark},
      {"capability_group", entry.group},
      {"fine_category", entry.category},
      {"question", item.question},
      {"options", item.options},
      {"answer", std::string(1, letter_of(item.answer))},
      {"answer_idx", item.answer},
      {"chance", item.chance()},
      {"video", copy.path()},
      {"video_id", copy.id},
      {"duration_s", seconds},
      {"attack_pct", entry.percentile},
      {"verification",
       {{"verdict", entry.verdict}, {"keep_reason", entry.reason}, {"frames", entry.verdict_frames}}},
      {"source_version", item.source_version},
      {"license", item.licence.empty() ? "unknown" : item.licence},
      {"model_labelled",
       {{"model", judge}, {"fields", {"capability_group", "fine_category", "verification"}}}}};
  if (item.is_reversed) record["reversed_clip"] = true;
  return record;
}

// With a hash of the items and of their videos' content, so that equal summaries mean equal sets.
std::string summary_of(const HardSet& set, const Graph& graph) {
  Digest content;
  for (const auto* list : {&set.items, &set.census}) {
    for (const RankedItem* entry : *list) {
      const Item& item = *entry->item;
      content = content.then(graph.identity(item.video))
                    .then(to_text(question_record(*entry, {.id = item.video_id}, 0, set.judge)));
    }
  }
  Json summary = set.summary;
  summary["content"] = content.hex();
  return to_text(summary, 2) + '\n';
}

bool holds_set(const fs::path& folder, const std::string& summary, std::span<const VideoCopy> copies) {
  const auto has = [&](const std::string& name) { return fs::exists(folder / name); };
  return std::ranges::all_of(std::array{summary_name, items_name, census_name}, has) &&
         std::ranges::all_of(copies, has, &VideoCopy::path) && read_bytes(folder / summary_name) == summary;
}

}  // namespace

void write_hard_set(const HardSet& set, const fs::path& folder, const Graph& graph, const Cluster& cluster) {
  std::map<Digest, std::size_t> places;
  const std::vector<VideoCopy> copies = copies_of(set, graph, places);
  const std::string summary = summary_of(set, graph);
  if (from_root(cluster.world, [&] { return holds_set(folder, summary, copies); })) return;

  // A folder with a summary is whole.
  if (cluster.world.is_root()) fs::remove_all(folder);
  cluster.world.barrier();
  std::vector<double> seconds(copies.size());
  const SharedWork work{.activity = "writing",
                        .unit = "videos",
                        .items = copies.size(),
                        .workers = static_cast<std::size_t>(cluster.placement.threads)};
  share_out(work, cluster.world, [&](std::size_t i) {
    const VideoSource source = graph.source(copies[i].video);
    try {
      seconds[i] = write_thin_copy(source, folder / copies[i].path(), {});
    } catch (const VideoError& error) {
      fail("{}: {}", source.path.string(), error.what());
    }
  });
  cluster.world.sum(std::span(seconds));
  if (!cluster.world.is_root()) return;
  for (const auto& [name, list] : {std::pair(items_name, &set.items), {census_name, &set.census}}) {
    std::string lines;
    for (const RankedItem* entry : *list) {
      const std::size_t place = places.at(graph.identity(entry->item->video));
      lines += to_text(question_record(*entry, copies[place], seconds[place], set.judge)) + '\n';
    }
    write_atomically(folder / name, lines);
  }
  write_atomically(folder / summary_name, summary);
}

}  // namespace reelmark::tasks
