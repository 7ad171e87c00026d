// The rates of decoding alone and of a network alone, through the code that extraction runs.
#include <ATen/Parallel.h>

#include "dist/rank_gpus.hpp"
#include "engine/runner.hpp"
#include "measuring.hpp"
#include "models/model.hpp"
#include "video/decoder_pool.hpp"

namespace reelmark::bench {

using namespace tasks;
namespace {

// Videos a second, after as long again for the hardware's sessions to start and to check themselves.
double decoding_rate(std::vector<VideoSource> videos, const View& view, int cores, HardwareDecoders sessions,
                     double seconds) {
  const double warm_up = sessions.empty() ? seconds / 4 : seconds;
  DecoderPool pool(cores, std::move(sessions));
  for (VideoSource& video : videos) video.decoders = &pool;
  std::atomic<std::size_t> started = 0;
  std::atomic<double> done = 0;
  const Stopwatch clock;
  parallel_for(pool.max_threads(), pool.max_threads(), [&](std::size_t) {
    while (clock.seconds() < warm_up + seconds) {
      const DecoderPool::Turn turn(pool);
      const double begin = clock.seconds();
      decode_views(videos[started++ % videos.size()], {&view, 1});
      const double end = clock.seconds();
      // The share of the video that fell within the timed span.
      done += std::max(0.0, std::min(end, warm_up + seconds) - std::max(begin, warm_up)) / (end - begin);
    }
  });
  return done / seconds;
}

Json measure(const Setting& settings) {
  const c10::Device device(settings.at("device").text());
  const auto threads = static_cast<int>(settings.at("threads").integer(1));
  const double seconds = settings.at("seconds").number(0, 3600);
  configure_torch({});
  const auto model =
      std::make_shared<Model>(nn::open_checkpoint(settings.at("weights").text()), Setting{}, 0);
  View view = model->default_view();
  view.apply(settings.at("view"));
  std::vector<VideoSource> videos;
  for (const Setting& path : settings.at("videos").items()) videos.push_back({.path = path.text()});

  const Placement placement{.gpus = device.is_cpu() ? std::vector<int>() : std::vector{0},
                            .threads = threads};
  use_gpus(placement.gpus);
  const double on_cpu = decoding_rate(videos, view, threads, {}, seconds);
  const double on_both =
      device.is_cpu() ? on_cpu : decoding_rate(videos, view, threads, video_decoders_of(placement), seconds);
  double distinct = 0;
  for (const VideoSource& video : videos) {
    const DecodedVideo decoded = decode_views(video, {&view, 1});
    for (int i = 0; i < view.inputs(); ++i) distinct += decoded.views[0].original_of(i) == i ? 1 : 0;
  }

  const std::shared_ptr<const Module> module =
      pooled_module({.model = model, .precision = settings.at("precision").text()});
  Inputs one(decode_views(videos[0], {&view, 1}).views[0], view);
  one.originals = {0};
  Runner runner({module}, placement);
  std::atomic<std::size_t> done = 0;
  // The first second is left out, since the fast paths check and tune themselves then.
  const auto feed_for = [&](double duration) {
    const std::size_t before = done;
    const Stopwatch clock;
    while (clock.seconds() < duration || done == before) {
      runner.submit({module.get()}, one, [&](const std::vector<Outputs>&) { ++done; });
      runner.wait_for_room();
    }
    return static_cast<double>(done - before) / clock.seconds();
  };
  feed_for(std::min(1.0, seconds));
  const double inputs_per_second = feed_for(seconds);
  runner.finish();

  return {{"videos_per_second", on_both},
          {"videos_per_second_on_cpu", on_cpu},
          {"inputs_per_second", inputs_per_second},
          {"distinct_inputs_per_video", distinct / static_cast<double>(videos.size())}};
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) {
  return reelmark::bench::print_measured(count, arguments, reelmark::bench::measure);
}
