#include "tasks/few_shot/episode_set.hpp"

#include <fstream>

#include "core/files.hpp"
#include "core/random.hpp"
#include "data/groups.hpp"

namespace reelmark::tasks {

// A small class is an error, because leaving it out would silently change the benchmark.
std::optional<std::string> episode_shortage(const Dataset& dataset, std::span<const std::size_t> videos,
                                            const EpisodeShape& shape, std::string_view where) {
  const std::string place = fmt::format("split '{}' of {}", where, dataset.source.string());
  const auto classes = by_class(dataset, videos);
  const std::size_t present =
      std::ranges::count_if(classes, [](const auto& members) { return !members.empty(); });
  if (present < shape.ways)
    return fmt::format("{} has {}, too few for {} ways", place, counted(present, "class"), shape.ways);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    const std::size_t size = classes[label].size();
    if (size == 0 || size >= shape.shots + std::max<std::size_t>(1, shape.queries)) continue;
    return fmt::format("the class '{}' has {} in {}, too few for shots = {} and queries = {}",
                       dataset.classes[label], counted(size, "video"), place, shape.shots,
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
      seed_(seed) {
  std::vector<std::vector<std::size_t>> rows(dataset.classes.size());
  for (std::size_t row = 0; row < labels_.size(); ++row) rows[labels_[row]].push_back(row);
  std::erase_if(rows, [](const auto& members) { return members.empty(); });
  classes_ = rows;
  std::ranges::sort(rows, std::greater{}, std::ranges::size);
  for (std::size_t way = 0; way < shape.ways; ++way)
    max_queries_ += shape.queries == all_queries ? rows[way].size() - shape.shots : shape.queries;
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
  const std::span videos = std::span(picks).subspan(shape.ways);
  RandomStream random(seed_, "episodes", index);
  random.choose(classes_.size(), labels);
  episode.support.clear();
  episode.query.clear();
  for (const std::size_t label : labels) {
    const std::vector<std::size_t>& members = classes_[label];
    random.choose(members.size(), videos);
    for (std::size_t i = 0; i < videos.size(); ++i)
      (i < shape.shots ? episode.support : episode.query).push_back(members[videos[i]]);
    for (std::size_t i = 0; shape.queries == all_queries && i < members.size(); ++i) {
      if (std::ranges::find(videos, i) == videos.end()) episode.query.push_back(members[i]);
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
