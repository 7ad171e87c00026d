#include "reelmark/data/formats/registry.hpp"

#include <map>
#include <set>

#include "data/dataset_paths.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

DatasetFormat format_named(const std::string& name) {
  return dataset_formats().at(std::ranges::find(dataset_formats(), name, &DatasetFormat::name) -
                              dataset_formats().begin());
}

TEST(DatasetFormats, TakeTheKeysThatJobsUse) {
  const std::map<std::string, std::set<std::string>> further_keys = {
      {"csv", {"columns", "group_pattern", "scored_split", "similar_labels", "unlabelled"}},
      {"ucf101", {"fold"}},
      {"hmdb51", {"fold"}},
      {"ntu60", {}},
      {"finegym", {"subset"}},
      {"ssv2", {}},
      {"epic100", {"target"}},
      {"kinetics400", {"trimmed"}},
      {"diving48", {}},
      {"charades", {}},
      {"few_shot", {"fold", "similar_labels"}},
      {"finegym_few_shot", {"seed"}},
      {"perception_test", {"cut_frames", "features", "sound_features"}},
      {"activitynet", {"features"}},
      {"ava", {"boxes", "label_map", "starts_at", "version"}},
      {"ucfrep", {}},
      {"benchcheck", {}}};
  const std::set<std::string> unlabelled_formats = {"perception_test", "activitynet", "ava", "ucfrep",
                                                    "benchcheck"};
  for (auto [name, expected] : further_keys) {
    const DatasetFormat format = format_named(name);
    const Names keys = keys_of(format.schema);
    expected.insert({"annotations", "videos"});
    EXPECT_EQ(std::set(keys.begin(), keys.end()), expected) << name;
    EXPECT_EQ(format.gives_labels, !unlabelled_formats.contains(name)) << name;
    for (const OptionInfo& option : format.schema) EXPECT_TRUE(option.help.ends_with('.')) << option.key;
  }
}

struct CountedOptions {
  Options options;
  DatasetPaths paths{options, "Any folder."};
  int count = options.integer("count", 1, {1, 9}, "The number of videos.");
};

TEST(DatasetFormats, AProgramCanAddOneUnderANewName) {
  DatasetFormat format{.name = "counted", .schema = schema_of<CountedOptions>()};
  format.read = [](const Setting& settings) {
    const CountedOptions given{Options(settings)};
    return Dataset{.source = given.paths.folder(), .videos = std::vector<Video>(given.count)};
  };
  register_dataset_format(format);
  const Scratch here;
  const DatasetFormat found = format_named("counted");
  EXPECT_EQ(keys_of(found.schema), (Names{"annotations", "videos", "count"}));
  EXPECT_EQ(found.read(here.toml("annotations = '.'\ncount = 3")).videos.size(), 3U);
  EXPECT_TRUE(mentions(message_of<InputError>([&] { found.read(here.toml("count = 10")); }),
                       {"job.toml:1: count", "from 1 to 9"}));
  EXPECT_TRUE(mentions(message_of<std::runtime_error>([&] { register_dataset_format(format); }),
                       {"'counted' is already registered"}));
}

}  // namespace
}  // namespace reelmark::test
