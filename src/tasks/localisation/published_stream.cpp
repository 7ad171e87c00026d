#include <spdlog/spdlog.h>
#include <list>
#include <set>
#include "data/activitynet.hpp"
#include "store/npy.hpp"
#include "store/window_file.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "video/reader.hpp"
#include "tasks/localisation/streams.hpp"

namespace reelmark {

namespace {

constexpr int published_version = 1;

// Reading whole files on every rank of every run would take minutes.
Digest stamp_of(const fs::path& file) {
  constexpr std::size_t head_bytes = 4096;
  const InputFile input(file);
  return digest_of(input.read(0, std::min(head_bytes, input.size())))
      .then(fmt::format("{} {}", input.size(), fs::last_write_time(file).time_since_epoch().count()));
}

// The files are read where they lie. The stage only finds the videos whose rows are missing or bad.
class PublishedStream final : public FeatureStream {
 public:
  PublishedStream(std::span<const fs::path> paths, const Dataset& dataset,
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

  void set_step(std::optional<double> given, double usual) {
    std::set<double> own;
    for (const Table& table : tables_) own.insert(table.file.step().value_or(usual));
    if (own.size() > 1 && !given)
      fail<InputError>("{}: these features have different steps, {} and {} seconds", source_, *own.begin(),
                       *own.rbegin());
    step_ = given.value_or(own.empty() ? usual : *own.begin());
  }

  double step() const override { return step_; }
  Digest key(const TaskData& /*data*/, std::size_t video) const override { return stamps_[video]; }
  Json recipe(const TaskData& /*data*/) const override { return {{"published_features", published_version}}; }
  Digest inputs() const override { return all_; }
  Reader reader(const TaskData& /*data*/) const override {
    return std::bind_front(&PublishedStream::read, this);
  }

  TaskStage stage(const TaskData& data, const std::vector<std::size_t>& videos,
                  const Placement& placement) const override {
    const std::string name = "published_features";
    TaskStage stage{.cached = cached_stage(name, recipe(data), data, tables_.empty() ? placement.threads : 1),
                    .videos = videos,
                    .decodes = false};
    for (const std::size_t video : videos) stage.keys.push_back(stamps_[video]);
    stage.load = [this, videos, name]() -> VideoWork {
      return [this, videos, name](std::size_t i, std::size_t /*worker*/) {
        try {
          read(videos[i]);
        } catch (const InputError& error) {
          throw VideoError(error.what());
        }
        return VideoArrays{.arrays = {{name, Matrix(1, 1)}}};
      };
    };
    return stage;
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

  Matrix read(std::size_t video) const {
    const auto place = places_.find(dataset_->videos[video].id);
    if (place == places_.end()) fail<InputError>("has no features in {}", source_);
    const auto& [file, table, index] = place->second;
    return table != nullptr ? table->file.read(index) : read_npy(file);
  }

  std::string source_;  // For messages.
  const Dataset* dataset_;
  std::list<Table> tables_;
  std::unordered_map<std::string, Place> places_;  // By id.
  std::vector<Digest> stamps_;
  Digest all_;
  double step_ = 0;
};

}  // namespace

std::unique_ptr<FeatureStream> published_stream(std::span<const fs::path> paths, const Dataset& dataset,
                                                const std::vector<std::size_t>& videos,
                                                std::optional<double> step, double default_step) {
  auto stream = std::make_unique<PublishedStream>(paths, dataset, videos);
  stream->set_step(step, default_step);
  return stream;
}

}  // namespace reelmark
