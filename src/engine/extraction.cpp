#include "engine/extraction.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/device_worker.hpp"
#include "engine/lanes.hpp"
#include "dist/devices.hpp"
#include "dist/work_queue.hpp"
#include "nn/gpu_modes.hpp"
#include "engine/sharing.hpp"
#include "store/feature_cache.hpp"
#include "core/error.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "engine/waves.hpp"

namespace reelmark {
namespace {

using namespace std::chrono_literals;

enum Stage : std::uint8_t { decoding, computing, writing };
constexpr std::array stage_names = {"decoding", "model", "writing"};

std::string slowest_stage(const WorkQueue::Tally& tally) {
  const auto& seconds = tally.stage_seconds;
  return fmt::format("slowest stage: {}",
                     stage_names.at(std::ranges::max_element(seconds) - seconds.begin()));
}

// Published lists overshoot a little. A large overshoot means a short download, or frames given for seconds.
void warn_if_cut_short(const VideoSource& source, double seconds) {
  const double asked = source.segment.end - source.segment.start;
  if (std::isinf(asked) || asked < 2 * seconds + 1) return;
  warn_from_any_rank(fmt::format("{}: has only {:.1f} s of the segment from {} to {} s", source.path.string(),
                                 seconds, source.segment.start, source.segment.end));
}

// `values` is one input's [D] or [steps, D], which goes to its place among the video's, and its copies'.
void store_input(const at::Tensor& values, const Batch::Input& input, Matrix& array) {
  const std::vector<int>& originals = input.video->originals;
  const std::span<const float> floats(values.const_data_ptr<float>(), values.numel());
  const auto width = static_cast<std::size_t>(values.size(-1));
  if (array.rows == 0) array = Matrix(originals.size() * floats.size() / width, width);
  for (std::size_t i = 0; i < originals.size(); ++i) {
    if (originals[i] == input.index) std::ranges::copy(floats, &array.values[i * floats.size()]);
  }
}

// One rank's part: decoder threads feed the batch queue, device workers empty it, and the calling
// thread writes shards and shows progress.
class RankPipeline {
 public:
  RankPipeline(std::span<const Extractor> extractors, std::span<const VideoJob> jobs, const Cluster& cluster,
               double shard_seconds)
      : extractors_(extractors),
        jobs_(jobs),
        world_(cluster.world),
        lanes_(extractors, jobs, !cluster.placement.gpus.empty()),
        decoders_(cluster.placement.threads),
        workers_(cluster.placement.gpus.empty() ? cluster.placement.threads
                                                : DeviceWorker::on_each_gpu * cluster.placement.gpus.size()),
        batches_(lanes_.all(), workers_, decoders_),
        workers_left_(workers_) {
    for (const c10::Device device : devices_of(cluster.placement))
      networks_.emplace_back(device, extractors, lanes_.all());
    for (const Extractor& extractor : extractors) writers_.emplace_back(extractor.folder, shard_seconds);
  }

  // Returns this rank's bad `videos` and `faults`, as pairs of a job or an extractor and the cause.
  Json run(TimeReport& times) {
    constexpr std::size_t largest_lease = 8;
    WorkQueue queue(world_, jobs_.size(), largest_lease);
    times.end_phase("loading");
    std::optional<Progress> progress;
    if (world_.is_root()) progress.emplace("extracting", "videos", jobs_.size());
    const auto show = [&] {
      const WorkQueue::Tally total = queue.total();
      if (progress) progress->update(total.done, slowest_stage(total));
    };

    ThreadGroup threads([this] { cancel(); });
    for (std::size_t i = 0; i < decoders_; ++i) threads.start([&] { decode(queue); });
    for (std::size_t i = 0; i < workers_; ++i)
      threads.start([this, i] { compute(networks_[i % networks_.size()]); });
    threads.run([&] {
      while (write_finished(queue)) {
        show();
        threads.run(stop_if_requested);
      }
      // Also after a failure elsewhere, so that finished videos are kept.
      for (ShardWriter& writer : writers_) writer.flush();
    });
    threads.join();

    queue.leave();
    for (; queue.others_working(); show()) std::this_thread::sleep_for(10ms);
    if (progress) progress->finish(queue.total().done, slowest_stage(queue.total()));
    times.end_phase("extracting");
    for (std::size_t stage = 0; stage < stage_names.size(); ++stage)
      times.add_stage(stage_names[stage], queue.total().stage_seconds[stage] / world_.size());
    return {{"videos", failures_}, {"faults", faults_}};
  }

