#include <numeric>

#include "store/hdf5.hpp"
#include "store/window_file.hpp"

namespace reelmark::store {
namespace {

// The cache holds each video as [views x steps, D].
void copy_array(HighFive::File& file, const std::string& name, const FeatureExport& what) {
  const std::size_t views = what.recipe.at("view").at("clips").get<std::size_t>() *
                            what.recipe.at("view").at("crops").get<std::size_t>();
  std::optional<HighFive::DataSet> target;
  const FeatureIndex index(what.recipe_folder, name, FeatureIndex::Mode::read);
  index.read(what.identities, [&](std::size_t row, const Matrix& values) {
    std::vector<std::size_t> shape = {what.identities.size(), views, values.columns};
    if (name == "steps") shape.insert(shape.begin() + 2, values.rows / views);
    if (!target) target = file.createDataSet<float>(name, HighFive::DataSpace(shape));
    std::vector<std::size_t> offset(shape.size());
    offset[0] = row;
    shape[0] = 1;
    target->select(offset, shape).write_raw(values.values.data());
  });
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
  target.createDataSet("failed", what.failed);
  if (what.dataset.multi_label) write_multi_label(target, what.dataset);
}

}  // namespace

void export_features(const fs::path& file, const FeatureExport& what) {
  Hdf5Output output(file);
  describe_videos(output.file(), what);
  copy_array(output.file(), "features", what);
  if (what.steps) copy_array(output.file(), "steps", what);
  output.commit();
}

void export_windows(const fs::path& file, const FeatureExport& what, const std::string& array, double step) {
  const FeatureIndex index(what.recipe_folder, array, FeatureIndex::Mode::read);
  std::vector<std::uint64_t> offsets(what.identities.size() + 1);
  std::size_t width = 0;
  index.read(what.identities, [&](std::size_t video, const Matrix& windows) {
    offsets[video + 1] = windows.rows;
    width = windows.columns;
  });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  Hdf5Output output(file);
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
