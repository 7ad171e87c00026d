#include "tasks/detection/keyframes.hpp"
#include <fmt/ostream.h>

namespace reelmark::tasks {
namespace {

constexpr std::ptrdiff_t longest_run = 32;
constexpr double longest_run_seconds = 16;
constexpr double widest_gap_seconds = 4;

bool is_counted(const Person& person, const KeyframeAnnotations& annotations, BoxChoice choice) {
  return (person.is_annotated && (choice.trains || annotations.tests_on_truth)) ||
         person.detected >= choice.min_score;
}

std::string row_start(const Video& video, double stamp, const Box& box) {
  return fmt::format("{},{:04},{},{},{},{}", video.id, stamp, box.left, box.top, box.right, box.bottom);
}

double keyframe_seconds(const Graph& graph, std::size_t index, double stamp) {
  const auto& annotations = graph.dataset().annotations_as<KeyframeAnnotations>();
  const double place = stamp - annotations.videos[index].first_timestamp;
  const FrameTimes& length = graph.frame_times(index);
  if (!annotations.timestamps_are_frames) return place;
  return length.is_variable() ? length.start_of(static_cast<std::size_t>(std::max(0.0, place)))
                              : place / length.fps;
}

}  // namespace

bool has_keyframes(const Dataset& dataset, std::size_t video, BoxChoice choice) {
  const auto& annotations = dataset.annotations_as<KeyframeAnnotations>();
  return std::ranges::any_of(annotations.videos[video].keyframes, [&](const auto& keyframe) {
    return std::ranges::any_of(keyframe.second,
                               [&](const Person& person) { return is_counted(person, annotations, choice); });
  });
}

std::vector<Keyframe> keyframes_of(const Graph& graph, std::span<const std::size_t> videos,
                                   BoxChoice choice) {
  const auto& annotations = graph.dataset().annotations_as<KeyframeAnnotations>();
  std::vector<Keyframe> keyframes;
  for (const std::size_t video : videos) {
    for (const auto& [stamp, people] : annotations.videos[video].keyframes) {
      Keyframe keyframe{.video = video, .stamp = stamp};
      for (const Person& person : people) {
        if (is_counted(person, annotations, choice)) keyframe.people.push_back(&person);
      }
      if (keyframe.people.empty()) continue;
      keyframe.seconds = keyframe_seconds(graph, video, stamp);
      keyframes.push_back(std::move(keyframe));
    }
  }
  return keyframes;
}

std::vector<std::span<const Keyframe>> runs_of(std::span<const Keyframe> keyframes) {
  std::vector<std::span<const Keyframe>> runs;
  for (auto first = keyframes.begin(), last = first; first != keyframes.end(); first = last) {
    ++last;
    while (last != keyframes.end() && last->video == first->video && last - first < longest_run &&
           last->seconds - first->seconds < longest_run_seconds &&
           last->seconds - last[-1].seconds < widest_gap_seconds)
      ++last;
    runs.emplace_back(first, last);
  }
  return runs;
}

Digest digest_of_run(const Graph& graph, std::span<const Keyframe> run, bool with_actions) {
  Digest digest;
  for (const Keyframe& keyframe : run) {
    digest = digest.then(graph.identity(keyframe.video));
    for (const Person* person : keyframe.people) {
      digest = digest.then(row_start({}, keyframe.stamp, person->box));
      if (with_actions) digest = digest.then(fmt::to_string(fmt::join(person->actions, " ")));
    }
  }
  return digest;
}

void write_detections(std::ostream& out, const Dataset& dataset, std::span<const Keyframe> run,
                      const Matrix& scores) {
  std::size_t row = 0;
  for (const Keyframe& keyframe : run) {
    for (const Person* person : keyframe.people) {
      const std::string start = row_start(dataset.videos[keyframe.video], keyframe.stamp, person->box);
      for (const int action : dataset.annotations_as<KeyframeAnnotations>().scored)
        fmt::print(out, "{},{},{}\n", start, action, scores.row(row)[action - 1]);
      ++row;
    }
  }
}

void write_truth(std::ostream& out, const Dataset& dataset, Split split) {
  for (std::size_t video = 0; video < dataset.videos.size(); ++video) {
    if (dataset.videos[video].split != split) continue;
    for (const auto& [stamp, people] :
         dataset.annotations_as<KeyframeAnnotations>().videos[video].keyframes) {
      for (const Person& person : people) {
        for (const int action : person.is_annotated ? person.actions : std::vector<int>())
          fmt::print(out, "{},{}\n", row_start(dataset.videos[video], stamp, person.box), action);
      }
    }
  }
}

}  // namespace reelmark::tasks
