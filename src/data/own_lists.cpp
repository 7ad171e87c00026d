#include "data/own_lists.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "core/json_lines.hpp"
#include "data/tree_memo.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// The columns that are read, each with what it holds.
const std::vector<std::pair<std::string, std::string>> own_columns = {
    {"path", "each video's path"},
    {"label", "the label"},
    {"split", "the split, which is `train`, `val` or `test`"},
    {"id", "each video's unique id"},
    {"start", "the second at which a segment starts"},
    {"end", "the second at which a segment ends"},
    {"group", "the recording or subject, whose clips stay together"}};
// The first of these names that a list has is its column of paths. Hugging Face's video folders use
// file_name.
const Names path_columns = {"path",       "file_name", "video_file_name",
                            "filename",   "file_path", "filepath",
                            "video_path", "file",      "video"};

constexpr const char* cell_separators = ",;\t";

std::string unquoted(std::string text) {
  text = trimmed(text);
  if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"')) return text;
  return boost::replace_all_copy(text.substr(1, text.size() - 2), "\"\"", "\"");
}

// Whether a video's name ends before the text does, so that other cells follow it.
bool runs_past_a_video(std::string_view text) {
  for (std::size_t end = 0; end < text.size(); ++end) {
    const bool ends_a_cell = std::string_view(" ,;\t\"").find(text[end]) != std::string_view::npos;
    if (ends_a_cell && has_video_extension(text.substr(0, end))) return true;
  }
  return false;
}

bool is_several_numbers(const std::string& text) {
  return text.find(' ') != std::string::npos && text.find_first_not_of("0123456789 ") == std::string::npos;
}

// The path and the label. Empty if the line could mean anything else, such as several labels.
std::optional<Names> path_and_label_in(std::string line, const fs::path& videos) {
  // V-JEPA 2 also takes "::", for paths with spaces.
  if (const std::size_t gap = line.rfind("::"); gap != std::string::npos) line.replace(gap, 2, "\t");
  line.erase(line.find_last_not_of(cell_separators) + 1);
  const auto is_video = [](const std::string& cell) {
    return has_video_extension(unquoted(cell)) && !runs_past_a_video(unquoted(cell));
  };
  if (is_video(line)) return Names{unquoted(line), ""};

  // A class name is accepted after a comma or a tab. After a space, its words could be further columns.
  const std::size_t gap = line.find_last_of(cell_separators);
  if (gap != std::string::npos && is_video(line.substr(0, gap))) {
    const std::string label = unquoted(line.substr(gap + 1));
    if (parse_split(label) || is_several_numbers(label)) return std::nullopt;
    return Names{unquoted(line.substr(0, gap)), label};
  }
  const std::optional<int> label = take_last_number(line);
  if (!label || runs_past_a_video(unquoted(line))) return std::nullopt;

  // A folder's own name may end in a number too.
  const auto ends_in_a_column = [&] {
    std::string shorter = line;
    return take_last_number(shorter) && !exists_in_tree(videos / listed_path(line));
  };
  if (ends_in_a_column()) {
    take_last_number(line);  // The count of a folder's frames.
    if (ends_in_a_column()) return std::nullopt;
  }
  return Names{unquoted(line), std::to_string(*label)};
}

// The lists of V-JEPA, VideoMAE, SlowFast and MMAction2, with lines such as "a video.mp4 3" or
// "frames/video 163 3", as a table of path and label. Empty unless the first line is of this kind. Paths are
// relative to `videos`. A malformed line is passed over and added to `problems`.
std::optional<CsvTable> read_headerless_list(const fs::path& file, const fs::path& videos, Names& problems) {
  const std::string text = read_text(file);
  CsvTable table{.header = {.line = 1, .cells = {"path", "label"}}};
  std::size_t number = 0;
  for (const std::string_view written : lines_of(text)) {
    ++number;
    const std::string line = trimmed(written);
    if (line.find_first_not_of(cell_separators) == std::string::npos) continue;
    if (std::optional<Names> cells = path_and_label_in(line, videos)) {
      table.rows.push_back({.line = number, .cells = std::move(*cells)});
    } else if (table.rows.empty()) {
      return std::nullopt;
    } else {
      problems.push_back(
          fmt::format("{}:{}: expected a path and one class number, such as 'video.mp4 3'; found '{:.200}'",
                      file.string(), number, line));
    }
  }
  if (table.rows.empty()) return std::nullopt;
  return table;
}

CsvTable read_json_table(const fs::path& file) {
  CsvTable table{.header = {.line = 1}};
  Names& header = table.header.cells;
  read_json_lines(file, [&](const Json& object, const std::string& place) {
    CsvRow& row = table.rows.emplace_back();
    row.line = *parse_number<std::size_t>(place.substr(place.rfind(':') + 1));
    for (const auto& [key, value] : object.items()) {
      const std::string name = lower_case(key);
      if (!table.column(name)) header.push_back(name);
      row.cells.resize(header.size());
      if (name == "label" && value.is_structured())
        fail<InputError>("{}: the label is {:.60}; expected one text or number", place, to_text(value));
      if (!value.is_null()) row.cells[*table.column(name)] = trimmed(to_plain_text(value));
    }
  });
  for (CsvRow& row : table.rows) row.cells.resize(header.size());
  return table;
}

