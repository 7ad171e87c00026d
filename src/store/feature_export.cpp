#include "store/feature_export.hpp"

#include <numeric>
#include <set>

#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "core/indices.hpp"
#include "core/progress.hpp"
#include "data/groups.hpp"
#include "store/hdf5.hpp"
#include "store/npy.hpp"
#include "store/window_file.hpp"

namespace reelmark::store {
namespace {

using VisitArray = std::function<void(std::size_t video, const RawArray&)>;

// Gives each video's values, in any order.
struct ExportedArray {
  std::string name;
  std::function<void(const VisitArray&)> read;

  void write(std::size_t videos, const VisitArray& write_video) const {
    Progress progress("exporting " + name, "videos", videos);
    read([&](std::size_t video, const RawArray& values) {
      stop_if_requested();
      write_video(video, values);
      progress.advance();
    });
  }
};

// The cache holds a video's array as rows. `views`, unless it is 0, becomes an axis in front of them.
ExportedArray cached_rows(const FeatureExport& what, std::string name, std::string array, std::size_t views) {
  return {.name = std::move(name), .read = [&what, array = std::move(array), views](const VisitArray& visit) {
            const FeatureIndex index(what.recipe_folder, array, FeatureIndex::Mode::read);
            index.read(what.identities, [&](std::size_t video, const Matrix& rows) {
              RawArray values{.shape = {rows.rows, rows.columns}, .bytes = bytes_of(rows.values)};
              if (views > 0) values.shape = {views, rows.rows / views, rows.columns};
              visit(video, values);
            });
          }};
}

void read_tokens(const FeatureExport& what, std::size_t views, const VisitArray& visit) {
  const Matrix grid =
      FeatureIndex(what.tokens_folder, "grid", FeatureIndex::Mode::read).read(what.identities[0]);
  const FeatureIndex index(what.tokens_folder, "tokens", FeatureIndex::Mode::read);
  for (std::size_t video = 0; video < what.identities.size(); ++video) {
    const HalfMatrix tokens = index.read_halves(what.identities[video]);
    RawArray values{.shape = {views}, .bytes = tokens.bytes, .is_half = true};
    for (const float side : grid.values) values.shape.push_back(static_cast<std::size_t>(side));
    values.shape.push_back(tokens.columns);
    visit(video, values);
  }
}

std::vector<ExportedArray> arrays_of(const FeatureExport& what) {
  const Json& view = what.recipe.at("view");
  const std::size_t views = view.at("clips").get<std::size_t>() * view.at("crops").get<std::size_t>();
  std::vector arrays = {cached_rows(what, "features", "features", 0)};
  if (what.steps) arrays.push_back(cached_rows(what, "steps", "steps", views));
  if (!what.tokens_folder.empty())
    arrays.push_back({.name = "tokens", .read = std::bind_front(read_tokens, std::cref(what), views)});
  return arrays;
}

void copy_array(HighFive::File& file, const ExportedArray& array, std::size_t videos) {
  std::optional<HighFive::DataSet> target;
  array.write(videos, [&](std::size_t video, const RawArray& values) {
    const HighFive::DataType type =
        values.is_half ? HighFive::DataType(HalfType()) : HighFive::DataType(HighFive::AtomicType<float>());
    std::vector<std::size_t> shape = values.shape;
    shape.insert(shape.begin(), videos);
    if (!target) target = file.createDataSet(array.name, HighFive::DataSpace(shape), type);
    std::vector<std::size_t> offset(shape.size());
    offset[0] = video;
    shape[0] = 1;
    target->select(offset, shape).write_raw(std::as_bytes(std::span(values.bytes)).data(), type);
  });
}

// The deepest folder that holds every id that is an absolute path.
fs::path shared_folder(std::span<const Video> videos) {
  std::optional<fs::path> shared;
  for (const Video& video : videos) {
    const fs::path id = fs::path(video.id).lexically_normal();
    if (!id.is_absolute()) continue;
    if (!shared) shared = id.parent_path();
    while (std::ranges::mismatch(*shared, id.parent_path()).in1 != shared->end())
      shared = shared->parent_path();
  }
  return shared.value_or("/");
}

void write_npy_files(const fs::path& parent, const ExportedArray& array, const FeatureExport& what) {
  const fs::path folder = parent / array.name;
  std::vector<Video> listed = what.dataset.videos;
  listed.insert(listed.end(), what.failed.begin(), what.failed.end());
  const std::vector<fs::path> names = npy_names(listed);
  // An earlier export's file would pass for this model's.
  for (std::size_t i = what.identities.size(); i < names.size(); ++i) fs::remove(folder / names[i]);
  array.write(what.identities.size(),
              [&](std::size_t video, const RawArray& values) { write_npy(folder / names[video], values); });
}

void write_multi_label(HighFive::File& file, const Dataset& dataset) {
  const std::size_t classes = dataset.classes.size();
  std::vector<std::uint8_t> present(dataset.videos.size() * classes);
  for (std::size_t row = 0; row < dataset.videos.size(); ++row) {
    for (const Action& action : dataset.videos[row].actions) present.at(row * classes + action.label) = 1;
  }
  file.createDataSet<std::uint8_t>("targets/multi_label",
                                   HighFive::DataSpace({dataset.videos.size(), classes}))
      .write_raw(present.data());
}

// Writes a feature file's ids, labels, splits and attributes.
void describe_videos(HighFive::File& target, const FeatureExport& what) {
  Names ids;
  Names splits;
  std::vector<std::int64_t> labels;
  for (const Video& video : what.dataset.videos) {
    ids.push_back(video.id);
    splits.push_back(name_of(video.split));
    labels.push_back(video.label);
  }
  target.createAttribute("format", feature_file_format);
  target.createAttribute("recipe", to_text(what.recipe));
  if (!what.dataset.benchmark.empty()) {
    target.createAttribute("benchmark", what.dataset.benchmark);
    target.createAttribute("fold", what.dataset.fold);
  }
  target.createDataSet("ids", ids);
  target.createDataSet("labels", labels);
  target.createDataSet("classes", what.dataset.classes);
  target.createDataSet("split", splits);
  // Without them, folds of the exported features would part the clips of a recording.
  const std::vector<int> groups = group_numbers(what.dataset, indices_below(ids.size()));
  if (std::set(groups.begin(), groups.end()).size() < groups.size()) target.createDataSet("groups", groups);
  Names failed;
  for (const Video& video : what.failed) failed.push_back(video.id);
  target.createDataSet("failed", failed);
  if (what.dataset.multi_label) write_multi_label(target, what.dataset);
}

}  // namespace

std::vector<fs::path> npy_names(std::span<const Video> videos) {
  std::vector<fs::path> names;
  std::map<fs::path, const Video*> owners;
  const fs::path folder = shared_folder(videos);
  for (const Video& video : videos) {
    const fs::path id = fs::path(video.id).lexically_normal();
    fs::path name;
    // An id may be any path, and the file must stay within its folder.
    for (const fs::path& part : id.is_absolute() ? id.lexically_relative(folder) : id) {
      if (part != ".." && part != "." && !part.empty()) name /= part;
    }
    // A folder of frames may end in a dot and a number, which is no extension.
    const std::string extension = name.extension();
    if (extension == video.path.extension() &&
        extension.find_first_not_of(".0123456789") != std::string::npos)
      name.replace_extension();
    name += ".npy";
    if (const auto [owner, is_new] = owners.emplace(name, &video); !is_new) {
      fail<InputError>("the videos '{}' and '{}' would both be written to {}; give them distinct ids",
                       owner->second->id, video.id, name.string());
    }
    names.push_back(std::move(name));
  }
  return names;
}

void export_features(const fs::path& destination, const FeatureExport& what) {
  if (what.format == ExportFormat::npy) {
    for (const ExportedArray& array : arrays_of(what)) write_npy_files(destination, array, what);
    return;
  }
  Hdf5Output output(destination);
  describe_videos(output.file(), what);
  for (const ExportedArray& array : arrays_of(what)) copy_array(output.file(), array, what.identities.size());
  output.commit();
}

void export_windows(const fs::path& destination, const FeatureExport& what, const std::string& array,
                    double step) {
  if (what.format == ExportFormat::npy)
    return write_npy_files(destination, cached_rows(what, "windows", array, 0), what);
  const Progress progress("exporting windows");
  const FeatureIndex index(what.recipe_folder, array, FeatureIndex::Mode::read);
  std::vector<std::uint64_t> offsets(what.identities.size() + 1);
  std::size_t width = 0;
  index.read(what.identities, [&](std::size_t video, const Matrix& windows) {
    offsets[video + 1] = windows.rows;
    width = windows.columns;
  });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  Hdf5Output output(destination);
  describe_videos(output.file(), what);
  output.file().createAttribute(window_step_attribute, step);
  output.file().createDataSet("offsets", offsets);
  {
    HighFive::DataSet all =
        output.file().createDataSet<float>("windows", HighFive::DataSpace({offsets.back(), width}));
    index.read(what.identities, [&](std::size_t video, const Matrix& windows) {
      all.select({offsets[video], 0}, {windows.rows, width}).write_raw(windows.values.data());
    });
  }
  output.commit();
}

}  // namespace reelmark::store
