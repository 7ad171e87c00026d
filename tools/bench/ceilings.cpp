// The rates of decoding alone and of a network alone, through the code that extraction runs.
#include <ATen/Parallel.h>

#include "engine/runner.hpp"
#include "measuring.hpp"
#include "models/model.hpp"

namespace reelmark::bench {

using namespace tasks;
namespace {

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

  const std::shared_ptr<const Module> module =
      pooled_module({.model = model, .precision = settings.at("precision").text()});
  Inputs one(decode_views(videos[0], {&view, 1}).views[0], view);
  one.originals = {0};
  Runner runner({module},
                {.gpus = device.is_cpu() ? std::vector<int>() : std::vector{0}, .threads = threads});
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

  return {{"videos_per_second", passes * static_cast<double>(videos.size())},
          {"inputs_per_second", inputs_per_second},
          {"distinct_inputs_per_video", distinct / static_cast<double>(videos.size())}};
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) {
  return reelmark::bench::print_measured(count, arguments, reelmark::bench::measure);
}
