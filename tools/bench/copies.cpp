// What a training clip costs one core, from a video and from its reduced copy.
#include "measuring.hpp"
#include "tasks/finetune/finetuning.hpp"

namespace reelmark::bench {
namespace {

Json measure(const Setting& settings) {
  const NamedRecipe named = shipped_recipe(settings.at("recipe").text());
  const View view =
      named.view_from(settings.at("network").text() == "r2plus1d" ? View::severe() : View::videomae());
  const Augmentation& augmentation = named.recipe.augment;
  const VideoSource source{.path = settings.at("video").text()};
  const std::filesystem::path copy = settings.at("copy").text();
  const FrameTimes times = open_video(source)->scan();

  const Stopwatch copying;
  if (!write_reduced_copy(source, copy, least_size(view, augmentation)))
    throw std::runtime_error("the video is too small to be copied");
  const double copying_seconds = copying.seconds();

  // The two take turns, on the same clips.
  constexpr int clips = 8;
  double from_original = 0;
  double from_copy = 0;
  for (int clip = 0; clip < clips; ++clip) {
    const std::vector<std::size_t> frames = training_frames(view, times, RandomStream(0, "frames", clip));
    const Stopwatch first;
    read_clip(source, times.frames, frames, view, augmentation);
    from_original += first.seconds() / clips;
    const Stopwatch second;
    read_copied_clip(copy, frames);
    from_copy += second.seconds() / clips;
  }
  const at::Tensor frame = read_copied_clip(copy, std::vector<std::size_t>{0});
  return {{"copying", copying_seconds},
          {"from_original", from_original},
          {"from_copy", from_copy},
          {"size", {frame.size(2), frame.size(1)}}};
}

}  // namespace
}  // namespace reelmark::bench

int main(int count, char** arguments) {
  return reelmark::bench::print_measured(count, arguments, reelmark::bench::measure);
}
