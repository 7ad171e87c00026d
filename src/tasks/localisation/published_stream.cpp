#include <spdlog/spdlog.h>
#include "reelmark/datasets/activitynet.hpp"
#include "reelmark/store/npy.hpp"
#include "reelmark/store/window_file.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/video/reader.hpp"
#include "streams.hpp"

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
  PublishedStream(fs::path path, const Dataset& dataset, const std::vector<std::size_t>& videos)
      : path_(std::move(path)), dataset_(&dataset), stamps_(dataset.videos.size()) {
    if (fs::is_directory(path_)) {
      files_ = files_in(path_, ".npy");
      for (std::size_t i = 0; i < files_.size(); ++i)
        places_.emplace(activitynet_id(files_[i].stem().string()), i);
    } else {
      table_.emplace(path_);
      for (std::size_t i = 0; i < table_->ids().size(); ++i)
        places_.emplace(activitynet_id(table_->ids()[i]), i);
    }
    const Digest of_table = table_ ? stamp_of(path_) : Digest{};
    Names missing;
    for (const std::size_t video : videos) {
      const std::string& id = dataset.videos[video].id;
      if (!places_.contains(id)) missing.push_back(id);
      stamps_[video] = (table_ || !places_.contains(id) ? of_table : stamp_of(files_[places_[id]])).then(id);
      all_ = all_.then(stamps_[video]);
    }
    if (missing.size() == videos.size())
      fail<InputError>("{} has features for none of the videos; expected {}", path_.string(),
                       table_ ? "the id " + missing[0] : "a file such as " + missing[0] + ".npy");
    if (!missing.empty())
      spdlog::warn("{} lacks {} of {}, such as {}", path_.string(), missing.size(),
                   counted(videos.size(), "video"), missing[0]);
  }

  void set_step(std::optional<double> given, double usual) {
    step_ = given.value_or(table_ ? table_->step().value_or(usual) : usual);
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
    TaskStage stage{.cached = cached_stage(name, recipe(data), data, table_ ? 1 : placement.threads),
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
  Matrix read(std::size_t video) const {
    const auto place = places_.find(dataset_->videos[video].id);
    if (place == places_.end()) fail<InputError>("has no features in {}", path_.string());
    return table_ ? table_->read(place->second) : read_npy(files_[place->second]);
  }

  fs::path path_;
  const Dataset* dataset_;
  std::vector<fs::path> files_;
  std::optional<WindowFile> table_;
  std::unordered_map<std::string, std::size_t> places_;  // Among either, by id.
  std::vector<Digest> stamps_;
  Digest all_;
  double step_ = 0;
};

}  // namespace

std::unique_ptr<FeatureStream> published_stream(const fs::path& path, const Dataset& dataset,
                                                const std::vector<std::size_t>& videos,
                                                std::optional<double> step, double usual_step) {
  auto stream = std::make_unique<PublishedStream>(path, dataset, videos);
  stream->set_step(step, usual_step);
  return stream;
}

}  // namespace reelmark
