#include "engine/pipeline.hpp"

#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include "core/activity.hpp"
#include "core/faults.hpp"
#include "core/progress.hpp"
#include "core/saved_work.hpp"
#include "dist/messages.hpp"
#include "dist/rank_gpus.hpp"
#include "dist/work_queue.hpp"
#include "engine/bad_videos.hpp"
#include "engine/pass_writer.hpp"
#include "engine/runner.hpp"
#include "nn/ops/matrices.hpp"
#include "reelmark/core/error.hpp"
#include "video/decoder_pool.hpp"

namespace reelmark::engine {
namespace {

using namespace std::chrono_literals;

enum PipelineStage : std::uint8_t { decoding_stage, model_stage, writing_stage };
constexpr std::array pipeline_stages = {"decoding", "model", "writing"};

// Published lists overshoot a little. A large overshoot means a short download, or frames given for seconds.
void warn_if_cut_short(const VideoSource& source, double seconds) {
  const double asked = source.segment.end - source.segment.start;
  if (std::isinf(asked) || asked < 2 * seconds + 1) return;
  warn_from_any_rank(fmt::format("{}: has only {:.1f} s of the segment from {} to {} s", source.path.string(),
                                 seconds, source.segment.start, source.segment.end));
}

// Whether the pipeline itself decodes the videos into a view's clips.
bool reads_views(const StageNode& node) { return node.inference && !node.inference->read_clips; }

HalfMatrix finite_halves(const at::Tensor& rows, const Module& module, const fs::path& video) {
  const at::Tensor dense = rows.to(at::kHalf).contiguous();
  if (const auto sum = dense.sum(at::kFloat).item<float>(); !std::isfinite(sum)) {
    Module rounded = module;
    rounded.name += ", with its output rounded to fp16, which ends at 65,504,";
    rounded.require_finite(std::array{sum}, video);
  }
  return {.rows = static_cast<std::size_t>(dense.size(0)),
          .columns = static_cast<std::size_t>(dense.size(1)),
          .bytes = std::string(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes())};
}

// The outputs of one video's clips, which arrive in parts and in any order.
struct ClipOutputs {
  std::vector<NodeItem> items;  // All that take these clips.
  std::vector<const Module*> modules;
  std::size_t damaged_frames = 0;

  std::mutex mutex;
  std::vector<std::vector<Outputs>> parts;  // Each has an entry for each module.
  std::size_t awaited = 1;                  // The parts, and the end of the reading.
};

class Pipeline {
 public:
  Pipeline(std::span<StageNode* const> nodes, std::span<const Job> jobs, const Modules& modules,
           const Cluster& cluster, TimeReport* times)
      : nodes_(nodes),
        jobs_(jobs),
        world_(cluster.world),
        times_(times),
        decoders_(cluster.placement.threads,
                  reads_views(*nodes[0]) ? video_decoders_of(cluster.placement) : HardwareDecoders()),
        threads_left_(decoders_.max_threads()),
        runner_(modules, cluster.placement) {
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      for (const auto& module : nodes[node]->modules) {
        if (runner_.unloaded().contains(module.get())) fail_node(node, runner_.unloaded().at(module.get()));
      }
    }
  }

  PipelineFailures run() {
    constexpr std::size_t largest_lease = 8;
    const StageNode& first = *nodes_[0];
    PassWriter writer(destinations(), first.graph->save_seconds(), world_);
    Progress progress(first.is_shared ? first.stage.phase : first.stage.name, "videos", jobs_.size());
    std::size_t saved = 0;
    WorkQueue queue(world_, jobs_.size(), largest_lease, [&](const WorkQueue::Tally& total) {
      progress.update(total.done, remark(total));
      add_saved(first.stage.name, total.saved - std::exchange(saved, total.saved));
    });
    if (times_ != nullptr && first.inference) times_->end_phase("loading");

    ThreadGroup threads([this] {
      has_failed_ = true;
      runner_.cancel();
      end();
    });
    for (std::size_t i = 0; i < decoders_.max_threads(); ++i) threads.start([&] { take_jobs(queue); });
    threads.run([&] {
      while (write_finished(writer, queue)) {
        threads.run([&] {
          stop_if_requested();
          runner_.throw_if_failed();
        });
      }
    });
    // Finished videos are kept after a failure too, even if a thread never returns.
    const auto save = [&] {
      write_finished(writer, queue);
      if (!has_failed_) return;
      writer.flush();
      report(writer, queue);
    };
    threads.run(save);
    threads.wait();
    threads.run(save);
    threads.join();
    if (!writer.shares_writing()) writer.flush();  // So that its last tally has all that it saves.
    report(writer, queue);
    queue.leave();
    writer.finish([&] {
      if (writer.flush_if_requested()) report(writer, queue);
    });
    report(writer, queue);
    while (queue.others_working()) std::this_thread::sleep_for(10ms);
    progress.finish();
    if (const std::size_t videos = decoders_.videos_on_hardware())
      spdlog::info("rank 0 decoded {} on a GPU", counted(videos, "video"));

    if (times_ != nullptr && first.inference) {
      times_->end_phase(first.stage.phase);
      for (std::size_t i = 0; i < pipeline_stages.size(); ++i)
        times_->add_stage(pipeline_stages[i], queue.total().stage_seconds[i] / world_.size());
    }
    return failures_;
  }

