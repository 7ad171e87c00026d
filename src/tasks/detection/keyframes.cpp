#include "tasks/detection/keyframes.hpp"

#include <ATen/ATen.h>
#include <fmt/ostream.h>

#include "train/augment/draws.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::ptrdiff_t max_run = 32;
constexpr double max_run_seconds = 16;
constexpr double max_gap_seconds = 4;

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
  const FrameTimes& times = graph.frame_times(index);
  if (!annotations.timestamps_are_frames) return place;
  return times.is_variable() ? times.start_of(static_cast<std::size_t>(std::max(0.0, place)))
                             : place / times.fps;
}

// A window of the resized frame.
struct Framing {
  Size size;
  Window window;
  bool flips = false;
};

// With a constant rate the frames are numbered from the file's start, and otherwise among the timestamps.
std::vector<std::size_t> frames_around(const View& view, double seconds, const FrameTimes& times) {
  const double rate = sampling_fps(view);
  const double step =
      view.sampling == View::Sampling::fps ? 1 / rate : view.rate / (rate > 0 ? rate : times.fps);
  const auto nearest = [&](double time) {
    return times.is_variable() ? static_cast<double>(times.nearest_to(time - times.timestamps[0]))
                               : std::round(time * times.fps);
  };
  std::vector<std::size_t> frames;
  for (int i = -view.frames / 2; std::ssize(frames) < view.frames; ++i) {
    const double frame =
        times.is_variable() && rate == 0 ? nearest(seconds) + i * view.rate : nearest(seconds + i * step);
    frames.push_back(static_cast<std::size_t>(std::max(0.0, frame)));
  }
  return frames;
}

Segment segment_of(std::size_t first, std::size_t last, const FrameTimes& times) {
  if (times.is_variable())
    return {.start = times.timestamps[first], .end = times.timestamps[0] + times.start_of(last + 1)};
  return {.start = std::max(0.0, (static_cast<double>(first) - 0.5) / times.fps),
          .end = (static_cast<double>(last) + 0.5) / times.fps};
}

Box placed(const Box& box, const Framing& framing) {
  const Window& window = framing.window;
  const double right_edge = window.size.width - 1;
  const auto x = [&](double share) {
    const double at = std::clamp(share * framing.size.width - window.left, 0.0, right_edge);
    return framing.flips ? right_edge - at : at;
  };
  const auto y = [&](double share) {
    return std::clamp(share * framing.size.height - window.top, 0.0, window.size.height - 1.0);
  };
  return {.left = std::min(x(box.left), x(box.right)),
          .top = y(box.top),
          .right = std::max(x(box.left), x(box.right)),
          .bottom = y(box.bottom)};
}

void flip(std::vector<std::uint8_t>& pixels, Size size) {
  for (int y = 0; y < size.height; ++y) {
    std::uint8_t* left = &pixels[y * rgb_bytes * size.width];
    for (std::uint8_t* right = left + rgb_bytes * (size.width - 1); left < right;
         left += rgb_bytes, right -= rgb_bytes)
      std::swap_ranges(left, left + rgb_bytes, right);
  }
}

// It seeks to the first frame, so its cost does not grow with the video's length.
std::vector<KeyframeClip> read_clips(const Graph& graph, std::span<const Keyframe> keyframes,
                                     const std::function<Framing(Size)>& frame) {
  const FrameTimes& times = graph.frame_times(keyframes[0].video);
  std::map<std::size_t, std::vector<std::uint8_t>> pictures;
  for (const Keyframe& keyframe : keyframes) {
    for (const std::size_t number : frames_around(graph.view(), keyframe.seconds, times)) pictures[number];
  }
  const std::size_t first = pictures.begin()->first;
  VideoSource source = graph.source(keyframes[0].video);
  source.segment = segment_of(first, pictures.rbegin()->first, times);
  const std::unique_ptr<FrameReader> reader = open_video(source);
  Framing framing;
  Size from;
  std::optional<Resizer> resizer;
  for (std::size_t number = first; reader->advance(); ++number) {
    const auto wanted = pictures.find(number);
    if (wanted == pictures.end()) continue;
    const ImageView image = reader->rgb();
    if (!resizer) framing = frame(image.size);
    if (std::exchange(from, image.size) != image.size)
      resizer.emplace(from, framing.size, framing.window, graph.view().filter, graph.view().antialias);
    wanted->second.resize(framing.window.size.bytes());
    resizer->apply(image, wanted->second.data());
    if (framing.flips) flip(wanted->second, framing.window.size);
  }
  source.require_unchanged();
  std::erase_if(pictures, [](const auto& picture) { return picture.second.empty(); });
  if (pictures.empty()) throw VideoError(fmt::format("has no frame at {:g} s", keyframes[0].seconds));

  std::vector<KeyframeClip> clips;
  const Size size = framing.window.size;
  for (const Keyframe& keyframe : keyframes) {
    KeyframeClip& clip =
        clips.emplace_back(at::empty({graph.view().frames, size.height, size.width, rgb_bytes}, at::kByte));
    std::uint8_t* out = clip.bytes.data_ptr<std::uint8_t>();
    for (const std::size_t number : frames_around(graph.view(), keyframe.seconds, times))
      out = std::ranges::copy(std::prev(pictures.upper_bound(number))->second, out).out;
    std::vector<double> boxes;
    for (const Person* person : keyframe.people) {
      const Box box = placed(person->box, framing);
      boxes.insert(boxes.end(), {box.left, box.top, box.right, box.bottom});
    }
    clip.boxes = at::tensor(boxes).view({-1, 4});
  }
  return clips;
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
    while (last != keyframes.end() && last->video == first->video && last - first < max_run &&
           last->seconds - first->seconds < max_run_seconds &&
           last->seconds - last[-1].seconds < max_gap_seconds)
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

std::vector<KeyframeClip> test_clips(const Graph& graph, std::span<const Keyframe> keyframes, bool squashes) {
  return read_clips(graph, keyframes, [&](Size source) {
    const Size size = squashes ? graph.view().crop : resized_size(graph.view(), source);
    return Framing{.size = size, .window = {.size = size}};
  });
}

KeyframeClip training_clip(const Graph& graph, const Keyframe& keyframe, const Augmentation& augmentation,
                           RandomStream random) {
  return read_clips(graph, {&keyframe, 1}, [&](Size source) {
    const Size crop = graph.view().crop;
    const double scale = uniform(random, augmentation.scales[0], augmentation.scales[1]);
    const Size size = resized_size(
        {.short_side = static_cast<int>(std::lrint(scale * std::max(crop.height, crop.width)))}, source);
    return Framing{.size = size,
                   .window = random_window(random, size, crop),
                   .flips = augmentation.flip && random.below(2) == 1};
  })[0];
}

}  // namespace reelmark::tasks
