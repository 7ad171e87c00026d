#include "app/datasets.hpp"

#include "app/features/own_features.hpp"
#include "app/tube_dataset.hpp"
#include "core/bytes.hpp"
#include "core/files.hpp"
#include "data/audit.hpp"
#include "data/dataset_paths.hpp"
#include "data/tree_memo.hpp"
#include "dist/messages.hpp"
#include "store/feature_file.hpp"
#include "store/gc.hpp"
#include "tasks/tracks/synthetic_motion.hpp"
#include "video/synthetic.hpp"

namespace reelmark::app {
namespace {

struct SyntheticOptions {
  Options options;
  bool is_motion = options.choice("kind", "stripes", {"stripes", "motion"},
                                  "`stripes` drift in 8 directions. `motion` has 24 classes that no single "
                                  "frame tells apart, and comes with its true tracks.") == "motion";
  int per_class = options.integer("videos_per_class", 30, {3, 100'000}, "How many videos each class has.");
  std::uint64_t seed =
      options.integer<std::uint64_t>("seed", 0, {}, "The seed that the videos are drawn from.");
};

void read_common_keys(const Options& options, const DatasetFormat& format, JobDataset& dataset) {
  dataset.max_failed = options.with_default("The job's")
                           .number("max_failed", dataset.max_failed, {0, 1},
                                   "The share of each split's videos that may be bad before a row fails.");
  dataset.allow_leaks = options.flag(
      "allow_leaks", false, "Evaluates even if scored videos are also learned from, and marks the rows.");
  if (format.name == "features" || format.name == "synthetic") return;

  dataset.frame_rate = read_frame_rate(options);
  dataset.allow_damaged =
      options.flag("allow_damaged", false, "Uses a video even if some of its frames decode with errors.");
  if (format.gives_labels)
    options.file(
        "tracks",
        "For Trokens, in formats with class labels: the folder that has a track file for each video.");
}

// Collective. Writes the videos into the cache, and returns the keys of their list.
Setting write_synthetic(const Setting& settings, const fs::path& cache, const Group& world) {
  const SyntheticOptions given{Options(settings)};
  const fs::path folder =
      cache / "synthetic" /
      fmt::format("{}{}-{}", given.is_motion ? "motion-" : "", given.per_class, given.seed);
  mark_used(folder);
  const fs::path list = from_root(world, [&] {
    return (given.is_motion ? write_motion_videos : write_synthetic_videos)(folder, given.per_class,
                                                                            given.seed);
  });
  const std::string tracks = given.is_motion ? "\ntracks = " + to_text((folder / "tracks").string()) : "";
  return parse_toml("annotations = " + to_text(list.string()) + tracks, settings.origin, {}, false);
}

void read_from_file(JobDataset& dataset) {
  const fs::path& file = dataset.feature_file;
  dataset.read_features = [file, before = FileStat({file})](const Videos& rows, bool steps) {
    Steps features = steps ? read_steps(file, rows) : Steps{.values = read_mean_features(file, rows)};
    before.require_unchanged();
    return features;
  };
}

// Collective. Only the root opens the files, of which there may be one for each video.
void hold_in_memory(JobDataset& dataset, TreeMemo& tree, const Group& world) {
  const TreeMemoScope scope(tree);
  auto [columns, values] = from_root(world, [&] {
    Matrix read = read_own_features(dataset.settings);
    return std::pair(read.columns, std::move(read.values));
  });
  const std::string source = dataset.dataset.source.string();
  if (values.size() != columns * dataset.dataset.videos.size())
    fail<InputError>("{}: changed while it was read", source);
  const Digest content = digest_of(bytes_of(std::span(values)));
  std::ranges::fill(dataset.identities, JobDataset::Identity{.key = content, .content = content});
  const auto all = std::make_shared<const std::vector<float>>(std::move(values));
  dataset.read_features = [all, width = columns, source](const Videos& rows, bool steps) {
    if (steps)
      fail<InputError>("{}: the matcher needs steps, which only an HDF5 file with /steps can give", source);
    Matrix chosen(rows.size(), width);
    for (std::size_t i = 0; i < rows.size(); ++i)
      std::ranges::copy(std::span(*all).subspan(rows[i] * width, width), chosen.row(i).begin());
    return Steps{.values = std::move(chosen)};
  };
}

}  // namespace

const std::vector<DatasetFormat>& all_dataset_formats() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_dataset_format(ucf101_24_format());
    register_dataset_format(features_format());
    register_dataset_format(
        {.name = "synthetic",
         .summary = "Small videos that Reelmark draws itself and keeps in the cache, for trying things out.",
         .schema = schema_of<SyntheticOptions>(),
         .read = read_csv_dataset});
  });
  return dataset_formats();
}

Schema common_dataset_schema(const DatasetFormat& format) {
  return Options::describe([&](const Options& options) {
    options.with_default("Required")
        .choice("format", "", names_of(all_dataset_formats()), "How the dataset's files are laid out.");
    JobDataset unused;
    read_common_keys(options, format, unused);
  });
}

void check_dataset(const Setting& settings) {
  settings.allow_keys(keys_for(settings, "format", all_dataset_formats(), [](const DatasetFormat& format) {
    Schema schema = common_dataset_schema(format);
    schema.insert(schema.end(), format.schema.begin(), format.schema.end());
    return schema;
  }));
  JobDataset unused;
  read_common_keys(Options(settings), settings.at("format").pick(all_dataset_formats()), unused);
}

bool holds_features(const Setting& settings) { return settings.at("format").text() == "features"; }

JobDataset open_dataset(const Setting& settings, double default_max_failed, const fs::path& cache,
                        const Group& world, Names* problems) {
  const DatasetFormat& format = settings.at("format").pick(all_dataset_formats());
  JobDataset opened{.name = settings.name, .settings = settings, .max_failed = default_max_failed};
  read_common_keys(Options(settings), format, opened);
  if (const Setting* lists = settings.find("annotations")) {
    for (const Setting& list : lists->items()) {
      if (!fs::exists(list.path())) list.reject(fmt::format("{} does not exist", list.path().string()));
    }
  }
  if (holds_features(settings)) opened.feature_file = feature_file_of(settings).value_or("");
  if (!opened.feature_file.empty()) read_from_file(opened);
  const Setting keys = format.name == "synthetic" ? write_synthetic(settings, cache, world) : settings;
  if (const Setting* tracks = keys.find("tracks"); tracks != nullptr && format.name == "synthetic")
    opened.settings.children.push_back(*tracks);
  TreeMemo tree;
  const auto read = [&] {
    const TreeMemoScope scope(tree);
    try {
      opened.dataset = format.read(keys);
    } catch (const BadRows& bad) {
      if (problems == nullptr) throw;
      std::ranges::copy(bad.found().problems, std::back_inserter(*problems));
      opened.dataset = bad.found().rest;
    }
  };
  // The root reads first, so that no other rank need look at the tree of videos.
  if (world.is_root()) read();
  if (world.size() > 1) tree = broadcast(world, std::move(tree));
  if (!world.is_root()) read();
  if (!opened.frame_rate) opened.frame_rate = opened.dataset.frame_rate;
  opened.published = match_published_split(opened.dataset);
  opened.identities.resize(opened.dataset.videos.size());
  if (holds_features(settings) && opened.feature_file.empty()) hold_in_memory(opened, tree, world);
  return opened;
}

}  // namespace reelmark::app