 private:
  void cancel() {
    batches_.cancel();
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    changed_.notify_all();
  }

  void decode(WorkQueue& queue) {
    while (batches_.wait_for_room()) {
      const std::optional<std::size_t> job = queue.next_item();
      if (!job) break;
      const Stopwatch clock;
      try {
        decode_job(*job);
      } catch (const VideoError& error) {
        const std::scoped_lock lock(mutex_);
        failures_.push_back({*job, error.what()});
        ++tally_.done;
      }
      const std::scoped_lock lock(mutex_);
      tally_.stage_seconds[decoding] += clock.seconds() / static_cast<double>(decoders_);
    }
    batches_.decoder_finished();
  }

  void decode_job(std::size_t job) {
    const std::vector<std::size_t>& route = lanes_.of(jobs_[job]);
    std::vector<View> views;
    for (const std::size_t lane : route) views.push_back(lanes_.all()[lane].view);
    DecodedVideo decoded = decode_views(jobs_[job].source, views);
    warn_if_cut_short(jobs_[job].source, decoded.seconds);
    {
      const std::scoped_lock lock(mutex_);
      lanes_left_[job] = route.size();
    }
    for (std::size_t i = 0; i < route.size(); ++i) {
      const VideoArrays empty{.video = jobs_[job].identity, .damaged_frames = decoded.damaged_frames[i]};
      std::vector<int> originals;
      for (int input = 0; input < views[i].inputs(); ++input)
        originals.push_back(decoded.views[i].original_of(input));
      batches_.push(std::make_shared<LaneVideo>(
          LaneVideo{.job = job,
                    .lane = route[i],
                    .clips = std::move(decoded.views[i]),
                    .results = std::vector(lanes_.all()[route[i]].extractors.size(), empty),
                    .originals = std::move(originals)}));
    }
  }

  void compute(const LoadedNetworks& networks) {
    DeviceWorker worker(networks, extractors_);
    while (const std::optional<Batch> batch = batches_.pop()) {
      const Stopwatch clock;
      const std::vector<Features> features = worker.run(lanes_.all()[batch->lane], *batch);
      const std::scoped_lock lock(mutex_);
      for (std::size_t row = 0; row < batch->inputs.size(); ++row) {
        collect(batch->inputs[row], features, static_cast<std::int64_t>(row), networks);
      }
      tally_.stage_seconds[computing] += clock.seconds() / static_cast<double>(workers_);
    }
    const std::scoped_lock lock(mutex_);
    --workers_left_;
    changed_.notify_all();
  }

  void collect(const Batch::Input& input, const std::vector<Features>& features, std::int64_t row,
               const LoadedNetworks& networks) {
    LaneVideo& video = *input.video;
    const Lane& lane = lanes_.all()[video.lane];
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (!features[i].pooled.defined()) {
        faults_.try_emplace(lane.extractors[i], networks.fault(extractors_[lane.extractors[i]]));
        continue;
      }
      auto& arrays = video.results[i].arrays;
      store_input(features[i].pooled[row], input, arrays["features"]);
      if (features[i].frames.defined()) store_input(features[i].frames[row], input, arrays["steps"]);
    }
    if (--video.inputs_left > 0) return;
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (faults_.contains(lane.extractors[i]) ||
          !is_finite(video.results[i], lane.extractors[i], jobs_[video.job]))
        continue;
      finished_.emplace_back(lane.extractors[i], std::move(video.results[i]));
    }
    if (--lanes_left_[video.job] == 0) {
      lanes_left_.erase(video.job);
      ++tally_.done;
    }
  }

