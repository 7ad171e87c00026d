#include "core/faults.hpp"
#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "store/window_file.hpp"
#include "tasks/localisation/streams.hpp"
#include "video/decoder.hpp"
#include "video/log_mel.hpp"
#include "video/sound.hpp"
#include "video/windows.hpp"

namespace reelmark::tasks {
namespace {

// Raise these whenever a change alters the rows beyond rounding.
constexpr int windows_version = 1;
constexpr int log_mel_version = 1;

FeatureStream stream_of(const Arrays& rows, double step) {
  return {.step = step,
          .recipe = rows.recipe(),
          .key = std::bind_front(&Arrays::key, rows),
          .read = [rows](std::size_t video) { return rows.read(video); }};
}

void export_stream(Graph& graph, const Arrays& rows, const std::string& array, double step) {
  graph.set_export([=, &graph](const std::filesystem::path& file) {
    const FeatureExport what = export_of(graph, rows.recipe(), rows.folder());
    if (!what.identities.empty()) export_windows(file, what, array, step);
    return !what.identities.empty();
  });
}

}  // namespace

FeatureStream window_stream(Graph& graph, double step, std::function<double(std::size_t)> seconds) {
  const Network& network = graph.network();
  const View& view = graph.view();
  Stage stage{.name = "windows", .recipe = {{"windows", windows_version}, {"window_step", step}}};
  stage.recipe.update(graph.recipe());
  stage.recipe["view"].erase("clips");
  stage.cost = [step, seconds = std::move(seconds), crops = view.crops,
                each = network.model->cost(view)](std::size_t video) {
    const double windows = std::ceil(seconds(video) / step);
    return Cost{.flops = windows * crops * each.flops,
                .bytes = windows * static_cast<double>(4 * each.width)};
  };

  const auto read_clips = [&graph, &view, step](std::size_t video, const std::function<void(Inputs)>& emit) {
    return slide_windows(graph.source(video), view, step, [&](std::span<const std::uint8_t> pixels) {
      const at::Tensor crops =
          at::empty({view.crops, view.frames, view.crop.height, view.crop.width, rgb_bytes}, at::kByte);
      std::ranges::copy(pixels, crops.data_ptr<std::uint8_t>());
      emit(Inputs(crops, view));
    });
  };
  const Json clips_key = {stage.recipe["view"], step};
  const Arrays rows = graph.infer(
      std::move(stage), {.module = pooled_module(network),
                         .read_clips = read_clips,
                         .clips_key = clips_key,
                         .reduce = [&view](std::size_t, const Outputs& outputs) {
                           return std::vector{outputs.stacked().unflatten(0, {-1, view.crops}).mean(1)};
                         }});
  export_stream(graph, rows, "windows", step);
  return stream_of(rows, step);
}

FeatureStream log_mel_stream(Graph& graph, double step, bool is_exported) {
  const auto hops = static_cast<std::size_t>(std::lround(step / LogMel::hop_seconds));
  const Json recipe = {
      {"log_mel", log_mel_version}, {"hops", hops}, {"decoder", "FFmpeg " + decoder_version()}};
  const Arrays rows = graph.map({.name = "log_mel", .recipe = recipe}, [&graph, hops](std::size_t video) {
    LogMel log_mel(hops);
    const std::size_t damaged = stream_sound(graph.source(video), [&](std::span<const float> samples) {
      stop_if_requested();
      log_mel.add(samples);
    });
    VideoArrays result{.damaged_frames = damaged, .arrays = {{"log_mel", log_mel.finish()}}};
    if (result.arrays["log_mel"].rows == 0) throw VideoError("has no sound from its first frame on");
    return result;
  });
  const double whole_hops = static_cast<double>(hops) * LogMel::hop_seconds;
  if (is_exported) export_stream(graph, rows, "log_mel", whole_hops);
  return stream_of(rows, whole_hops);
}

}  // namespace reelmark::tasks
