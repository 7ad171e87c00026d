#include "engine/pass.hpp"

#include <spdlog/spdlog.h>

#include <unordered_set>

#include "core/files.hpp"
#include "core/indices.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "dist/messages.hpp"
#include "engine/bad_videos.hpp"
#include "engine/runner.hpp"

namespace reelmark::engine {
namespace {

using Nodes = std::span<StageNode* const>;

// Visits each node with the index of its folder. Within a folder the nodes with the most arrays come first,
// since what they compute also serves the others.
void visit_by_folder(
    Nodes nodes,
    const std::function<void(std::size_t node, const FeatureIndex&, bool is_new_folder)>& visit) {
  std::vector<std::size_t> order = indices_below(nodes.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return std::pair(std::string_view(nodes[i]->folder.native()), ~nodes[i]->stage.arrays.size());
  });
  std::optional<FeatureIndex> index;
  const StageNode* previous = nullptr;
  for (const std::size_t i : order) {
    const StageNode& node = *nodes[i];
    if (!node.fault.empty()) continue;
    const bool is_new_folder = previous == nullptr || previous->folder != node.folder;
    if (is_new_folder || previous->stage.arrays != node.stage.arrays)
      index.emplace(node.folder, node.stage.arrays.back(), FeatureIndex::Mode::update);
    visit(i, *index, is_new_folder);
    previous = &node;
  }
}

// The largest files come first, so that no rank starts a long video last, and a file's segments are together.
std::vector<Job> jobs_for(Nodes nodes, std::vector<NodeItem> missing) {
  std::ranges::stable_sort(missing, {}, &NodeItem::node);
  std::vector<Digest> sources;
  for (const StageNode* node : nodes)
    sources.push_back(digest_of(node->inference ? to_text(node->inference->clips_key) : ""));

  std::vector<Job> jobs;
  std::unordered_map<Digest, std::size_t> places;
  for (const NodeItem& each : missing) {
    const StageNode& node = *nodes[each.node];
    std::size_t place = jobs.size();
    if (node.inference && !node.inference->read_clips) {
      place =
          places.try_emplace(node.graph->state().dataset->key(node.video_of(each.item), Timing::none), place)
              .first->second;
    } else if (node.inference && !node.inference->clips_key.is_null()) {
      place = places.try_emplace(sources[each.node].then(node.key(each.item)), place).first->second;
    }
    if (place == jobs.size()) jobs.emplace_back();
    jobs[place].push_back(each);
  }
  std::ranges::stable_sort(jobs, {}, [&](const Job& job) {
    const JobDataset& dataset = *nodes[job[0].node]->graph->state().dataset;
    const std::size_t video = nodes[job[0].node]->video_of(job[0].item);
    return std::pair(~dataset.identities[video].bytes,
                     std::string_view(dataset.dataset.videos[video].path.native()));
  });
  return jobs;
}

// An `infer` pass may take several waves, and each decodes the videos again.
PipelineFailures run_waves(Nodes nodes, const std::vector<Job>& jobs, const Cluster& cluster,
                           TimeReport* times) {
  Modules modules;
  for (const std::size_t node : busy_nodes(jobs))
    std::ranges::copy_if(nodes[node]->modules, std::back_inserter(modules),
                         [&](const auto& module) { return std::ranges::count(modules, module) == 0; });
  const std::vector<Modules> waves =
      nodes[0]->inference ? plan_waves(modules, cluster) : std::vector<Modules>{modules};
  if (waves.size() == 1) return run_pipeline(nodes, jobs, modules, cluster, times);

  spdlog::info("the models do not fit in memory together, so they run in {} waves", waves.size());
  PipelineFailures all;
  Progress progress("models", "waves", waves.size());
  for (const Modules& wave : waves) {
    progress.update(&wave - waves.data());
    std::vector<Job> part;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      Job job = jobs[i];
      std::erase_if(job, [&](const NodeItem& each) {
        return std::ranges::count(wave, nodes[each.node]->inference->module) == 0;
      });
      if (job.empty() || all.jobs.contains(i)) continue;
      part.push_back(std::move(job));
      places.push_back(i);
    }
    if (part.empty()) continue;
    PipelineFailures found = run_pipeline(nodes, part, wave, cluster, times);
    for (const auto& [job, cause] : found.jobs) all.jobs[places[job]] = cause;
    all.nodes.merge(found.nodes);
  }
  return all;
}

