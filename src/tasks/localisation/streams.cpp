#include "tasks/localisation/streams.hpp"

#include <spdlog/spdlog.h>

#include <list>
#include <set>

#include "core/faults.hpp"
#include "core/files.hpp"
#include "data/activitynet.hpp"
#include "engine/nodes.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"
#include "store/npy.hpp"
#include "store/window_file.hpp"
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

constexpr int published_version = 1;

// Hashes a file's start, size and time, since reading all of every file on each rank would take minutes.
Digest file_key(const fs::path& file) {
  constexpr std::size_t head_bytes = 4096;
  const InputFile input(file);
  return digest_of(input.read(0, std::min(head_bytes, input.size())))
      .then(fmt::format("{} {}", input.size(), fs::last_write_time(file).time_since_epoch().count()));
}

class PublishedFeatures {
 public:
  PublishedFeatures(std::span<const fs::path> paths, const Dataset& dataset,
                    const std::vector<std::size_t>& videos)
      : dataset_(&dataset), keys_(dataset.videos.size()) {
    for (const fs::path& path : paths) add(path);
    Names missing;
    for (const std::size_t video : videos) {
      const std::string& id = dataset.videos[video].id;
      const auto place = places_.find(id);
      if (place == places_.end()) {
        missing.push_back(id);
      } else {
        const Table* table = place->second.table;
        keys_[video] = table != nullptr ? table->key : file_key(place->second.file);
      }
      keys_[video] = keys_[video].then(id);
      all_ = all_.then(keys_[video]);
    }
    if (missing.size() == videos.size())
      fail<InputError>("{} has features for none of the videos; expected {}", source_,
                       tables_.empty() ? "a file such as " + missing[0] + ".npy" : "the id " + missing[0]);
    if (!missing.empty())
      spdlog::warn("{} lacks {} of {}, such as {}", source_, missing.size(), counted(videos.size(), "video"),
                   missing[0]);
  }

  double step(std::optional<double> given, double default_step) const {
    std::set<double> own;
    for (const Table& table : tables_) own.insert(table.file.step().value_or(default_step));
    if (own.size() > 1 && !given)
      fail<InputError>("{}: these features have different steps, {} and {} seconds", source_, *own.begin(),
                       *own.rbegin());
    return given.value_or(own.empty() ? default_step : *own.begin());
  }

  Digest key(std::size_t video) const { return keys_[video]; }
  Digest all_keys() const { return all_; }

  Matrix read(std::size_t video) const {
    const auto place = places_.find(dataset_->videos[video].id);
    if (place == places_.end()) fail<InputError>("has no features in {}", source_);
    const auto& [file, table, index] = place->second;
    return table != nullptr ? table->file.read(index) : read_npy(file);
  }

 private:
  struct Table {
    explicit Table(const fs::path& path) : file(path), key(file_key(path)) {}

    WindowFile file;
    Digest key;
  };

  // A .npy file, or a place in a feature file.
  struct Place {
    fs::path file;
    const Table* table = nullptr;
    std::size_t index = 0;
  };

  void add(const fs::path& path) {
    source_ += (source_.empty() ? "" : " with ") + path.string();
    if (fs::is_directory(path)) {
      for (const fs::path& file : files_in(path, ".npy")) add(file.stem().string(), {.file = file});
      return;
    }
    const Table& table = tables_.emplace_back(path);
    for (std::size_t i = 0; i < table.file.ids().size(); ++i)
      add(table.file.ids()[i], {.file = path, .table = &table, .index = i});
  }

  void add(const std::string& name, const Place& place) {
    const auto [earlier, is_new] = places_.emplace(activitynet_id(name), place);
    if (!is_new)
      fail<InputError>("{} and {} both hold features of {}; name the folders of one kind of feature only",
                       earlier->second.file.string(), place.file.string(), earlier->first);
  }

  std::string source_;  // For messages.
  const Dataset* dataset_;
  std::list<Table> tables_;
  std::unordered_map<std::string, Place> places_;  // By id.
  std::vector<Digest> keys_;
  Digest all_;
};

}  // namespace

void need_windows(Graph& graph) {
  // An image model keeps its number of frames, and so does a transformer, whose positions may depend on it.
  constexpr int convolutional_frames = 16;
  const Model& model = *graph.network().model;
  View view = model.default_view();
  if (model.family() == Model::Family::video_convolutional) view.frames = convolutional_frames;
  view.pace(View::Sampling::segments, 0);
  view.clips = view.crops = 1;
  graph.need_videos(view, Timing::timestamps);
}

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

FeatureStream published_stream(Graph& graph, std::span<const fs::path> paths, std::optional<double> step,
                               double default_step) {
  const auto files = std::make_shared<const PublishedFeatures>(paths, graph.dataset(), graph.listed().all);
  FeatureStream stream{.step = files->step(step, default_step),
                       .recipe = {{"published_features", published_version}},
                       .key = std::bind_front(&PublishedFeatures::key, files),
                       .read = std::bind_front(&PublishedFeatures::read, files),
                       .inputs = files->all_keys()};
  // The files are read where they lie. This stage only finds the videos whose rows are missing or bad.
  graph.map({.name = "published_features", .recipe = stream.recipe, .key = stream.key, .decodes = false},
            [files](std::size_t video) {
              try {
                files->read(video);
              } catch (const InputError& error) {
                throw VideoError(error.what());
              }
              return VideoArrays{.arrays = {{"published_features", Matrix(1, 1)}}};
            });
  return stream;
}

}  // namespace reelmark::tasks
