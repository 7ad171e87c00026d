#include "tasks/few_shot/episode_set.hpp"

#include <fstream>
#include <map>

#include "core/files.hpp"
#include "core/random.hpp"
#include "data/groups.hpp"

namespace reelmark::tasks {

std::vector<Draws> draws_by_class(const Dataset& dataset, std::span<const std::size_t> videos,
                                  bool by_recording) {
  const std::vector<int> groups = by_recording ? group_numbers(dataset, videos) : std::vector<int>();
  std::vector<Draws> classes(dataset.classes.size());
  std::map<std::pair<int, int>, std::size_t> places;
  for (std::size_t row = 0; row < videos.size(); ++row) {
    const int label = dataset.videos[videos[row]].label;
    Draws& draws = classes[label];
    const std::size_t place =
        by_recording ? places.try_emplace({label, groups[row]}, draws.size()).first->second : draws.size();
    if (place == draws.size()) draws.emplace_back();
    draws[place].push_back(row);
  }
  return classes;
}

// A small class is an error, because leaving it out would silently change the benchmark.
std::optional<std::string> episode_shortage(const Dataset& dataset, std::span<const std::size_t> videos,
                                            const EpisodeShape& shape, std::string_view where) {
  const std::string place = fmt::format("split '{}' of {}", where, dataset.source.string());
  const auto classes = draws_by_class(dataset, videos, shape.by_recording);
  const std::size_t present =
      std::ranges::count_if(classes, [](const auto& members) { return !members.empty(); });
  if (present < shape.ways)
    return fmt::format("{} has {}, too few for {} ways", place, counted(present, "class"), shape.ways);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    const std::size_t size = classes[label].size();
    if (size == 0 || size >= shape.shots + std::max<std::size_t>(1, shape.queries)) continue;
    return fmt::format("the class '{}' has {} in {}, too few for shots = {} and queries = {}",
                       dataset.classes[label], counted(size, shape.by_recording ? "recording" : "video"),
                       place, shape.shots,
                       shape.queries == all_queries ? "\"all\"" : std::to_string(shape.queries));
  }
  return std::nullopt;
}

EpisodeSet::EpisodeSet(const Dataset& dataset, std::vector<std::size_t> videos, EpisodeShape shape,
                       std::size_t count, std::uint64_t seed)
    : videos_(std::move(videos)),
      labels_(labels_of(dataset, videos_)),
      groups_(group_numbers(dataset, videos_)),
      shape_(shape),
      count_(count),
      classes_(draws_by_class(dataset, videos_, shape.by_recording)),
      seed_(seed) {
  std::erase_if(classes_, [](const Draws& draws) { return draws.empty(); });
  std::vector<std::size_t> sizes(dataset.classes.size());
  for (const int label : labels_) ++sizes[label];
  std::ranges::sort(sizes, std::greater{});
  for (std::size_t way = 0; way < shape.ways; ++way)
    max_queries_ += shape.queries == all_queries ? sizes[way] - shape.shots : shape.queries;
}

EpisodeSet::EpisodeSet(const Dataset& dataset, const RecordedEpisodes& recorded)
    : videos_(recorded.videos),
      labels_(labels_of(dataset, videos_)),
      groups_(group_numbers(dataset, videos_)),
      shape_(recorded.episodes[0].shape),
      count_(recorded.episodes.size()),
      recorded_(recorded.episodes) {
  for (const Episode& episode : recorded_) {
    max_queries_ = std::max(max_queries_, episode.query.size());
    if (episode.shape.queries != shape_.queries) shape_.queries = all_queries;
  }
}

EpisodeSet EpisodeSet::with_queries_apart() const {
  EpisodeSet doubled = *this;
  doubled.videos_.insert(doubled.videos_.end(), videos_.begin(), videos_.end());
  doubled.labels_.insert(doubled.labels_.end(), labels_.begin(), labels_.end());
  doubled.groups_.insert(doubled.groups_.end(), groups_.begin(), groups_.end());
  doubled.query_offset_ = videos_.size();
  return doubled;
}

void EpisodeSet::draw(std::size_t index, Episode& episode) const {
  const EpisodeShape shape = episode.shape = shape_;
  std::vector<std::size_t> picks(shape.ways + shape.shots + shape.queries);
  const std::span labels = std::span(picks).first(shape.ways);
  const std::span drawn = std::span(picks).subspan(shape.ways);
  RandomStream random(seed_, "episodes", index);
  random.choose(classes_.size(), labels);
  episode.support.clear();
  episode.query.clear();
  for (const std::size_t label : labels) {
    const Draws& draws = classes_[label];
    random.choose(draws.size(), drawn);
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      const std::vector<std::size_t>& clips = draws[drawn[i]];
      // A single video takes no random number, so published episodes do not depend on recordings.
      (i < shape.shots ? episode.support : episode.query)
          .push_back(clips[clips.size() == 1 ? 0 : random.below(clips.size())]);
    }
    for (std::size_t i = 0; shape.queries == all_queries && i < draws.size(); ++i) {
      if (std::ranges::find(drawn, i) == drawn.end())
        episode.query.insert(episode.query.end(), draws[i].begin(), draws[i].end());
    }
  }
}

void EpisodeSet::visit(std::size_t first, std::size_t count, const Visit& visit) const {
  Episode drawn;
  for (std::size_t index = first; index < first + count; ++index) {
    if (recorded_.empty()) {
      draw(index, drawn);
    } else {
      drawn = recorded_[index];
    }
    for (std::size_t& row : drawn.query) row += query_offset_;
    visit(index, drawn);
  }
}

void write_episode_file(const fs::path& file, const EpisodeSet& episodes, const Dataset& dataset) {
  AtomicFile atomic(file);
  std::ofstream stream(atomic.temporary(), std::ios::binary);
  episodes.visit_all([&](std::size_t, const Episode& episode) {
    const auto by_way = [&](const std::vector<std::size_t>& rows) {
      std::vector<Names> lists(episode.shape.ways);
      std::size_t way = 0;
      for (const std::size_t row : rows) {
        while (episodes.labels()[row] != episodes.labels()[episode.support[way * episode.shape.shots]]) ++way;
        lists[way].push_back(dataset.videos[episodes.videos()[row]].id);
      }
      return lists;
    };
    stream << to_text({{"support", by_way(episode.support)}, {"query", by_way(episode.query)}}) << '\n';
  });
  stream.close();
  if (!stream) fail("cannot write {}: {}", file.string(), std::generic_category().message(errno));
  atomic.commit();
}

}  // namespace reelmark::tasks