// A failure also holds for the nodes that left the same item to another.
void record_failures(Nodes nodes, const std::vector<Job>& jobs, const PipelineFailures& failures) {
  std::map<std::filesystem::path, std::unordered_map<Digest, std::string>> causes;
  for (const auto& [job, cause] : failures.jobs) {
    for (const auto& [node, item] : jobs[job]) causes[nodes[node]->folder][nodes[node]->key(item)] = cause;
  }
  for (StageNode* node : nodes) {
    for (const auto& [other, cause] : failures.nodes) {
      if (nodes[other]->folder == node->folder) node->fault = cause;
    }
    const auto own = causes.find(node->folder);
    for (const std::size_t item : own != causes.end() ? node->items() : Videos()) {
      if (const auto cause = own->second.find(node->key(item)); cause != own->second.end())
        note_bad_video(*node->graph, node->video_of(item), cause->second, node->is_shared);
    }
  }
}

// The root's look also indexes the new shards, so that no other rank has to open them all.
void record_damage(Nodes nodes, const Group& world) {
  const auto damaged = from_root(world, [&] {
    std::vector<std::pair<NodeItem, std::uint64_t>> found;
    visit_by_folder(nodes, [&](std::size_t node, const FeatureIndex& index, bool) {
      for (const std::size_t item : nodes[node]->items()) {
        if (const std::uint64_t frames = index.damaged_frames(nodes[node]->key(item)))
          found.emplace_back(NodeItem{.node = node, .item = item}, frames);
      }
    });
    return found;
  });
  for (const auto& [each, frames] : damaged) {
    const StageNode& node = *nodes[each.node];
    note_damage(*node.graph, node.video_of(each.item), frames, node.is_shared);
  }
}

}  // namespace

Backlog find_backlog(Nodes nodes) {
  Backlog backlog{.cached = std::vector<std::size_t>(nodes.size())};
  std::unordered_set<Digest> seen;
  visit_by_folder(nodes, [&](std::size_t node, const FeatureIndex& index, bool is_new_folder) {
    if (is_new_folder) seen.clear();
    for (const std::size_t item : nodes[node]->items()) {
      const Digest key = nodes[node]->key(item);
      if (!seen.insert(key).second) continue;
      if (index.contains(key)) {
        ++backlog.cached[node];
      } else {
        backlog.missing.push_back({.node = node, .item = item});
      }
    }
  });
  return backlog;
}

PassCounts run_pass(Nodes nodes, const Cluster& cluster, TimeReport* times) {
  const Backlog backlog = from_root(cluster.world, [&] {
    Backlog found = find_backlog(nodes);
    for (std::size_t i = 0; i < found.missing.size(); ++i) {
      const StageNode& node = *nodes[found.missing[i].node];
      if (i == 0 || nodes[found.missing[i - 1].node]->folder != node.folder)
        write_atomically(node.folder / "recipe.json", to_text(node.stage.recipe, 2) + '\n');
    }
    return found;
  });
  const std::vector<Job> jobs = jobs_for(nodes, backlog.missing);
  PassCounts counts{.reused = std::reduce(backlog.cached.begin(), backlog.cached.end())};
  const StageNode& first = *nodes[0];
  spdlog::info(
      "{}: {} cached, {} to compute{}", first.stage.name, counts.reused, backlog.missing.size(),
      first.inference && !first.inference->read_clips ? " from " + counted(jobs.size(), "video") : "");
  for (const StageNode* node : nodes)
    spdlog::debug("{}: caches its {} in {}", node->graph->name(), node->stage.name, node->folder.string());
  note_saved(first.stage.name, counts.reused, counts.reused + backlog.missing.size());
  if (times != nullptr && first.inference) times->end_phase("planning");

  const PipelineFailures failures =
      jobs.empty() ? PipelineFailures() : run_waves(nodes, jobs, cluster, times);
  record_failures(nodes, jobs, failures);
  record_damage(nodes, cluster.world);

  for (StageNode* node : nodes) {
    node->index.reset();
    node->computed = 0;
  }
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (failures.jobs.contains(job)) continue;
    counts.videos_decoded += first.stage.decodes ? 1 : 0;
    for (const NodeItem& each : jobs[job])
      nodes[each.node]->computed += nodes[each.node]->fault.empty() ? 1 : 0;
  }
  for (const StageNode* node : nodes) counts.computed += node->computed;
  note_saved(first.stage.name, counts.reused + counts.computed, counts.reused + backlog.missing.size());
  if (times != nullptr) times->end_phase(first.inference ? "planning" : first.stage.phase);
  return counts;
}

}  // namespace reelmark::engine
