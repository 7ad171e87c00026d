#include <set>

#include "core/bytes.hpp"
#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "tasks/few_shot/episode_set.hpp"

namespace reelmark::tasks {
namespace {

// The episodes that it returns hold the dataset's video numbers, which number_rows() turns into rows.
class EpisodeParser {
 public:
  explicit EpisodeParser(const Dataset& dataset) : dataset_(&dataset) {
    for (std::size_t video = 0; video < dataset.videos.size(); ++video)
      videos_[dataset.videos[video].id] = video;
  }

  Episode parse(std::string_view line, std::string place) {
    place_ = std::move(place);
    require_valid_json(line, place_);
    const auto json = nlohmann::json::parse(line, nullptr, false);
    if (!json.is_object() || !is_list_of_lists(json, "support") || !is_list_of_lists(json, "query"))
      reject(R"(expected {"support": [[id, ...], ...], "query": [[id, ...], ...]} on one line)");
    const nlohmann::json& support = json["support"];
    const nlohmann::json& query = json["query"];
    if (support.size() != query.size())
      reject(fmt::format("support has {} and query has {}", counted(support.size(), "class"), query.size()));
    if (support.size() < 2 || support.size() > max_ways)
      reject(fmt::format("an episode has 2 to {} classes, not {}", max_ways, support.size()));

    Episode episode{
        .shape = {.ways = support.size(), .shots = support[0].size(), .queries = query[0].size()}};
    used_.clear();
    std::set<int> classes;
    for (std::size_t way = 0; way < support.size(); ++way) {
      if (support[way].empty() || support[way].size() != episode.shape.shots)
        reject("every class needs the same number of supports, and at least one");
      if (query[way].size() != episode.shape.queries) episode.shape.queries = all_queries;
      const Video& first = dataset_->videos[find(support[way][0])];
      add(support[way], first, episode.support);
      add(query[way], first, episode.query);
      if (!classes.insert(first.label).second)
        reject(fmt::format("the class '{}' has two lists", dataset_->classes[first.label]));
    }
    if (episode.query.empty()) reject("the episode has no query");
    return episode;
  }

  [[noreturn]] void reject(std::string_view cause) const { fail<InputError>("{}: {}", place_, cause); }

 private:
  static bool is_list_of_lists(const nlohmann::json& json, const char* key) {
    return json.contains(key) && json[key].is_array() &&
           std::ranges::all_of(json[key], [](const nlohmann::json& item) { return item.is_array(); });
  }

  std::size_t find(const nlohmann::json& value) const {
    if (!value.is_string() && !value.is_number_integer())
      reject(fmt::format("expected an id, as text or a whole number, not this {}", value.type_name()));
    const std::string id = value.is_string() ? value.get<std::string>() : value.dump();
    const auto found = videos_.find(id);
    if (found == videos_.end()) {
      reject(fmt::format("the id '{}' is not in {}, whose ids are like '{}'", id, dataset_->source.string(),
                         dataset_->videos[0].id));
    }
    if (dataset_->videos[found->second].label == unlabelled) reject(fmt::format("'{}' has no label", id));
    return found->second;
  }

  void add(const nlohmann::json& ids, const Video& first, std::vector<std::size_t>& rows) {
    for (const nlohmann::json& id : ids) {
      const Video& video = dataset_->videos[rows.emplace_back(find(id))];
      if (!used_.insert(rows.back()).second) reject(fmt::format("'{}' is in the episode twice", video.id));
      if (video.label == first.label) continue;
      reject(fmt::format("'{}' is of the class '{}', but is listed with '{}', of the class '{}'", video.id,
                         dataset_->classes[video.label], first.id, dataset_->classes[first.label]));
    }
  }

  const Dataset* dataset_;
  std::unordered_map<std::string_view, std::size_t> videos_;
  std::string place_;
  std::set<std::size_t> used_;
};

void number_rows(RecordedEpisodes& recorded) {
  std::set<std::size_t> videos;
  for (const Episode& episode : recorded.episodes) {
    videos.insert(episode.support.begin(), episode.support.end());
    videos.insert(episode.query.begin(), episode.query.end());
  }
  recorded.videos.assign(videos.begin(), videos.end());
  for (Episode& episode : recorded.episodes) {
    for (std::vector<std::size_t>* rows : {&episode.support, &episode.query}) {
      for (std::size_t& row : *rows)
        row = std::ranges::lower_bound(recorded.videos, row) - recorded.videos.begin();
      recorded.digest = recorded.digest.then(bytes_of(*rows));
    }
  }
}

}  // namespace

RecordedEpisodes read_episode_file(const fs::path& file, const Dataset& dataset) {
  const std::string text = read_text(file);
  EpisodeParser parser(dataset);
  RecordedEpisodes recorded;
  std::size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    const std::string place = fmt::format("{}:{}", file.string(), ++number);
    const std::string content = trimmed(line);
    if (content.empty()) continue;
    const EpisodeShape shape = recorded.episodes.emplace_back(parser.parse(content, place)).shape;
    const EpisodeShape& first = recorded.episodes[0].shape;
    if (shape.ways == first.ways && shape.shots == first.shots) continue;
    parser.reject(fmt::format("this episode is {}-way {}-shot, but the first is {}-way {}-shot", shape.ways,
                              shape.shots, first.ways, first.shots));
  }
  if (recorded.episodes.empty()) fail<InputError>("{}: holds no episode", file.string());
  number_rows(recorded);
  return recorded;
}

}  // namespace reelmark::tasks
