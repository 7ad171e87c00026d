#include "app/tube_dataset.hpp"
#include "core/pattern.hpp"
#include "data/annotated.hpp"
#include "data/ava_files.hpp"
#include "data/dataset_paths.hpp"
#include "data/keyframes.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

constexpr double frame_width = 320;
constexpr double frame_height = 240;
constexpr int last_test_group = 7;  // Of UCF-101's first fold.

void add_tube(const at::Tensor& rows, int action, VideoKeyframes& video) {
  const auto cells = rows.accessor<double, 2>();
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    Person& person = video.person(cells[i][0], {.left = cells[i][1] / frame_width,
                                                .top = cells[i][2] / frame_height,
                                                .right = cells[i][3] / frame_width,
                                                .bottom = cells[i][4] / frame_height});
    person.is_annotated = true;
    person.actions = {action};
  }
}

Dataset read_ucf101_24_dataset(const Setting& settings) {
  static const Pattern tube_name(R"(gttubes\.([^/]+)/(v_.+_g([0-9]{2})_c\d+)\.([0-9]{1,3})\.\d+)");
  const auto annotations = std::make_shared<KeyframeAnnotations>();
  const fs::path file = settings.at("annotations").path();
  Dataset dataset{.source = file, .benchmark = "ucf101_24", .frame_rate = 25, .annotations = annotations};
  const NamedVideos named(settings);
  for (const auto& [name, tube] : nn::read_saved_values(file).tensors) {
    const Names parts = tube_name.match(name).value_or(Names());
    if (parts.empty()) continue;
    if (tube.dim() != 2 || tube.size(1) != 5 || !tube.isfinite().all().item<bool>() ||
        tube.select(1, 0).lt(1).any().item<bool>())
      fail<InputError>("{}: {}: expected rows of a frame's number, from 1, and x1, y1, x2, y2", file.string(),
                       name);
    if (dataset.videos.empty() || dataset.videos.back().id != parts[2]) {
      dataset.videos.push_back(
          {.id = parts[2],
           .path = named.find({parts[2]}),
           .split = std::stoi(parts[3]) <= last_test_group ? Split::test : Split::train});
      annotations->videos.push_back({.first_timestamp = 1});
    }
    const int label = std::stoi(parts[4]);
    dataset.classes.resize(std::max<std::size_t>(dataset.classes.size(), label + 1));
    dataset.classes[label] = parts[1];
    add_tube(tube.to(at::kDouble), label + 1, annotations->videos.back());
  }
  if (dataset.videos.empty())
    fail<InputError>("{}: has no 'gttubes'; expected UCF101v2-GT.pkl", file.string());
  for (int action = 1; action <= std::ssize(dataset.classes); ++action) annotations->scored.push_back(action);
  annotations->label_map = every_ava_class;
  annotations->timestamps_are_frames = true;
  annotations->content = content_of({&file, 1});
  add_detections(settings, dataset, *annotations);
  return dataset;
}

}  // namespace

DatasetFormat ucf101_24_format() {
  const Schema schema = Options::describe([](const Options& options) {
    const DatasetPaths paths(options, "The file `UCF101v2-GT.pkl`.", NamedVideos::help);
    read_boxes_option(options);
  });
  return {.name = "ucf101_24",
          .summary = "UCF101-24's boxes of people, for action detection.",
          .schema = schema,
          .read = read_ucf101_24_dataset,
          .gives_labels = false};
}

}  // namespace reelmark::app
