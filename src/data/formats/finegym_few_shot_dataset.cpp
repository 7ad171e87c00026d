#include "core/random.hpp"
#include "data/class_split.hpp"
#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct FineGymFewShotOptions {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `gym99_train_element_v1.0.txt` and `gym99_val_element.txt`, "
                     "whose clips are pooled."};
  std::uint64_t seed = options.custom(
      {.key = "seed",
       .help = "The seed that divides the 99 classes into 64 for train, 12 for val and 23 for test.",
       .values = "A whole number from 0"},
      std::uint64_t{0}, std::mem_fn(&Setting::seed));
};

constexpr std::size_t gym_classes = 99;
constexpr std::size_t gym_clips = 29'005;

// Depends on the seed alone, so that a split's name says which classes it tests.
std::array<Split, gym_classes> assign_class_splits(std::uint64_t seed) {
  constexpr std::size_t train = 64;
  constexpr std::size_t val = 12;
  std::array<Split, gym_classes> splits{};
  splits.fill(Split::test);
  std::fill_n(splits.begin(), train + val, Split::val);
  std::fill_n(splits.begin(), train, Split::train);
  RandomStream(seed, "finegym classes").shuffle(std::span<Split>(splits));
  return splits;
}

}  // namespace

Dataset read_finegym_few_shot_dataset(const Setting& settings) {
  const FineGymFewShotOptions given{Options(settings)};
  const DatasetPaths& paths = given.paths;
  const fs::path lists = paths.annotations().path();
  const fs::path videos = paths.videos_folder(lists);
  const std::array splits = assign_class_splits(given.seed);

  // FineGym's own train and val share their classes, so the clips of both are pooled and split by class.
  ListEntries entries;
  for (const char* name : {"gym99_train_element_v1.0.txt", "gym99_val_element.txt"}) {
    for (const Line& line : placed_lines(lists / name)) {
      const auto [path, label] = labelled_clip_in(line, gym_classes);
      entries.push_back(
          {.place = line.place, .path = path, .label = std::to_string(label), .split = splits.at(label)});
    }
  }

  Dataset dataset = class_split_dataset(entries, lists, videos);
  std::string note = "Reelmark's own split of Gym99's classes; not comparable with published FineGym results";
  if (entries.size() != gym_clips) {
    note += fmt::format("; the lists hold {} where FineGym's hold {}", counted(entries.size(), "clip"),
                        gym_clips);
  }
  dataset.split_origin = {.name = fmt::format("finegym_reelmark_seed{}", given.seed), .note = note};
  return dataset;
}

DatasetFormat finegym_few_shot_format() {
  return format_of<FineGymFewShotOptions>(
      "finegym_few_shot", read_finegym_few_shot_dataset,
      "Gym99 in Reelmark's own few-shot split, which is not comparable with published results.");
}

}  // namespace reelmark::data
