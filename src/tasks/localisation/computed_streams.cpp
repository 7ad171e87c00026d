#include <ATen/ATen.h>
#include "engine/view_features.hpp"
#include "store/window_file.hpp"
#include "core/faults.hpp"
#include "video/log_mel.hpp"
#include "video/sound.hpp"
#include "video/windows.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark {

namespace {

// Raise these whenever a change alters the rows beyond rounding.
constexpr int windows_version = 1;
constexpr int log_mel_version = 1;

// Rows that are worked out from the video's file, and cached.
class ComputedStream : public FeatureStream {
 public:
  ComputedStream(std::string name, double step) : name_(std::move(name)), step_(step) {}

  double step() const final { return step_; }
  Digest key(const TaskData& data, std::size_t video) const final { return data.identity(video); }

  TaskStage stage(const TaskData& data, const std::vector<std::size_t>& videos,
                  const Placement& placement) const final {
    TaskStage stage{.cached = cached_stage(name_, recipe(data), data, placement.threads), .videos = videos};
    for (const std::size_t video : videos) stage.keys.push_back(key(data, video));
    stage.load = [this, data, videos, placement]() -> VideoWork {
      return [this, source = data.source, videos, work = load(data, placement)](std::size_t i,
                                                                                std::size_t worker) {
        VideoArrays arrays;
        arrays.damaged_frames = work(source(videos[i]), worker, arrays.arrays[name_]);
        return arrays;
      };
    };
    return stage;
  }

  Reader reader(const TaskData& data) const final {
    return [index = FeatureIndex(folder(data), name_, FeatureIndex::Mode::read),
            identity = data.identity](std::size_t video) { return index.read(identity(video)); };
  }

  bool export_to(const std::filesystem::path& file, const TaskData& data,
                 const std::vector<std::size_t>& videos) const final {
    FeatureExport what{.dataset = {.classes = data.dataset->classes, .benchmark = data.dataset->benchmark},
                       .recipe = recipe(data),
                       .recipe_folder = folder(data)};
    for (const std::size_t video : videos) {
      if (data.failed(video)) {
        what.failed.push_back(data.dataset->videos[video].id);
      } else {
        what.dataset.videos.push_back(data.dataset->videos[video]);
        what.identities.push_back(key(data, video));
      }
    }
    if (!what.identities.empty()) export_windows(file, what, name_, step_);
    return !what.identities.empty();
  }

 protected:
  // Fills `rows`, and returns the number of damaged frames.
  using Work = std::function<std::size_t(const VideoSource& source, std::size_t worker, Matrix& rows)>;
  virtual Work load(const TaskData& data, const Placement& placement) const = 0;

 private:
  std::filesystem::path folder(const TaskData& data) const {
    return cached_stage(name_, recipe(data), data).folder;
  }

  std::string name_;
  double step_;
};

std::size_t slide(const ViewFeatures& network, const View& view, double step, const VideoSource& source,
                  std::size_t worker, Matrix& rows) {
  const std::int64_t most = std::max<std::int64_t>(1, network.batch_size() / view.crops);
  const at::Tensor batch =
      at::empty({most, view.crops, view.frames, view.crop.height, view.crop.width, 3}, at::kByte);
  std::int64_t filled = 0;
  const auto run_batch = [&] {
    stop_if_requested();
    const at::Tensor features = network(batch.slice(0, 0, filled).flatten(0, 1), false, worker)
                                    .unflatten(0, {filled, -1})
                                    .mean(1)
                                    .contiguous();
    if (!features.isfinite().all().item<bool>())
      throw VideoError("gives features that are not finite; check the weights, or use bf16");
    rows.values.insert(rows.values.end(), features.data_ptr<float>(),
                       features.data_ptr<float>() + features.numel());
    rows.rows += std::exchange(filled, 0);
    rows.columns = features.size(1);
  };
  const std::size_t damaged = slide_windows(source, view, step, [&](std::span<const std::uint8_t> pixels) {
    std::ranges::copy(pixels, batch[filled].data_ptr<std::uint8_t>());
    if (++filled == most) run_batch();
  });
  if (filled > 0) run_batch();
  return damaged;
}

class WindowStream final : public ComputedStream {
 public:
  explicit WindowStream(double step) : ComputedStream("windows", step) {}

  Json recipe(const TaskData& data) const override {
    Json json = {{"windows", windows_version}, {"window_step", step()}};
    json.update(data.recipe);
    json["view"].erase("clips");
    return json;
  }

 private:
  Work load(const TaskData& data, const Placement& placement) const override {
    return [network = std::make_shared<ViewFeatures>(*data.network, data.view, placement), view = data.view,
            step = step()](const VideoSource& source, std::size_t worker, Matrix& rows) {
      return slide(*network, view, step, source, worker, rows);
    };
  }
};

class LogMelStream final : public ComputedStream {
 public:
  explicit LogMelStream(std::size_t hops)
      : ComputedStream("log_mel", static_cast<double>(hops) * LogMel::hop_seconds), hops_(hops) {}

  Json recipe(const TaskData& /*data*/) const override {
    return {{"log_mel", log_mel_version}, {"hops", hops_}, {"decoder", "FFmpeg " + decoder_version()}};
  }

 private:
  Work load(const TaskData& /*data*/, const Placement& /*placement*/) const override {
    return [hops = hops_](const VideoSource& source, std::size_t /*worker*/, Matrix& rows) {
      LogMel log_mel(hops);
      const std::size_t damaged = stream_sound(source, [&](std::span<const float> samples) {
        stop_if_requested();
        log_mel.add(samples);
      });
      rows = log_mel.finish();
      if (rows.rows == 0) throw VideoError("has no sound from its first frame on");
      return damaged;
    };
  }

  std::size_t hops_;
};

}  // namespace

std::unique_ptr<FeatureStream> window_stream(double step) { return std::make_unique<WindowStream>(step); }

std::unique_ptr<FeatureStream> log_mel_stream(double step) {
  return std::make_unique<LogMelStream>(std::lround(step / LogMel::hop_seconds));
}

}  // namespace reelmark
