#pragma once

#include <functional>

#include "reelmark/core/options.hpp"
#include "reelmark/data/dataset.hpp"

namespace reelmark::data {

// One value of a dataset's `format`.
struct DatasetFormat {
  std::string name;
  std::string summary;  // One sentence, for the manual.
  Schema schema;        // The keys that `read` uses, without those that the job reads for every format.
  std::function<Dataset(const Setting&)> read;
  bool gives_labels = true;  // False if the ground truth is boxes, times or questions.
};

const std::vector<DatasetFormat>& dataset_formats();
// Call it before a job is read. Throws if the name is taken.
void register_dataset_format(DatasetFormat format);

// The schema of a struct whose first member is an Options, from which the other members read their values:
//
//   struct MyOptions {
//     Options options;
//     std::optional<Setting> lists = options.file("annotations", "The folder that holds the lists.");
//     int fold = options.integer("fold", 1, {1, 3}, "Which of the three published splits to use.");
//   };
//
// The format's reader then starts with `const MyOptions given{Options(settings)};`.
template <class FormatOptions>
Schema schema_of() {
  return Options::describe([](const Options& options) { static_cast<void>(FormatOptions{options}); });
}

}  // namespace reelmark::data