  bool is_finite(const VideoArrays& result, std::size_t extractor, const VideoJob& job) {
    if (std::ranges::all_of(result.arrays.at("features").values,
                            [](float value) { return std::isfinite(value); }))
      return true;
    const Network& network = *extractors_[extractor].network;
    const std::string cause =
        fmt::format("the model {} gives NaN or infinity for {}{}", network.name, job.source.path.string(),
                    network.precision == "fp16" ? "; it may overflow fp16, so try precision = \"bf16\"" : "");
    if (!network.fails_alone) throw std::runtime_error(cause);
    faults_[extractor] = cause;
    return false;
  }

  // False once nothing more will come.
  bool write_finished(WorkQueue& queue) {
    std::unique_lock lock(mutex_);
    const bool ended = changed_.wait_for(lock, 50ms, [&] { return cancelled_ || workers_left_ == 0; });
    auto finished = std::exchange(finished_, {});
    lock.unlock();
    const Stopwatch clock;
    for (auto& [extractor, video] : finished) writers_[extractor].add(std::move(video));
    for (ShardWriter& writer : writers_) writer.flush_if_due();
    lock.lock();
    tally_.stage_seconds[writing] += clock.seconds();
    queue.report(tally_);
    return !ended;
  }

  std::span<const Extractor> extractors_;
  std::span<const VideoJob> jobs_;
  Group world_;
  Lanes lanes_;
  std::size_t decoders_;
  std::size_t workers_;
  BatchQueue batches_;
  std::deque<LoadedNetworks> networks_;
  std::vector<ShardWriter> writers_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::vector<std::pair<std::size_t, VideoArrays>> finished_;
  std::map<std::size_t, std::size_t> lanes_left_;
  Json failures_ = Json::array();
  std::map<std::size_t, std::string> faults_;
  WorkQueue::Tally tally_;  // Each stage's seconds are per thread of that stage.
  std::size_t workers_left_;
  bool cancelled_ = false;
};

}  // namespace

std::map<std::size_t, std::string> extract_features(std::span<const Extractor> extractors,
                                                    std::span<const VideoJob> jobs, const Cluster& cluster,
                                                    double shard_seconds, TimeReport& times,
                                                    std::map<std::size_t, std::string>* faults) {
  std::map<std::size_t, std::string> failures;
  if (jobs.empty()) return failures;
  const std::vector<Wave> waves = plan_waves(extractors, jobs, cluster);
  if (waves.size() > 1)
    spdlog::info("the models do not fit in GPU memory together, so they run in {} waves", waves.size());
  const nn::CudnnBenchmarkScope fastest_convolutions;
  for (const Wave& wave : waves) {
    std::vector<VideoJob> part;
    std::vector<std::size_t> places;  // Of those jobs among all.
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      VideoJob job = jobs[i];
      std::erase_if(job.extractors,
                    [&](std::size_t index) { return !wave.contains(extractors[index].network.get()); });
      if (job.extractors.empty() || failures.contains(i)) continue;
      part.push_back(std::move(job));
      places.push_back(i);
    }
    if (part.empty()) continue;
    RankPipeline pipeline(extractors, part, cluster, shard_seconds);
    const OneThreadEach one_each;
    for (const std::string& text : cluster.world.all_gather_bytes(to_text(pipeline.run(times)))) {
      const Json found = Json::parse(text);
      for (const Json& failure : found["videos"]) failures[places.at(failure[0])] = failure[1];
      if (faults != nullptr) faults->merge(found["faults"].get<std::map<std::size_t, std::string>>());
    }
  }
  return failures;
}

}  // namespace reelmark
