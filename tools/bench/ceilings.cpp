// The rates of decoding alone and of a network alone, through the code that extraction runs.
#include <ATen/Parallel.h>

#include "engine/device_worker.hpp"
#include "engine/lanes.hpp"
#include "measuring.hpp"
#include "models/model.hpp"

namespace reelmark {
namespace {

Json measure(const Setting& settings) {
  const c10::Device device(settings.at("device").text());
  const auto threads = static_cast<int>(settings.at("threads").integer(1));
  const double seconds = settings.at("seconds").number(0, 3600);
  configure_torch({});
  const auto model = std::make_shared<Model>(open_checkpoint(settings.at("weights").text()), Setting{}, 0);
  View view = model->default_view();
  view.apply(settings.at("view"));
  std::vector<VideoSource> videos;
  for (const Setting& path : settings.at("videos").items()) videos.push_back({.path = path.text()});

  const double passes = rate_of(threads, seconds, [&] {
    return [&] {
      for (const VideoSource& video : videos) decode_views(video, {&view, 1});
    };
  });
  double distinct = 0;
  for (const VideoSource& video : videos) {
    const DecodedVideo decoded = decode_views(video, {&view, 1});
    for (int i = 0; i < view.inputs(); ++i) distinct += decoded.views[0].original_of(i) == i ? 1 : 0;
  }

  const auto network =
      std::make_shared<Network>(Network{.model = model, .precision = settings.at("precision").text()});
  const std::vector<Extractor> extractors = {{.network = network, .view = view}};
  const std::vector<Lane> lanes =
      Lanes(extractors, std::vector{VideoJob{.extractors = {0}}}, !device.is_cpu()).all();
  const LoadedNetworks loaded(device, extractors, lanes);
  const auto video =
      std::make_shared<LaneVideo>(LaneVideo{.clips = decode_views(videos[0], {&view, 1}).views[0]});
  const Batch batch{.inputs = std::vector(lanes[0].batch_size, Batch::Input{.video = video})};
  const double batches = rate_of(device.is_cpu() ? threads : DeviceWorker::on_each_gpu, seconds, [&] {
    return [&, worker = std::make_unique<DeviceWorker>(loaded, extractors)] { worker->run(lanes[0], batch); };
  });
  return {{"videos_per_second", passes * static_cast<double>(videos.size())},
          {"inputs_per_second", batches * static_cast<double>(batch.inputs.size())},
          {"distinct_inputs_per_video", distinct / static_cast<double>(videos.size())}};
}

}  // namespace
}  // namespace reelmark

int main(int count, char** arguments) {
  return reelmark::print_measured(count, arguments, reelmark::measure);
}
