#include <spdlog/spdlog.h>

#include "data/formats/builtin.hpp"

namespace reelmark::data {
namespace {

struct Kinetics400Options {
  Options options;
  DatasetPaths paths{options,
                     "The folder that holds the publisher's CSV files, such as `kinetics-400_val.csv`, or "
                     "`train_videofolder.txt` and `val_videofolder.txt`."};
  const Setting* trimmed = options.declare(
      {.key = "trimmed",
       .help = "Whether files that are named by a YouTube id alone are the 10-second clips. If not, they "
               "are whole videos, and are cut at the listed times.",
       .values = "`true`, `false`",
       .fallback_text = "Required for such files"});
};

constexpr std::size_t published_classes = 400;
constexpr std::size_t time_limit = 1'000'000;  // A clip's name has six digits for each time.

struct Clip {
  std::string folder;
  std::string youtube_id;
  int start = 0;
  int end = 0;
  int label = 0;
};

class KineticsReader {
 public:
  explicit KineticsReader(const Kinetics400Options& given)
      : settings_(given.options.table()),
        folder_(given.paths.folder()),
        finder_(given.paths.videos_folder()) {
    if (given.trimmed != nullptr) trimmed_ = given.trimmed->flag();
    if (const std::optional<fs::path> index = given.paths.find_list({"classInd.txt"})) {
      classes_ = read_class_index(*index);
      classes_from_ = "classInd.txt";
    }
  }

  void add_table(const SplitList& list) {
    const std::vector<CsvRecord> rows =
        read_csv_records(list.file, {"youtube_id", "label", "time_start", "time_end"}, listing_.problems());
    if (classes_from_.empty()) take_classes(rows, list.file);
    const ClassNumbers numbers(classes_, classes_from_);
    listing_.add(rows, [&](const CsvRecord& row) {
      return video_of({.folder = row["label"],
                       .youtube_id = name_in(row["youtube_id"], "youtube_id", row.place),
                       .start = number_in(row["time_start"], time_limit, "time_start", row.place),
                       .end = number_in(row["time_end"], time_limit, "time_end", row.place),
                       .label = numbers.at(name_in(row["label"], "label", row.place), row.place)},
                      list.split, row.place);
    });
  }

  // "class/id_000010_000020 300 5", with a count of frames that is not needed.
  void add_lines(const SplitList& list) {
    listing_.add(placed_lines(list.file), [&](const Line& line) {
      auto [path, label] = labelled_clip_in(line, published_classes);
      const std::string_view stem = take_last_number(path) ? video_stem(path) : "";
      const std::string_view id = video_id(stem);
      if (id == stem)
        fail<InputError>("{}: expected a row such as 'class/abcdefghijk_000010_000020 300 5'; found '{}'",
                         line.place, line.text);
      const std::string folder = fs::path(path).parent_path().filename().string();
      if (!folder.empty()) require_class(label, folder, line.place);
      if (std::cmp_greater_equal(label, classes_.size())) name_class(classes_, label, std::to_string(label));
      return video_of({.folder = folder,
                       .youtube_id = std::string(id),
                       .start = *parse_number<int>(stem.substr(id.size() + 1, 6)),
                       .end = *parse_number<int>(stem.substr(id.size() + 8)),
                       .label = label},
                      list.split, line.place);
    });
  }

  Dataset finish() {
    if (!ambiguous_file_.empty() && !trimmed_)
      settings_.reject(fmt::format(
          "{} is named by its YouTube id alone; set trimmed = true if such files are the 10-second clips, or "
          "trimmed = false if they are whole videos, to be cut at the listed times",
          ambiguous_file_.string()));
    if (classes_.size() != published_classes)
      spdlog::warn("{}: the lists name {}, where Kinetics-400 has 400", folder_.string(),
                   counted(classes_.size(), "class"));
    return listing_.finish({.source = folder_, .classes = classes_, .benchmark = "kinetics400"});
  }

 private:
  void take_classes(const std::vector<CsvRecord>& rows, const fs::path& file) {
    std::map<std::string, std::string> sorted;
    for (const CsvRecord& row : rows) sorted.emplace(plain_class_name(row["label"]), row["label"]);
    sorted.erase("");
    classes_.clear();
    for (const auto& [plain, name] : sorted) classes_.push_back(name);
    classes_from_ = file.filename().string();
  }

  // The first row with a class number names that class, unless a file has named it. Later rows must agree.
  void require_class(int label, const std::string& name, const std::string& place) {
    const bool is_named = std::cmp_less(label, classes_.size()) && classes_[label] != std::to_string(label);
    if (!is_named) {
      name_class(classes_, label, name);
    } else if (classes_[label] != name && plain_class_name(classes_[label]) != plain_class_name(name)) {
      fail<InputError>("{}: class {} is '{}', not '{}'", place, label, classes_[label], name);
    }
  }

  Video video_of(const Clip& clip, Split split, const std::string& place) {
    if (clip.end <= clip.start) fail<InputError>("{}: the end ({}) is not after the start", place, clip.end);
    const std::string name = fmt::format("{}_{:06}_{:06}", clip.youtube_id, clip.start, clip.end);
    Video video{.id = name,
                .path = finder_.find((fs::path(clip.folder) / (name + ".mp4")).string(), place),
                .label = clip.label,
                .split = split,
                .group = clip.youtube_id};
    if (video_stem(video.path.native()) == clip.youtube_id && !trimmed_.value_or(false)) {
      video.segment = {.start = static_cast<double>(clip.start), .end = static_cast<double>(clip.end)};
      // A clip that starts its video is the same either way.
      if (clip.start > 0 && ambiguous_file_.empty()) ambiguous_file_ = video.path;
    }
    return video;
  }

  const Setting& settings_;
  fs::path folder_;
  VideoFinder finder_;
  std::optional<bool> trimmed_;  // Mirrors ship files named by id alone both trimmed and whole.
  Names classes_;
  std::string classes_from_;
  Listing listing_;
  fs::path ambiguous_file_;  // The first file that `trimmed` decides.
};

Dataset read_kinetics400_dataset(const Setting& settings) {
  const Kinetics400Options given{Options(settings)};
  KineticsReader reader(given);
  for (const SplitList& list : given.paths.split_lists(
           {"train_videofolder.txt", "kinetics-400_train.csv", "kinetics_train.csv", "train.csv"},
           {"val_videofolder.txt", "kinetics-400_val.csv", "kinetics_val.csv", "validate.csv", "val.csv"})) {
    if (list.file.extension() == ".csv") {
      reader.add_table(list);
    } else {
      reader.add_lines(list);
    }
  }
  return reader.finish();
}

}  // namespace

DatasetFormat kinetics400_format() {
  return format_of<Kinetics400Options>("kinetics400", read_kinetics400_dataset,
                                       "Kinetics-400, whose validation split is scored as `test`.");
}

}  // namespace reelmark::data
