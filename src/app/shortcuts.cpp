#include "app/shortcuts.hpp"

#include "core/csv.hpp"
#include "core/files.hpp"
#include "report/results/shortcuts.hpp"

namespace reelmark::app {
namespace {

// With the videos that are learned from, so that the list serves as a dataset by itself.
std::string list_of(const Graph& graph, const Names& unsolved, bool with_training) {
  const Dataset& dataset = graph.dataset();
  const std::set<std::string> wanted(unsolved.begin(), unsolved.end());
  std::string list = csv_line({"id", "path", "label", "split", "start", "end"});
  for (const std::size_t index : graph.without_failed(graph.listed().all)) {
    const Video& video = dataset.videos[index];
    if (!wanted.contains(video.id) && (!with_training || video.split == Split::test)) continue;
    const auto time = [&](double seconds) {
      return video.segment.whole() || std::isinf(seconds) ? "" : fmt::to_string(seconds);
    };
    list += csv_line({video.id, fs::absolute(video.path).string(), dataset.classes[video.label],
                      name_of(video.split), time(video.segment.start), time(video.segment.end)});
  }
  return list;
}

}  // namespace

void add_shortcut_audit(const PlannedRow& planned, Row& row, std::span<const Row> altered) {
  if (altered.back().failed()) {
    row.status = Row::Status::partial;
    row.error = "the shortcut audit failed: " + altered.back().error;
    return;
  }
  const Graph& graph = *planned.graph;
  std::unordered_map<std::string_view, int> labels;
  for (const Video& video : graph.dataset().videos) labels.emplace(video.id, video.label);
  ShortcutAudit audit = audit_shortcuts(
      row, altered, [&](const std::string& id) { return graph.dataset().classes[labels.at(id)]; });
  if (audit.unsolved) {
    const std::string list = list_of(graph, *audit.unsolved, !planned.evaluation.in_episodes);
    // It is named by its content, so that it never replaces the list of an earlier run.
    const std::string file = fmt::format("unsolved/{}-{:.8}.csv", graph.name(),
                                         digest_of(list).then(to_text(row.hashes.protocol)).hex());
    write_atomically(graph.out() / file, list);
    audit.report["list_file"] = file;
  }
  row.details["shortcuts"] = std::move(audit.report);
}

}  // namespace reelmark::app
