#include "core/bytes.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t max_queries = 1'000'000'000;  // The root holds two bytes for each.

class FewShot final : public Task {
 public:
  explicit FewShot(const Options& options)
      : options_(options),
        split_(options.choice("split", "test", {"train", "val", "test", "all"},
                              "The split that episodes are drawn from.")),
        shape_{
            .ways = options.integer<std::size_t>("ways", 5, {2, max_ways}, "The classes in an episode."),
            .shots = options.integer<std::size_t>("shots", 1, {1, 10'000},
                                                  "The labelled examples of each class in an episode."),
            .queries = static_cast<std::size_t>(
                options
                    .integer_or("queries", "all", 1, {1, 10'000},
                                "The videos of each class that an episode asks about. `all` takes every "
                                "video that is not an example.")
                    .value_or(all_queries)),
            .by_recording = options.when(options.has("draw"))
                                .choice("draw", "videos", {"videos", "recordings"},
                                        "What an episode draws from each class. With `recordings`, a query "
                                        "is never of the same recording as an example.") == "recordings"},
        episodes_(options.integer<std::size_t>("episodes", 10'000, {1, 10'000'000},
                                               "How many episodes are drawn.")),
        min_class_size_(options.when(options.has("min_class_size"))
                            .integer<std::size_t>(
                                "min_class_size", 1, {.min = 1},
                                "Classes with fewer videos in the split, or fewer recordings if those are "
                                "drawn, are left out.")),
        matcher_(options.declare({.key = "matcher",
                                  .help = "How a query is compared with the examples.",
                                  .values = "A matcher's name, or a table with its `name` and keys",
                                  .fallback = "prototype"})),
        method_(make_method(matcher_)) {
    options.record("matcher", "");
    seed_ = options.seed();
    episode_file_ =
        options.when(options.has("episode_file"))
            .file("episode_file",
                  "A file of episodes to replay. It replaces `split`, `ways`, `shots`, `queries`, "
                  "`draw` and `episodes`.");
    options.when(episode_file_.has_value()).record("episode_hash", "");
    saves_episodes_ = options.unrecorded().flag(
        "save_episodes", false,
        "Writes the episodes to the output folder, as a file that `episode_file` can replay.");
    memory_ = 1e9 * options.unrecorded().number(
                        "memory_gb", 8, {1e-6, 1e6},
                        "How much memory a rank may use for matching. It changes only the speed.");
    record_matcher();
  }

  Needs needs() const override { return method_->needs(); }

  Evaluation open(const Dataset& dataset) override {
    const Setting& origin = options_.table();
    const Videos listed = episode_file_ ? replay(episode_file_->path(), dataset) : pool_in(dataset);
    if (listed.empty()) origin.reject(lack_of_videos(dataset, split_));
    if (const auto problem = recorded_ ? std::nullopt : episode_shortage(dataset, listed, shape_, split_))
      origin.reject(*problem);
    const EpisodeSet episodes = episodes_on(dataset, listed);
    // Other recordings give other episodes, and so another protocol.
    options_.when(shape_.by_recording).record("recordings", std::ranges::max(episodes.groups()) + 1);
    if (episodes.size() * episodes.max_queries() > max_queries)
      origin.reject(fmt::format("{} episodes of up to {} queries are over the limit of {} queries",
                                episodes.size(), episodes.max_queries(), max_queries));

    VideoLists videos = method_->open(dataset, episodes, seed_);
    record_matcher();
    videos.all = videos.test = listed;
    for (const std::size_t video : joined({videos.train, videos.val})) {
      if (!std::ranges::binary_search(listed, video)) videos.all.push_back(video);
    }
    return {.videos = videos, .ranks = Evaluation::Ranks::all, .in_episodes = true};
  }

  void plan(Graph& graph) override { method_->plan(graph, memory_); }

  Scores score(const Graph& graph, const Cluster& cluster) const override {
    const Dataset& dataset = graph.dataset();
    const EpisodeSet episodes = episodes_on(dataset, usable_videos(graph));
    // A shortcut audit alters the queries and leaves the examples intact.
    const EpisodeSet matched =
        graph.order() != View::Order::forward ? episodes.with_queries_apart() : episodes;
    const EpisodeContext context{.graph = graph, .episodes = matched, .cluster = cluster, .memory = memory_};
    const Matcher matcher = tabled_if_cheaper(method_->set_up(context), context);
    const Answers answers = run_episodes(matcher, context);
    if (!cluster.world.is_root()) return {};

    Scores scores = score_episodes(episodes, answers, dataset.classes);
    if (graph.orders().size() > 1) scores.outcomes["by_video"] = shares_by_video(episodes, answers, dataset);
    scores.chosen = matcher.chosen;
    scores.details = matcher.details;
    scores.details["chance"] = 1 / static_cast<double>(shape_.ways);
    if (saves_episodes_) scores.details["episode_file"] = save(episodes, graph);
    return scores;
  }

 private:
  void record_matcher() const {
    const std::string label = method_label(matcher_, *method_);
    options_.record("matcher", label);
    // The default matcher's settings are left out, so that rows keep their released hashes.
    options_.when(label != "prototype").record("matcher_settings", method_->settings());
  }

  Videos pool_in(const Dataset& dataset) const {
    Videos pool = dataset.labelled(parse_split(split_));
    const std::vector<Draws> classes = draws_by_class(dataset, pool, shape_.by_recording);
    std::erase_if(pool, [&](std::size_t video) {
      return classes[dataset.videos[video].label].size() < min_class_size_;
    });
    return pool;
  }

  // Takes the split, the shape and the count from the file, and returns its videos.
  Videos replay(const std::filesystem::path& file, const Dataset& dataset) {
    recorded_ = read_episode_file(file, dataset);
    const Videos& videos = recorded_->videos;
    shape_ = EpisodeSet(dataset, *recorded_).shape();
    const Split first = dataset.videos[videos[0]].split;
    const auto is_like_first = [&](std::size_t video) { return dataset.videos[video].split == first; };
    options_.record("split", std::ranges::all_of(videos, is_like_first) ? name_of(first) : "all");
    options_.record("ways", shape_.ways);
    options_.record("shots", shape_.shots);
    options_.record("queries", shape_.queries == all_queries ? Json("varied") : Json(shape_.queries));
    options_.record("episodes", recorded_->episodes.size());
    options_.record("episode_hash", recorded_->digest.hex());
    return videos;
  }

  EpisodeSet episodes_on(const Dataset& dataset, const Videos& videos) const {
    return recorded_ ? EpisodeSet(dataset, *recorded_)
                     : EpisodeSet(dataset, videos, shape_, episodes_, seed_);
  }

  Videos usable_videos(const Graph& graph) const {
    for (const std::size_t video : graph.listed().test) {
      if (recorded_ && graph.has_failed(video))
        fail("the episode file needs the bad video '{}'", graph.dataset().videos[video].id);
    }
    Videos usable = graph.test_videos();
    if (const auto problem =
            recorded_ ? std::nullopt : episode_shortage(graph.dataset(), usable, shape_, split_))
      fail("without the bad videos, {}", *problem);
    return usable;
  }

  // The file is named by its content, so rows with the same episodes share it.
  static std::string save(const EpisodeSet& episodes, const Graph& graph) {
    Digest digest;
    for (const std::size_t video : episodes.videos()) digest = digest.then(graph.dataset().videos[video].id);
    episodes.visit_all([&](std::size_t, const Episode& episode) {
      digest = digest.then(bytes_of(episode.support)).then(bytes_of(episode.query));
    });
    std::string name = fmt::format("episodes/{}way-{}shot-{:.12}.jsonl", episodes.shape().ways,
                                   episodes.shape().shots, digest.hex());
    if (!exists(graph.out() / name)) write_episode_file(graph.out() / name, episodes, graph.dataset());
    return name;
  }

  Options options_;
  std::string split_;
  EpisodeShape shape_;
  std::size_t episodes_;
  std::size_t min_class_size_;
  const Setting* matcher_;
  std::unique_ptr<Method> method_;
  std::uint64_t seed_ = 0;
  std::optional<Setting> episode_file_;
  bool saves_episodes_ = false;
  double memory_ = 0;
  std::optional<RecordedEpisodes> recorded_;
};

}  // namespace

TaskKind few_shot_task() {
  return {.name = "few_shot",
          .summary = "Recognises classes from a few examples of each, over many random episodes.",
          .make = make_task<FewShot>,
          .can_audit = true,
          .memory_advice =
              "lower the evaluation's memory_gb; to train Trokens, raise ranks_per_training or lower points"};
}

}  // namespace reelmark::tasks
