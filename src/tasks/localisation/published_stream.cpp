#include <spdlog/spdlog.h>
#include <list>
#include <set>
#include "core/files.hpp"
#include "data/activitynet.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"
#include "store/npy.hpp"
#include "store/window_file.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark::tasks {

namespace {

constexpr int published_version = 1;

// Reading whole files on every rank of every run would take minutes.
Digest stamp_of(const fs::path& file) {
  constexpr std::size_t head_bytes = 4096;
  const InputFile input(file);
  return digest_of(input.read(0, std::min(head_bytes, input.size())))
      .then(fmt::format("{} {}", input.size(), fs::last_write_time(file).time_since_epoch().count()));
}

class PublishedFeatures {
 public:
  PublishedFeatures(std::span<const fs::path> paths, const Dataset& dataset,
                    const std::vector<std::size_t>& videos)
      : dataset_(&dataset), stamps_(dataset.videos.size()) {
    for (const fs::path& path : paths) add(path);
    Names missing;
    for (const std::size_t video : videos) {
      const std::string& id = dataset.videos[video].id;
      const auto place = places_.find(id);
      if (place == places_.end()) {
        missing.push_back(id);
      } else {
        const Table* table = place->second.table;
        stamps_[video] = table != nullptr ? table->stamp : stamp_of(place->second.file);
      }
      stamps_[video] = stamps_[video].then(id);
      all_ = all_.then(stamps_[video]);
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

  Digest key(std::size_t video) const { return stamps_[video]; }
  Digest all_keys() const { return all_; }

  Matrix read(std::size_t video) const {
    const auto place = places_.find(dataset_->videos[video].id);
    if (place == places_.end()) fail<InputError>("has no features in {}", source_);
    const auto& [file, table, index] = place->second;
    return table != nullptr ? table->file.read(index) : read_npy(file);
  }

 private:
  struct Table {
    explicit Table(const fs::path& path) : file(path), stamp(stamp_of(path)) {}

    WindowFile file;
    Digest stamp;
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
  std::vector<Digest> stamps_;
  Digest all_;
};

}  // namespace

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
