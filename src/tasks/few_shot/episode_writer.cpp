#include <fstream>

#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::tasks {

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
