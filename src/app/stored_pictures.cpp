#include <spdlog/spdlog.h>

#include "app/illustration.hpp"
#include "core/faults.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "reelmark/core/error.hpp"
#include "report/results/exhibit_files.hpp"
#include "video/contact_sheet.hpp"
#include "video/pictures.hpp"
#include "video/sampling.hpp"

namespace reelmark::app {
namespace {

// No video is begun after this long. A later run into the folder goes on with the rest.
constexpr double picture_seconds = 30;
// The page has room for about this many strips.
constexpr std::size_t max_strips = 480;
constexpr SheetLayout strip_layout = {.frames = 6, .columns = 6, .frame_height = 112};
constexpr std::size_t max_sample_frames = 128;
constexpr std::size_t max_sample_inputs = 6;
constexpr int whole_frame_side = 240;

// Whether the network was given the clips of the row's view. Detectors and trackers choose their own frames.
bool sees_its_view(const Row& row, const Graph& graph) {
  if (!graph.state().feature_nodes.empty()) return true;
  if (row.outcomes_file.empty()) return false;
  const Json kind = read_outcomes(row).value("kind", Json());
  return kind == "videos" || kind == "multi_label" || kind == "directions";
}

// The middle crop of the middle clip.
int middle_input(const View& view) { return view.clips / 2 * view.crops + view.crops / 2; }

// Every crop of a few clips, which are spread over the video.
std::vector<int> inputs_to_show(const View& view) {
  const std::size_t room = std::min(max_sample_inputs, max_sample_frames / view.frames);
  const std::size_t clips = std::clamp<std::size_t>(room / view.crops, 1, view.clips);
  std::vector<int> inputs;
  for (const std::size_t clip :
       clips > 1 ? evenly_spaced(view.clips, clips) : std::vector<std::size_t>(1, view.clips / 2)) {
    for (const std::size_t crop :
         evenly_spaced(view.crops, std::min<std::size_t>(view.crops, max_sample_inputs)))
      inputs.push_back(static_cast<int>(clip * view.crops + crop));
  }
  return inputs;
}

// As fractions of the frame: left, top, width and height.
Json crop_outlines(const View& view, Size frame) {
  const Size resized = resized_size(view, frame);
  Json outlines = Json::array();
  for (const auto& [top, left, size] : crop_windows(view, resized)) {
    outlines.push_back({1.0 * left / resized.width, 1.0 * top / resized.height,
                        1.0 * size.width / resized.width, 1.0 * size.height / resized.height});
  }
  return outlines;
}

// Shows what the row's view makes of one video, in each order of a shortcut audit too.
void store_sample(const Row& row, const Graph& graph, std::size_t video) {
  const VideoSource source = graph.source(video);
  const View& view = graph.view();
  FrameTimes times;
  Size size;
  std::vector<std::string> pictures(1);
  read_chosen_frames(
      source, [&](const FrameTimes& found) { return std::vector{(times = found).frames / 2}; },
      [&](std::size_t, ImageView image) {
        size = image.size;
        pictures[0] = JpegEncoder(whole_frame_side)(image);
      });

  const Video& entry = graph.dataset().videos[video];
  Json sample = {{"format", exhibits_format},
                 {"id", entry.id},
                 {"label", entry.label == unlabelled ? "" : graph.dataset().classes[entry.label]},
                 {"frames", times.frames},
                 {"width", size.width},
                 {"height", size.height},
                 {"crops", crop_outlines(view, size)},
                 {"frames_shown", std::min<std::size_t>(view.frames, max_sample_frames)}};
  std::vector<View> views(row.details.contains("shortcuts") ? graph.orders().size() : 1, view);
  for (std::size_t i = 1; i < views.size(); ++i) views[i].order = graph.orders()[i];
  const DecodedVideo decoded = decode_views(source, views);
  const std::vector<std::size_t> numbers = sample_frames(view, times);
  const SheetLayout layout = {.frames = max_sample_frames, .columns = 8, .frame_height = 128};
  for (std::size_t i = 0; i < views.size(); ++i) {
    for (const int input : i == 0 ? inputs_to_show(view) : std::vector{middle_input(view)}) {
      const std::size_t clip = input / view.crops;
      const auto [first, last] =
          std::ranges::minmax(std::span(numbers).subspan(clip * view.frames, view.frames));
      pictures.push_back(contact_sheet(decoded.views[i], views[i], input, layout));
      sample["inputs"].push_back({{"clip", clip},
                                  {"crop", input % view.crops},
                                  {"order", views[i].to_json().value("order", "forward")},
                                  {"first_frame", first},
                                  {"last_frame", last}});
    }
  }
  for (std::size_t i = 0; i < pictures.size(); ++i) write_atomically(sample_picture(row, i), pictures[i]);
  write_atomically(sample_file(row), to_text(sample) + '\n');
}

// The pictures that are wanted of one video.
struct Sitting {
  const JobDataset* dataset = nullptr;
  std::size_t video = 0;
  std::vector<const Row*> samples;
  std::map<fs::path, const View*> strips;