// Whether a column may be meant as `wanted`, as start_time may for start.
bool may_stand_for(const std::string& wanted, const CsvTable& table, std::size_t column) {
  const auto cell = [&](const CsvRow& row) -> const std::string& { return row.cells[column]; };
  if (std::ranges::all_of(table.rows, &std::string::empty, cell)) return false;
  const std::string& name = table.header.cells[column];
  if (wanted == "label") return name.find(wanted) != std::string::npos;
  const auto is_split = [&](const CsvRow& row) { return parse_split(cell(row)).has_value(); };
  if (wanted == "split")
    return name.find(wanted) != std::string::npos || std::ranges::all_of(table.rows, is_split);
  const Names words = ascii_words(name);
  for (const std::string& stem :
       wanted == "start" ? Names{"start", "begin", "onset"} : Names{"end", "stop"}) {
    for (const std::string unit : {"", "time", "timestamp", "sec", "seconds", "frame"}) {
      if (std::ranges::count(words, stem + unit) + std::ranges::count(words, unit + stem) > 0) return true;
    }
  }
  return false;
}

// Renames the columns that are read to their standard names, and clears the names of the others.
void name_columns(CsvTable& table, const fs::path& file, const Setting& columns) {
  const Names& header = table.header.cells;
  Names named(header.size());
  Names absent;
  for (const auto& [own, content] : own_columns) {
    const Setting* given = columns.find(own);
    if (given != nullptr && given->value == false && own != "path") continue;
    const Names names = given != nullptr ? Names{lower_case(given->text())}
                        : own == "path"  ? path_columns
                                         : Names{own};
    const auto name = std::ranges::find_first_of(names, header);
    if (name == names.end() && given != nullptr)
      given->reject(fmt::format("{} has no such column; {}", file.string(), suggestion(names[0], header)));
    if (name == names.end() && own == "path")
      fail<InputError>("{}: has no 'path' column; name it in the dataset's columns.path", file.string());
    if (name == names.end()) {
      if (own != "id" && own != "group") absent.push_back(own);
    } else if (const std::string other = std::exchange(named[*table.column(*name)], own); !other.empty()) {
      columns.reject(fmt::format("'{}' would be both {} and {}; set one to false", *name, other, own));
    }
  }
  for (const std::string& own : absent) {
    for (std::size_t column = 0; column < header.size(); ++column) {
      if (!named[column].empty() || !may_stand_for(own, table, column)) continue;
      fail<InputError>(
          R"({0}:{1}: is the column '{2}' the {3}{4}? If so, set {5}.{3} = "{2}", and if not, columns.{3} = false)",
          file.string(), table.header.line, header[column], own,
          own == "start" || own == "end" ? " in seconds" : "", columns.key);
    }
  }
  table.header.cells = std::move(named);
}

}  // namespace

Setting read_columns_option(const Options& options) {
  const std::string key = "columns";
  Setting columns;
  options.nested(key, [&](const Options& table) {
    for (const auto& [own, content] : own_columns) {
      table.declare({.key = own,
                     .help = fmt::format("The name of the column that holds {}.", content),
                     .values = own == "path" ? "Text" : "Text, or `false` to read none",
                     .fallback = own});
    }
    columns = table.table();
  });
  columns.key = options.table().key.empty() ? key : options.table().key + '.' + key;
  return columns;
}

std::vector<fs::path> metadata_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  const auto add = [&](const fs::path& holder) {
    for (const char* name : {"metadata.csv", "metadata.jsonl"}) {
      if (std::error_code ignored; fs::exists(holder / name, ignored)) files.push_back(holder / name);
    }
  };
  add(folder);
  for (const fs::path& above : {folder, folder / "data"}) {
    if (!files.empty() || !is_directory(above)) break;
    for (const fs::path& inner : std::set<fs::path>(fs::directory_iterator(above), {})) add(inner);
  }
  return files;
}

std::vector<CsvRecord> read_own_list(const fs::path& file, const fs::path& videos, const Setting& columns,
                                     Names& problems) {
  const Setting* path = columns.find("path");
  const Names keys = path != nullptr ? Names{lower_case(path->text())} : path_columns;
  const std::size_t earlier_problems = problems.size();
  CsvTable table;
  if (lower_case(file.extension().string()) == ".jsonl") {
    table = read_json_table(file);
  } else if (const std::optional<std::string> key = find_key_column(file, keys)) {
    table = read_csv(file, *key, problems);
  } else if (std::optional<CsvTable> lines = read_headerless_list(file, videos, problems)) {
    table = std::move(*lines);
  } else {
    const std::vector<Line> first = placed_lines(file);
    fail<InputError>(
        "{}:1: found neither a header line with a '{}' column nor a line such as 'video.mp4 3', but "
        "'{:.200}'; name the "
        "column of paths in the dataset's columns.path",
        file.string(), keys[0], first.empty() ? "" : first[0].text);
  }
  if (table.rows.empty() && problems.size() == earlier_problems)
    fail<InputError>("{}: the list is empty below its header", file.string());
  name_columns(table, file, columns);
  return records_of(file, std::move(table));
}

}  // namespace reelmark::data
