#include "engine/bad_videos.hpp"

#include <spdlog/spdlog.h>

#include <thread>

#include "core/log.hpp"
#include "dist/messages.hpp"
#include "engine/nodes.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::engine {
namespace {

// How a video's file has changed since it was identified, if it has.
std::optional<std::string> change_in(const Graph& graph, std::size_t video) {
  VideoSource source = graph.source(video);
  source.is_unchanged = [&] { return graph.state().dataset->is_unchanged(video); };
  if (std::error_code ignored; !exists(source.path, ignored)) return "vanished during the run";
  try {
    source.require_unchanged();
    return std::nullopt;
  } catch (const VideoError& error) {
    return error.what();
  }
}

}  // namespace

void note_bad_video(Graph& graph, std::size_t video, const std::string& cause, bool for_all_rows) {
  Graph::State& state = graph.state();
  (for_all_rows ? state.dataset->failures : state.failures)[video] = state.dataset->explained(cause);
}

void note_damage(Graph& graph, std::size_t video, std::uint64_t frames, bool for_all_rows) {
  if (!graph.allows_damage()) return note_bad_video(graph, video, cause_of_damage(frames), for_all_rows);
  graph.state().dataset->damaged[video] = frames;
}

void read_with_second_try(const Graph& graph, std::size_t video, const std::function<void()>& read) {
  try {
    return read();
  } catch (const VideoError&) {
    if (const std::optional<std::string> change = change_in(graph, video)) throw VideoError(*change);
  }
  warn_from_any_rank(graph.state().dataset->name_of(video) + ": could not be read; trying again");
  std::this_thread::sleep_for(std::chrono::seconds(1));
  read();
}

bool drop_lost_videos(Graph& graph, const Group& world) {
  Graph::State& state = graph.state();
  if (!state.opens_videos) return false;
  std::map<std::size_t, std::string> lost;
  for (auto& theirs : gather(world, std::exchange(state.unreadable, {}))) lost.merge(theirs);
  // All files are looked at, or the loss of a folder would end a training once for each of its videos.
  for (const std::size_t video : world.is_root() ? graph.without_failed(graph.listed().all) : Videos()) {
    if (const std::optional<std::string> change = change_in(graph, video)) lost[video] = *change;
  }
  lost = broadcast(world, std::move(lost));
  std::erase_if(lost, [&](const auto& entry) { return graph.has_failed(entry.first); });
  for (const auto& [video, cause] : lost) graph.fail_video(video, cause);
  return !lost.empty();
}

std::optional<std::string> excess_of_bad_videos(const JobDataset& dataset, const Videos& videos,
                                                const std::function<bool(std::size_t)>& has_failed) {
  for (const Split split : {Split::test, Split::val, Split::train}) {
    std::size_t listed = 0;
    std::size_t failed = 0;
    for (const std::size_t video : videos) {
      if (dataset.dataset.videos[video].split != split) continue;
      ++listed;
      if (has_failed(video)) ++failed;
    }
    if (!is_over(failed, listed, dataset.max_failed)) continue;
    const bool is_its_own = dataset.settings.find("max_failed") != nullptr;
    return fmt::format("{} of {} failed in the split '{}', which is over {}max_failed = {}", failed,
                       counted(listed, "video"), name_of(split), is_its_own ? dataset.settings.key + "." : "",
                       dataset.max_failed);
  }
  return std::nullopt;
}

std::optional<std::string> Graph::State::excess_of_bad_videos() const {
  return engine::excess_of_bad_videos(*dataset, videos->all, std::bind_front(&State::has_failed, this));
}

bool Graph::State::has_failed(std::size_t video) const {
  return (uses_videos && dataset->failures.contains(video)) || failures.contains(video);
}

bool Graph::has_failed(std::size_t video) const { return state_->has_failed(video); }

Videos Graph::without_failed(Videos videos) const {
  std::erase_if(videos, std::bind_front(&Graph::has_failed, this));
  return videos;
}

void Graph::fail_video(std::size_t video, const std::string& cause) {
  note_bad_video(*this, video, cause, false);
}

void Graph::read_video(std::size_t video, const std::function<void()>& read) const {
  try {
    read_with_second_try(*this, video, read);
  } catch (const VideoError& error) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    state_->unreadable.emplace(video, error.what());
    fail("{}: {}", source(video).path.string(), error.what());
  }
}

}  // namespace reelmark::engine
