#include <spdlog/spdlog.h>

#include "app/illustration.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "metrics/tsne.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::app {
namespace {

constexpr std::size_t min_mapped = 8;
constexpr std::size_t max_mapped = 1000;
// A few videos each of hundreds of classes would show nothing, so a sample takes fewer classes instead.
constexpr std::size_t enough_of_a_class = 50;

bool has_features(const Graph& graph) {
  const Graph::State& state = graph.state();
  // What `classify` keeps in the place of features is its probabilities.
  return state.dataset->holds_features() ||
         (!state.feature_nodes.empty() && !state.recipe.contains("classifier"));
}

// The scored videos of each class that has any.
std::vector<Videos> scored_classes(const Graph& graph) {
  std::vector<Videos> classes(graph.dataset().classes.size());
  for (const std::size_t video : graph.test_videos()) {
    if (const int label = graph.dataset().videos[video].label; label != unlabelled)
      classes[label].push_back(video);
  }
  std::erase(classes, Videos());
  return classes;
}

// It depends only on the list, so every model's map has the same videos.
Videos sample_to_map(std::vector<Videos> classes, std::size_t scored) {
  const std::size_t each =
      scored <= max_mapped ? scored : std::max(enough_of_a_class, max_mapped / classes.size());
  RandomStream random(0, "mapped videos");
  random.shuffle(std::span(classes));
  Videos sample;
  for (Videos& members : classes) {
    random.shuffle(std::span(members));
    members.resize(std::min(members.size(), each));
    if (sample.size() + members.size() > max_mapped) break;
    sample.insert(sample.end(), members.begin(), members.end());
  }
  std::ranges::sort(sample);
  return sample;
}

// Reading features is not thread-safe.
void store_map(const Row& row, const Graph& graph, std::mutex& reading) {
  const std::vector<Videos> classes = scored_classes(graph);
  const std::size_t scored = graph.test_videos().size();
  if (classes.empty()) return;
  const Videos videos = sample_to_map(classes, scored);
  if (videos.size() < min_mapped) return;
  std::shared_ptr<const Matrix> features;
  {
    const std::scoped_lock lock(reading);
    graph.state().order = View::Order::forward;
    features = graph.features(videos);
  }
  const Embedding embedding = tsne(*features);
  Json map = {{"format", exhibits_format},
              {"model", row.model},
              {"dataset", row.dataset},
              {"method", "t-SNE"},
              {"perplexity", embedding.perplexity},
              {"divergence", embedding.divergence},
              {"scored_videos", scored},
              {"scored_classes", classes.size()}};
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const Video& video = graph.dataset().videos[videos[i]];
    map["videos"].push_back({{"id", video.id},
                             {"label", graph.dataset().classes[video.label]},
                             {"x", embedding.points.row(i)[0]},
                             {"y", embedding.points.row(i)[1]}});
  }
  write_atomically(map_file(row), to_text(map) + '\n');
}

}  // namespace

void store_maps(const Leaderboard& leaderboard, const GraphOf& graph_of, std::size_t threads) {
  const std::vector<const Standing*> standings =
      rows_with_maps(leaderboard, [&](const Row& row) { return has_features(graph_of(row)); });
  std::mutex reading;
  parallel_for(standings.size(), threads, [&](std::size_t i) {
    const Row& row = *standings[i]->row;
    try {
      if (!stop_requested() && !exists(map_file(row))) store_map(row, graph_of(row), reading);
    } catch (const std::exception& error) {
      spdlog::warn("the report lacks the map of {} on {}: {}", row.model, row.dataset, error.what());
    }
  });
}

}  // namespace reelmark::app