 private:
  std::set<Destination> destinations() const {
    std::set<Destination> all;
    for (const std::size_t node : busy_nodes(jobs_))
      all.emplace(nodes_[node]->folder, nodes_[node]->stage.arrays);
    return all;
  }

  std::string remark(const WorkQueue::Tally& tally) const {
    if (!nodes_[0]->inference) return "on " + counted(world_.size(), "rank");
    const auto& seconds = tally.stage_seconds;
    return fmt::format("slowest stage: {}",
                       pipeline_stages.at(std::ranges::max_element(seconds) - seconds.begin()));
  }

  void end() {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  void fail_node(std::size_t node, const std::string& cause) {
    const std::scoped_lock lock(mutex_);
    failures_.nodes.try_emplace(node, cause);
  }

  bool is_in_vain(const Job& job) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::all_of(job,
                               [&](const NodeItem& item) { return failures_.nodes.contains(item.node); });
  }

  // A GPU can make tokens faster than a disk takes them.
  void wait_for_writer() {
    constexpr std::size_t max_unwritten_bytes = std::size_t{256} << 20;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || finished_bytes_ < max_unwritten_bytes; });
  }

  void take_jobs(WorkQueue& queue) {
    at::init_num_threads();
    const TensorPool pool;
    const c10::NoGradGuard no_gradients;
    while (true) {
      // Waiting first keeps a rank from taking work that another could start sooner.
      const DecoderPool::Turn turn(decoders_);
      runner_.wait_for_room();
      wait_for_writer();
      const std::optional<std::size_t> job = queue.next_item();
      if (!job) break;
      const Stopwatch clock;
      std::optional<std::string> cause;
      try {
        if (!is_in_vain(jobs_[*job])) run_job(jobs_[*job]);
      } catch (const ModuleFailure& error) {
        fail_node(jobs_[*job][0].node, error.what());
      } catch (const VideoError& error) {
        cause = error.what();
      }
      const std::scoped_lock lock(mutex_);
      if (cause) failures_.jobs[*job] = *cause;
      ++tally_.done;
      tally_.stage_seconds[decoding_stage] +=
          clock.seconds() / static_cast<double>(decoders_.useful_threads());
    }
    if (--threads_left_ > 0) return;
    runner_.finish();
    end();
  }

  void run_job(const Job& job) {
    const Activity activity;
    const StageNode& node = *nodes_[job[0].node];
    const std::size_t video = node.video_of(job[0].item);
    const auto work = [&] {
      if (!node.inference) return store(job[0], node.compute(job[0].item, runner_));
      if (!node.inference->read_clips) return infer_views(job, node.graph->source(video));
      const auto clips = std::make_shared<ClipOutputs>();
      for (const NodeItem& item : job) add_item(*clips, item);
      clips->damaged_frames = node.inference->read_clips(job[0].item, [&](Inputs inputs) {
        runner_.wait_for_room();
        submit(clips, std::move(inputs));
      });
      arrive(*clips);
    };
    times_ != nullptr ? work() : read_with_second_try(*node.graph, video, work);
  }

  void infer_views(const Job& job, VideoSource source) {
    source.decoders = &decoders_;
    std::vector<View> views;
    std::vector<std::shared_ptr<ClipOutputs>> clips;
    for (const NodeItem& item : job) {
      const View& view = nodes_[item.node]->inference->view;
      const std::size_t place = std::ranges::find(views, view) - views.begin();
      if (place == views.size()) {
        views.push_back(view);
        clips.push_back(std::make_shared<ClipOutputs>());
      }
      add_item(*clips[place], item);
    }
    DecodedVideo decoded = decode_views(source, views);
    warn_if_cut_short(source, decoded.seconds);
    for (std::size_t i = 0; i < views.size(); ++i) {
      clips[i]->damaged_frames = decoded.damaged_frames[i];
      submit(clips[i], Inputs(std::move(decoded.views[i]), views[i]));
      arrive(*clips[i]);
    }
  }

  void add_item(ClipOutputs& clips, const NodeItem& item) const {
    const Module* module = nodes_[item.node]->inference->module.get();
    if (runner_.unloaded().contains(module)) return;
    clips.items.push_back(item);
    if (std::ranges::count(clips.modules, module) == 0) clips.modules.push_back(module);
  }

  void submit(const std::shared_ptr<ClipOutputs>& clips, Inputs inputs) {
    if (clips->modules.empty()) return;
    std::unique_lock lock(clips->mutex);
    const std::size_t part = clips->parts.size();
    clips->parts.emplace_back();
    ++clips->awaited;
    lock.unlock();
    runner_.submit(clips->modules, std::move(inputs), [this, clips, part](std::vector<Outputs> outputs) {
      {
        const std::scoped_lock own(clips->mutex);
        clips->parts[part] = std::move(outputs);
      }
      arrive(*clips);
    });
  }

  void arrive(ClipOutputs& clips) {
    if (const std::scoped_lock lock(clips.mutex); --clips.awaited > 0) return;
    for (const NodeItem& item : clips.items) {
      const StageNode& node = *nodes_[item.node];
      const Module& module = *node.inference->module;
      const std::size_t place = std::ranges::find(clips.modules, &module) - clips.modules.begin();
      Outputs all;
      for (const std::vector<Outputs>& part : clips.parts)
        all.rows.insert(all.rows.end(), part[place].rows.begin(), part[place].rows.end());

      VideoArrays result{.damaged_frames = clips.damaged_frames};
      const std::vector<at::Tensor> arrays = node.inference->reduce(item.item, all);
      const fs::path video = node.graph->source(node.video_of(item.item)).path;
      try {
        for (std::size_t i = 0; i < arrays.size(); ++i) {
          const std::string& name = node.stage.arrays.at(i);
          if (std::ranges::count(node.stage.half_arrays, name) > 0) {
            result.half_arrays[name] = finite_halves(arrays[i], module, video);
          } else {
            result.arrays[name] = nn::as_matrix(arrays[i]);
            if (i == 0) module.require_finite(result.arrays[name].values, video);
          }
        }
        store(item, std::move(result));
      } catch (const ModuleFailure& error) {
        fail_node(item.node, error.what());
      }
    }
  }

  void store(const NodeItem& item, VideoArrays arrays) {
    const StageNode& node = *nodes_[item.node];
    const std::string& last = node.stage.arrays.back();
    if (!arrays.arrays.contains(last) && !arrays.half_arrays.contains(last))
      fail("the stage '{}' gave no array '{}'", node.stage.name, last);
    arrays.video = node.key(item.item);
    const std::scoped_lock lock(mutex_);
    finished_bytes_ += stored_size(arrays);
    finished_.emplace_back(&node, std::move(arrays));
  }

  // Returns false once nothing more will come.
  bool write_finished(PassWriter& writer, WorkQueue& queue) {
    std::unique_lock lock(mutex_);
    const bool has_ended = changed_.wait_for(lock, 50ms, [&] { return has_ended_; });
    auto finished = std::exchange(finished_, {});
    finished_bytes_ = 0;
    changed_.notify_all();
    lock.unlock();

    const Stopwatch clock;
    for (auto& [node, arrays] : finished) writer.add({node->folder, node->stage.arrays}, std::move(arrays));
    writer.poll();
    const bool is_urgent = writer.flush_if_requested();

    lock.lock();
    tally_.stage_seconds[writing_stage] += clock.seconds();
    tally_.stage_seconds[model_stage] = runner_.busy_seconds();
    lock.unlock();
    report(writer, queue);
    if (is_urgent) queue.send_tally();  // The root may have only a moment to say what is saved.
    return !has_ended;
  }

  void report(const PassWriter& writer, WorkQueue& queue) {
    const std::scoped_lock lock(mutex_);
    tally_.saved = writer.results_written();
    queue.report(tally_);
  }

  std::span<StageNode* const> nodes_;
  std::span<const Job> jobs_;
  Group world_;
  TimeReport* times_;
  DecoderPool decoders_;
  std::atomic<std::size_t> threads_left_;
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;  // Guards the results, the failures, the tally and `has_ended_`.
  std::condition_variable changed_;
  std::vector<std::pair<const StageNode*, VideoArrays>> finished_;
  std::size_t finished_bytes_ = 0;
  PipelineFailures failures_;
  WorkQueue::Tally tally_;  // A stage's seconds are an average over its threads.
  bool has_ended_ = false;
  Runner runner_;  // Last, because its workers use the rest.
};

}  // namespace

std::set<std::size_t> busy_nodes(std::span<const Job> jobs) {
  std::set<std::size_t> busy;
  for (const Job& job : jobs) std::ranges::transform(job, std::inserter(busy, busy.end()), &NodeItem::node);
  return busy;
}

PipelineFailures run_pipeline(std::span<StageNode* const> nodes, std::span<const Job> jobs,
                              const Modules& modules, const Cluster& cluster, TimeReport* times) {
  // Timing cuDNN's algorithms pays only for few shapes, as a view's clips have.
  std::optional<nn::CudnnBenchmarkScope> fastest_convolutions;
  if (reads_views(*nodes[0])) fastest_convolutions.emplace();
  const PipelineFailures own = Pipeline(nodes, jobs, modules, cluster, times).run();
  // The pass's threads have ended, and scoring could not use the free memory in their heaps.
  ::malloc_trim(0);

  PipelineFailures all;
  for (PipelineFailures& theirs : all_gather(cluster.world, own)) {
    all.jobs.merge(theirs.jobs);
    all.nodes.merge(theirs.nodes);
  }
  return all;
}

}  // namespace reelmark::engine
