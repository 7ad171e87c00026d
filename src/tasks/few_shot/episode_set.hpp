#pragma once

#include "tasks/common.hpp"

namespace reelmark::tasks {

constexpr std::size_t max_ways = 10'000;
// As a number of queries: all that a class has left, or any number that differs between classes.
constexpr std::size_t all_queries = 0;

struct EpisodeShape {
  std::size_t ways = 5;
  std::size_t shots = 1;
  std::size_t queries = 1;  // For each class.
  // Whether recordings are drawn, and then a clip of each, so that no query shares one with its supports.
  bool by_recording = false;
};

// Rows of a feature matrix, class by class.
struct Episode {
  EpisodeShape shape;
  std::vector<std::size_t> support;  // [ways, shots]
  std::vector<std::size_t> query;    // [ways, queries]
};

// The episodes of an episode file. Their rows are places in `videos`.
struct RecordedEpisodes {
  std::vector<std::size_t> videos;  // Of the dataset, sorted.
  std::vector<Episode> episodes;
  Digest digest;
};

// Throws InputError, naming the line and the id.
RecordedEpisodes read_episode_file(const std::filesystem::path& file, const Dataset& dataset);

// What episodes draw from each class: its recordings, or else single videos. Each has its places in `videos`.
using Draws = std::vector<std::vector<std::size_t>>;
std::vector<Draws> draws_by_class(const Dataset& dataset, std::span<const std::size_t> videos,
                                  bool by_recording);

// Why episodes of this shape cannot be drawn from these videos, which `where` names.
std::optional<std::string> episode_shortage(const Dataset& dataset, std::span<const std::size_t> videos,
                                            const EpisodeShape& shape, std::string_view where);

// Numbered episodes, drawn or recorded, whose rows are places in videos(). Thread-safe.
class EpisodeSet {
 public:
  // Draws distinct classes, then distinct videos of each. Episode i depends only on i and the seed.
  EpisodeSet(const Dataset& dataset, std::vector<std::size_t> videos, EpisodeShape shape, std::size_t count,
             std::uint64_t seed);
  // `recorded` must outlive it.
  EpisodeSet(const Dataset& dataset, const RecordedEpisodes& recorded);

  // The same episodes on every video twice, with the queries from the second half.
  EpisodeSet with_queries_apart() const;

  std::size_t size() const { return count_; }
  // The first row that only queries use, or the number of rows.
  std::size_t first_query_row() const { return query_offset_ > 0 ? query_offset_ : videos_.size(); }
  const EpisodeShape& shape() const { return shape_; }
  std::size_t max_queries() const { return max_queries_; }  // In one episode.
  const std::vector<std::size_t>& videos() const { return videos_; }
  const std::vector<int>& labels() const { return labels_; }  // Of each row.
  const std::vector<int>& groups() const { return groups_; }  // Of each row, as group_numbers() gives them.

  using Visit = std::function<void(std::size_t index, const Episode&)>;
  void visit(std::size_t first, std::size_t count, const Visit& visit) const;
  void visit_all(const Visit& each) const { visit(0, count_, each); }

 private:
  void draw(std::size_t index, Episode& episode) const;

  std::vector<std::size_t> videos_;
  std::vector<int> labels_;
  std::vector<int> groups_;
  EpisodeShape shape_;
  std::size_t count_;
  std::size_t max_queries_ = 0;
  std::size_t query_offset_ = 0;
  std::vector<Draws> classes_;  // Empty if the episodes are recorded.
  std::uint64_t seed_ = 0;
  std::span<const Episode> recorded_;
};

void write_episode_file(const std::filesystem::path& file, const EpisodeSet& episodes,
                        const Dataset& dataset);

// Each query's predicted way, as [episodes, max_queries()]. An episode with fewer queries is padded.
using Answers = std::vector<std::int16_t>;

// The accuracy with both its intervals, and the outcomes by episode and by class.
Scores score_episodes(const EpisodeSet& episodes, const Answers& answers, const Names& classes);

// The outcomes of the kind `shares`: how many of each queried video's queries were right.
Json shares_by_video(const EpisodeSet& episodes, const Answers& answers, const Dataset& dataset);

}  // namespace reelmark::tasks
