#include "engine/ask/dispatch.hpp"

#include <condition_variable>
#include <deque>

#include "core/faults.hpp"
#include "core/progress.hpp"
#include "dist/work_queue.hpp"

namespace reelmark::engine {
namespace {

using Requests = std::span<const Request* const>;
using Batch = std::vector<std::size_t>;

constexpr std::size_t max_held_bytes = std::size_t{1} << 30;
constexpr std::size_t max_example_bytes = 256 << 20;
// After a signal or an error, requests in flight get this long to finish.
constexpr double grace_seconds = 20;

// Groups the requests by video, so that each video is decoded once.
std::vector<Batch> batches_of(Requests requests) {
  std::vector<Batch> batches;
  std::unordered_map<Digest, std::size_t> indices;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const std::optional<VideoInput>& video_input = requests[i]->messages.back().video_input;
    const std::size_t index = video_input
                                  ? indices.try_emplace(video_input->identity, batches.size()).first->second
                                  : batches.size();
    if (index == batches.size()) batches.emplace_back();
    batches[index].push_back(i);
  }
  return batches;
}

// Decoding threads prepare one video's requests at a time, and each endpoint's threads send one request each.
class Dispatcher {
 public:
  Dispatcher(Requests requests, const ReplyHooks& hooks, const Cluster& cluster)
      : requests_(requests),
        hooks_(hooks),
        batches_(batches_of(requests)),
        progress_("asking", "requests", requests.size()),
        queue_(cluster.world, batches_.size(), 1,
               [this](const WorkQueue::Tally& total) { progress_.update(total.done); }),
        decoders_(cluster.placement.threads) {
    // Ranks beyond the smallest `concurrency` stay idle, so that each endpoint's limit holds across ranks.
    std::size_t ranks = cluster.world.size();
    for (const Request* request : requests) ranks = std::min(ranks, request->endpoint->concurrency);
    const std::size_t rank = cluster.world.rank();
    for (const Request* request : requests) {
      const Endpoint* endpoint = request->endpoint;
      if (rank >= ranks || endpoints_.contains(endpoint)) continue;
      EndpointQueue& target = endpoints_[endpoint];
      target.connection.emplace(*endpoint, hooks_, std::bind_front(&Dispatcher::should_stop, this));
      senders_ += target.senders = (endpoint->concurrency + ranks - 1 - rank) / ranks;
    }
  }

  DispatchResult run() && {
    ThreadGroup threads([&] {
      const std::scoped_lock lock(mutex_);
      has_failed_ = true;
      changed_.notify_all();
    });
    for (auto& [endpoint, target] : endpoints_) {
      for (std::size_t i = 0; i < target.senders; ++i) threads.start([this, &target] { send(target); });
    }
    for (std::size_t i = endpoints_.empty() ? 0 : decoders_; i > 0; --i) threads.start([this] { decode(); });
    threads.join();
    stop_if_requested();
    queue_.leave();
    return std::move(done_);
  }

 private:
  // The bytes of a batch, and how many of its requests still need them.
  struct BatchMemory {
    std::size_t bytes = 0;
    std::size_t requests = 0;
  };

  struct PendingRequest {
    std::size_t request = 0;
    std::vector<Media> media;
    std::shared_ptr<BatchMemory> memory;
  };

  struct EndpointQueue {
    std::optional<Connection> connection;
    std::size_t senders = 0;
    std::deque<PendingRequest> waiting;
  };

  bool should_stop(bool is_in_flight) {
    if (!has_failed_ && !stop_requested()) return false;
    std::call_once(stop_seen_, [&] { since_stop_ = {}; });
    return !is_in_flight || since_stop_.seconds() > grace_seconds;
  }

  // A signal handler cannot notify a condition variable, so poll every 200 ms.
  template <class Condition>
  bool wait(std::unique_lock<std::mutex>& lock, const Condition& condition) {
    while (!should_stop(false) && !changed_.wait_for(lock, std::chrono::milliseconds(200), condition)) {
    }
    return !should_stop(false);
  }

  void decode() {
    std::unique_lock lock(mutex_);
    while (wait(lock, [&] { return waiting_ < senders_ && held_bytes_ < max_held_bytes; })) {
      lock.unlock();
      const std::optional<std::size_t> batch = queue_.next_item();
      if (batch) prepare_batch(batches_[*batch]);
      lock.lock();
      if (!batch) break;
    }
    --decoders_;
    changed_.notify_all();
  }

