#include "data/headerless_list.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "data/fields.hpp"
#include "data/dataset.hpp"
#include "data/video_names.hpp"

namespace reelmark {
namespace {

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
    std::error_code ignored;
    return take_last_number(shorter) && !fs::exists(videos / listed_path(line), ignored);
  };
  if (ends_in_a_column()) {
    take_last_number(line);  // The count of a folder's frames.
    if (ends_in_a_column()) return std::nullopt;
  }
  return Names{unquoted(line), std::to_string(*label)};
}

}  // namespace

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

}  // namespace reelmark