  void store(const GraphOf& graph_of) const {
    for (const Row* row : samples) store_sample(*row, graph_of(*row), video);
    if (strips.empty()) return;
    std::vector<View> views;
    for (const auto& [file, view] : strips) {
      if (std::ranges::count(views, *view) == 0) views.push_back(*view);
    }
    const DecodedVideo decoded = decode_views(dataset->source(video), views);
    for (const auto& [file, view] : strips) {
      const Clips& clips = decoded.views[std::ranges::find(views, *view) - views.begin()];
      write_atomically(file, contact_sheet(clips, *view, middle_input(*view), strip_layout));
    }
  }
};

// The videos of which the output folder lacks a picture, with the most wanted first.
class Sittings {
 public:
  Sittings(const Leaderboard& leaderboard, const Reviews& reviews, const GraphOf& graph_of) {
    for (const Row* row : rows_with_inputs(
             leaderboard, [&](const Row& each) { return sees_its_view(each, graph_of(each)); })) {
      const Graph& graph = graph_of(*row);
      if (const Videos scored = graph.test_videos(); !scored.empty() && !exists(sample_file(*row)))
        sitting_of(graph, scored[scored.size() / 2]).samples.push_back(row);
    }
    std::size_t count = 0;
    for (const auto& [row, id] : reviews.pictured()) {
      if (row->view.empty() || ++count > max_strips || exists(strip_file(*row, *id))) continue;
      const Graph& graph = graph_of(*row);
      const Videos& scored = graph.listed().test;
      const auto id_of = [&](std::size_t each) -> const std::string& {
        return graph.dataset().videos[each].id;
      };
      auto video = std::ranges::find(scored, *id, id_of);
      // Results hold an id that is not UTF-8 with replacement characters.
      if (video == scored.end())
        video =
            std::ranges::find(scored, to_text(*id), [&](std::size_t each) { return to_text(id_of(each)); });
      if (video != scored.end())
        sitting_of(graph, *video).strips.emplace(strip_file(*row, *id), &graph.view());
    }
  }

  std::vector<Sitting> all;

 private:
  Sitting& sitting_of(const Graph& graph, std::size_t video) {
    const JobDataset* dataset = graph.state().dataset;
    const auto [place, is_new] = places_.try_emplace({dataset, video}, all.size());
    if (is_new) all.push_back({.dataset = dataset, .video = video});
    return all[place->second];
  }

  std::map<std::pair<const JobDataset*, std::size_t>, std::size_t> places_;
};

}  // namespace

void store_pictures(const Leaderboard& leaderboard, const Reviews& reviews, const GraphOf& graph_of,
                    std::size_t threads) {
  const std::vector<Sitting> sittings = Sittings(leaderboard, reviews, graph_of).all;
  if (sittings.empty()) return;
  const Stopwatch clock;
  Progress progress("pictures for the report", "videos", sittings.size());
  std::mutex mutex;
  std::size_t done = 0;
  std::string cause = fmt::format("they get {} s, and the same command goes on with them", picture_seconds);
  parallel_for(sittings.size(), threads, [&](std::size_t i) {
    if (stop_requested() || clock.seconds() > picture_seconds) return;
    const Sitting& sitting = sittings[i];
    try {
      sitting.store(graph_of);
      const std::scoped_lock lock(mutex);
      progress.update(++done);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex);
      cause = fmt::format("{}: {}", sitting.dataset->name_of(sitting.video), error.what());
    }
  });
  progress.finish();
  if (done < sittings.size())
    spdlog::warn("the report lacks the pictures of {}; {}", counted(sittings.size() - done, "video"),
                 stop_requested() ? "a signal stopped the run" : cause);
}

}  // namespace reelmark::app