  void prepare_batch(Batch batch) {
    std::erase_if(batch, [&](std::size_t request) {
      const std::string outage =
          endpoints_.at(requests_[request]->endpoint).connection->outage(*requests_[request]);
      if (!outage.empty()) finish(request, {.failure = outage});
      return !outage.empty();
    });
    std::vector<const VideoInput*> video_inputs;
    for (const std::size_t request : batch) {
      if (const auto& input = requests_[request]->messages.back().video_input)
        video_inputs.push_back(&*input);
    }
    PreparedVideo video;
    try {
      if (!video_inputs.empty()) video = prepare_video(video_inputs);
    } catch (const VideoError& error) {
      for (const std::size_t request : batch)
        finish(request, {.failure = error.what(), .is_video_error = true});
      return;
    }
    const auto memory = std::make_shared<BatchMemory>(BatchMemory{.bytes = video.bytes});
    std::vector<PendingRequest> prepared;
    for (const std::size_t request : batch) {
      if (auto media = media_for(request, video))
        prepared.push_back({.request = request, .media = std::move(*media), .memory = memory});
    }
    const std::scoped_lock lock(mutex_);
    done_.videos_decoded += video_inputs.empty() ? 0 : 1;
    held_bytes_ += prepared.empty() ? 0 : memory->bytes;
    waiting_ += memory->requests = prepared.size();
    for (PendingRequest& pending : prepared)
      endpoints_.at(requests_[pending.request]->endpoint).waiting.push_back(std::move(pending));
    changed_.notify_all();
  }

  // If the audio or a few-shot example's video is bad, this fails the request and returns nothing.
  std::optional<std::vector<Media>> media_for(std::size_t request, const PreparedVideo& video) {
    std::vector<Media> media;
    for (const Message& message : requests_[request]->messages) {
      if (!message.video_input) {
        media.emplace_back();
        continue;
      }
      try {
        const auto own = video.media.find(message.video_input->digest());
        media.push_back(own != video.media.end() ? own->second : example(*message.video_input));
        if (!media.back().fault.empty()) throw VideoError(media.back().fault);
      } catch (const VideoError& error) {
        const bool is_own = &message == &requests_[request]->messages.back();
        const std::string whose =
            is_own ? "" : fmt::format("the example {} ", message.video_input->source.path.string());
        finish(request, {.failure = whose + error.what(), .is_video_error = is_own});
        return {};
      }
    }
    return media;
  }

  // Many requests share their few-shot examples, so those are cached.
  Media example(const VideoInput& video_input) {
    const Digest digest = video_input.digest();
    if (const std::scoped_lock lock(mutex_); examples_.media.contains(digest)) return examples_.media[digest];
    const PreparedVideo video = prepare_video(std::array{&video_input});
    const std::scoped_lock lock(mutex_);
    ++done_.videos_decoded;
    if (examples_.bytes > max_example_bytes) examples_ = {};
    examples_.bytes += video.bytes;
    return examples_.media[digest] = video.media.at(digest);
  }

  void send(EndpointQueue& target) {
    std::unique_lock lock(mutex_);
    while (wait(lock, [&] { return !target.waiting.empty() || decoders_ == 0; }) && !target.waiting.empty()) {
      PendingRequest pending = std::move(target.waiting.front());
      target.waiting.pop_front();
      --waiting_;
      changed_.notify_all();
      lock.unlock();
      if (auto reply = target.connection->ask(*requests_[pending.request], std::move(pending.media)))
        finish(pending.request, std::move(*reply));
      lock.lock();
      if (--pending.memory->requests > 0) continue;
      held_bytes_ -= pending.memory->bytes;
      changed_.notify_all();
    }
  }

  void finish(std::size_t request, Reply reply) {
    const std::scoped_lock lock(mutex_);
    done_.replies.emplace_back(request, std::move(reply));
    queue_.report({.done = done_.replies.size()});
  }

  Requests requests_;
  const ReplyHooks& hooks_;
  std::vector<Batch> batches_;
  Progress progress_;
  WorkQueue queue_;
  std::size_t senders_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::once_flag stop_seen_;
  Stopwatch since_stop_;

  std::mutex mutex_;  // Guards all the members that follow.
  std::condition_variable changed_;
  std::map<const Endpoint*, EndpointQueue> endpoints_;
  std::size_t decoders_;
  std::size_t waiting_ = 0;
  std::size_t held_bytes_ = 0;
  PreparedVideo examples_;
  DispatchResult done_;
};

}  // namespace

DispatchResult dispatch(Requests requests, const ReplyHooks& hooks, const Cluster& cluster) {
  return Dispatcher(requests, hooks, cluster).run();
}

}  // namespace reelmark::engine
