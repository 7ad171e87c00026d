#include <matio.h>
#include <cmath>
#include <mutex>
#include "data/annotated.hpp"
#include "data/formats/builtin.hpp"
#include "data/repetitions.hpp"

namespace reelmark::data {
namespace {

struct UcfRepOptions {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds `train` and `val`, each with a MATLAB file for each video.",
                     NamedVideos::help};
};

using MatFile = std::unique_ptr<mat_t, decltype([](mat_t* file) { Mat_Close(file); })>;
using MatVariable = std::unique_ptr<matvar_t, decltype([](matvar_t* variable) { Mat_VarFree(variable); })>;

template <class Number>
std::vector<double> widened(const matvar_t& field) {
  const std::span values(static_cast<const Number*>(field.data), field.nbytes / sizeof(Number));
  return {values.begin(), values.end()};
}

std::vector<double> numbers_of(const matvar_t& field) {
  static const std::map<matio_classes, std::vector<double> (*)(const matvar_t&)> readers = {
      {MAT_C_DOUBLE, widened<double>},      {MAT_C_SINGLE, widened<float>},
      {MAT_C_INT8, widened<std::int8_t>},   {MAT_C_UINT8, widened<std::uint8_t>},
      {MAT_C_INT16, widened<std::int16_t>}, {MAT_C_UINT16, widened<std::uint16_t>},
      {MAT_C_INT32, widened<std::int32_t>}, {MAT_C_UINT32, widened<std::uint32_t>},
      {MAT_C_INT64, widened<std::int64_t>}, {MAT_C_UINT64, widened<std::uint64_t>}};
  if (field.data == nullptr || field.isComplex != 0 || !readers.contains(field.class_type)) return {};
  return readers.at(field.class_type)(field);
}

std::vector<int> field_of(matvar_t& label, const char* name, const fs::path& file) {
  const matvar_t* field = Mat_VarGetStructFieldByName(&label, name, 0);
  std::vector<int> values;
  for (const double value : field != nullptr ? numbers_of(*field) : std::vector<double>()) {
    if (value != std::floor(value) || value < -1 || value > std::numeric_limits<int>::max())
      fail<InputError>("{}: label.{} holds {}; expected whole numbers of frames", file.string(), name, value);
    values.push_back(static_cast<int>(value));
  }
  if (values.empty()) fail<InputError>("{}: label.{} is missing, or holds no numbers", file.string(), name);
  return values;
}

Dataset read_ucfrep_dataset(const Setting& settings) {
  const DatasetPaths paths = UcfRepOptions{Options(settings)}.paths;
  const auto annotations = std::make_shared<RepetitionAnnotations>();
  const fs::path folder = paths.annotations().path();
  const NamedVideos named(settings);
  DatasetBuilder builder;
  for (const Split split : {Split::train, Split::val}) {
    if (!fs::is_directory(folder / name_of(split)))
      paths.annotations().reject(
          fmt::format("{} has no folder {} of .mat files", folder.string(), name_of(split)));
    for (const fs::path& file : files_in(folder / name_of(split), ".mat")) {
      const std::string id = file.stem();
      if (id.starts_with('.')) continue;
      annotations->videos.push_back(read_repetitions(annotations->files.emplace_back(file)));
      builder.add({.id = id, .path = named.find({id}), .split = split}, file);
    }
  }
  annotations->content = content_of(annotations->files);
  Dataset dataset = builder.finish(folder, {});
  dataset.benchmark = "ucfrep";
  dataset.annotations = annotations;
  return dataset;
}

}  // namespace

Repetitions read_repetitions(const fs::path& file) {
  const InputFile readable(file);
  static std::mutex one_at_a_time;  // matio is not thread-safe.
  const std::scoped_lock lock(one_at_a_time);
  Mat_LogInitFunc("reelmark", [](int, auto*) {});
  const MatFile opened(Mat_Open(file.c_str(), MAT_ACC_RDONLY));
  const MatVariable label(opened ? Mat_VarRead(opened.get(), "label") : nullptr);
  if (!label || label->class_type != MAT_C_STRUCT || label->data == nullptr)
    fail<InputError>("{}: expected a whole MATLAB file with a struct 'label'", file.string());
  const auto field = [&](const char* name) { return field_of(*label, name, file); };
  Repetitions repetitions{.count = static_cast<int>(field("temporal_bound").size()) - 1,
                          .first_frame = field("start_frame")[0] - 1,
                          .last_frame = field("end_frame")[0] - 1,
                          .bounds = field("temporal_bound"),
                          .before = field("offset_pre_estimate"),
                          .after = field("offset_next_estimate")};
  if (repetitions.count < 1) fail<InputError>("{}: label.temporal_bound holds no whole cycle", file.string());
  if (repetitions.first_frame < 0 || repetitions.last_frame < repetitions.first_frame)
    fail<InputError>("{}: expected 1 <= label.start_frame <= label.end_frame", file.string());
  if (repetitions.before.size() != repetitions.after.size())
    fail<InputError>("{}: label.offset_pre_estimate and offset_next_estimate differ in length",
                     file.string());
  if (!std::ranges::is_sorted(repetitions.bounds))
    fail<InputError>("{}: label.temporal_bound does not ascend", file.string());
  for (int& bound : repetitions.bounds)
    bound = std::clamp(bound - 1, repetitions.first_frame, repetitions.last_frame) - repetitions.first_frame;
  return repetitions;
}

DatasetFormat ucfrep_format() {
  return format_of<UcfRepOptions>("ucfrep", read_ucfrep_dataset, "UCFRep, for counting repetitions.",
                                  /*gives_labels=*/false);
}

}  // namespace reelmark::data
