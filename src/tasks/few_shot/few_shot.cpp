#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark {
namespace {

using Videos = std::vector<std::size_t>;

constexpr std::size_t max_queries = 1'000'000'000;  // The root gathers two bytes for each, in one message.

std::size_t read_queries(const Setting* queries) {
  if (queries == nullptr) return 1;
  if (!queries->value.is_string()) return queries->integer(1, 10'000);
  queries->choice({"all"});
  return all_queries;
}

// The second half of `doubled` are the queries.
TaskData with_altered_queries(const TaskData& data, const Videos& doubled) {
  Videos twins = doubled;
  for (std::size_t& video : std::span(twins).subspan(twins.size() / 2)) video += data.dataset->videos.size();
  TaskData seen = data;
  seen.features = [&, twins](const Videos& videos) {
    return data.features(videos == doubled ? twins : videos);
  };
  seen.steps = [&, twins](const Videos& videos) { return data.steps(videos == doubled ? twins : videos); };
  return seen;
}

class FewShot final : public Task {
 public:
  FewShot(const Setting& settings, std::uint64_t seed)
      : origin_(settings),
        split_(settings.choice_or("split", "test", {"train", "val", "test", "all"})),
        shape_{.ways = static_cast<std::size_t>(settings.integer_or("ways", 5, 2, max_ways)),
               .shots = static_cast<std::size_t>(settings.integer_or("shots", 1, 1, 10'000)),
               .queries = read_queries(settings.find("queries"))},
        episodes_(settings.integer_or("episodes", 10'000, 1, 10'000'000)),
        saves_episodes_(settings.flag_or("save_episodes", false)),
        memory_(1e9 * settings.number_or("memory_gb", 8, 1e-6, 1e6)),
        method_(make_method(settings.find("matcher"))),
        seed_(seed) {
    if (const Setting* file = settings.find("episode_file")) file->text();
  }

  void open(const Dataset& dataset) override {
    if (const Setting* file = origin_.find("episode_file")) {
      replay(file->path(), dataset);
    } else {
      listed_ = dataset.labelled(parse_split(split_));
      if (listed_.empty()) origin_.reject(lack_of_videos(dataset, split_));
      if (const auto problem = episode_shortage(dataset, listed_, shape_, split_)) origin_.reject(*problem);
    }
    const EpisodeSet episodes = episodes_on(dataset, listed_);
    if (episodes.size() * episodes.max_queries() > max_queries) {
      origin_.reject(fmt::format("{} episodes of up to {} queries are over the limit of {} queries",
                                 episodes.size(), episodes.max_queries(), max_queries));
    }
    method_->open(dataset, episodes, seed_);
  }

  Needs needs() const override { return method_->needs(); }
  void check(const Network& network, const View& view) const override { method_->check(network, view); }

  Json settings() const override {
    const std::string label = method_label(origin_.find("matcher"), *method_);
    Json json = {
        {"split", split_},       {"ways", shape_.ways}, {"shots", shape_.shots}, {"queries", shape_.queries},
        {"episodes", episodes_}, {"matcher", label},    {"seed", seed_}};
    if (shape_.queries == all_queries) json["queries"] = recorded_ ? "varied" : "all";
    if (recorded_) {
      json["episode_file"] = origin_.at("episode_file").path().filename().string();
      json["episode_hash"] = recorded_->digest.hex();
    }
    // The default's settings, and so its protocol's hash, stay as they were released.
    if (label != "prototype") json["matcher_settings"] = method_->settings();
    return json;
  }

  Videos videos(const Dataset& dataset) const override {
    if (listed_.empty()) return opened(dataset)->videos(dataset);
    Videos needed = listed_;
    for (const std::size_t video : method_->other_videos()) {
      if (!std::ranges::binary_search(listed_, video)) needed.push_back(video);
    }
    return needed;
  }

  Json counts(const TaskData& data) const override {
    if (listed_.empty()) return opened(*data.dataset)->counts(data);
    Json counts = count_videos(data, listed_);
    const Videos others = method_->other_videos();
    if (others.empty()) return counts;
    const Videos sound = data.without_failed(others);
    const std::size_t val = std::ranges::count(
        sound, Split::val, [&](std::size_t video) { return data.dataset->videos[video].split; });
    counts.update(
        {{"train", sound.size() - val}, {"val", val}, {"train_failed", others.size() - sound.size()}});
    return counts;
  }

  Json training_key() const override { return method_->training_key(); }
  void learn(const TaskData& data, const Cluster& cluster) const override {
    method_->learn(data, cluster, memory_);
  }

  Scores run(const TaskData& data, const Cluster& cluster) const override {
    const Dataset& dataset = *data.dataset;
    if (listed_.empty()) return opened(dataset)->run(data, cluster);
    const EpisodeSet episodes = episodes_on(dataset, sound_videos(data));
    const bool alters = data.order.value_or(View::Order::forward) != View::Order::forward;
    const EpisodeSet played = alters ? episodes.with_queries_apart() : episodes;
    const TaskData seen = alters ? with_altered_queries(data, played.videos()) : data;
    const EpisodeContext arena{.data = seen, .episodes = played, .cluster = cluster, .memory = memory_};
    const Matcher matcher = tabled_if_cheaper(method_->set_up(arena), arena);
    const Answers answers = run_episodes(matcher, arena);
    if (!cluster.world.is_root()) return {};

    Scores scores = score_episodes(episodes, answers, dataset.classes);
    if (data.order) scores.outcomes["by_video"] = shares_by_video(episodes, answers, dataset);
    scores.chosen = matcher.chosen;
    scores.details = matcher.details;
    scores.details["chance"] = 1 / static_cast<double>(shape_.ways);
    if (saves_episodes_) scores.details["episode_file"] = save(episodes, data);
    return scores;
  }

 private:
  // For callers that skip open().
  std::unique_ptr<Task> opened(const Dataset& dataset) const {
    auto task = std::make_unique<FewShot>(origin_, seed_);
    task->open(dataset);
    return task;
  }

  void replay(const std::filesystem::path& file, const Dataset& dataset) {
    recorded_ = read_episode_file(file, dataset);
    listed_ = recorded_->videos;
    shape_ = EpisodeSet(dataset, *recorded_).shape();
    episodes_ = recorded_->episodes.size();
    const Split first = dataset.videos[listed_[0]].split;
    const auto is_like_first = [&](std::size_t video) { return dataset.videos[video].split == first; };
    split_ = std::ranges::all_of(listed_, is_like_first) ? name_of(first) : "all";
  }

  EpisodeSet episodes_on(const Dataset& dataset, const Videos& videos) const {
    return recorded_ ? EpisodeSet(dataset, *recorded_)
                     : EpisodeSet(dataset, videos, shape_, episodes_, seed_);
  }

  Videos sound_videos(const TaskData& data) const {
    if (const auto bad = std::ranges::find_if(listed_, data.failed); recorded_ && bad != listed_.end())
      fail("the episode file needs the bad video '{}'", data.dataset->videos[*bad].id);
    Videos sound = data.without_failed(listed_);
    if (const auto problem =
            recorded_ ? std::nullopt : episode_shortage(*data.dataset, sound, shape_, split_))
      fail("without the bad videos, {}", *problem);
    return sound;
  }

  // Rows that play the same episodes name the same file.
  static std::string save(const EpisodeSet& episodes, const TaskData& data) {
    Digest digest;
    for (const std::size_t video : episodes.videos()) digest = digest.then(data.dataset->videos[video].id);
    episodes.visit_all([&](std::size_t, const Episode& episode) {
      digest = digest.then(bytes_of(episode.support)).then(bytes_of(episode.query));
    });
    std::string name = fmt::format("episodes/{}way-{}shot-{:.12}.jsonl", episodes.shape().ways,
                                   episodes.shape().shots, digest.hex());
    if (!exists(data.out / name)) write_episode_file(data.out / name, episodes, *data.dataset);
    return name;
  }

  Setting origin_;
  std::string split_;
  EpisodeShape shape_;
  std::size_t episodes_;
  bool saves_episodes_;
  double memory_;
  std::unique_ptr<Method> method_;
  std::uint64_t seed_;
  Videos listed_;
  std::optional<RecordedEpisodes> recorded_;
};

}  // namespace

TaskKind few_shot_task() {
  return {.name = "few_shot",
          .keys = {"split", "ways", "shots", "queries", "episodes", "episode_file", "save_episodes",
                   "matcher", "memory_gb"},
          .make = [](const Setting& settings, std::uint64_t seed) -> std::unique_ptr<Task> {
            return std::make_unique<FewShot>(settings, seed);
          },
          .audit = TaskKind::Audit::queries,
          .memory_advice =
              "lower the evaluation's memory_gb; to train Trokens, raise ranks_per_training or lower points"};
}

}  // namespace reelmark
