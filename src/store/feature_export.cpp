#include "store/feature_export.hpp"

namespace reelmark {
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

}  // namespace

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

void export_features(const fs::path& file, const FeatureExport& what) {
  Hdf5Output output(file);
  describe_videos(output.file(), what);
  copy_array(output.file(), "features", what);
  if (what.steps) copy_array(output.file(), "steps", what);
  output.commit();
}

}  // namespace reelmark
