#include "data/ava_files.hpp"
#include <array>
#include <cmath>
#include <fstream>
#include <utility>
#include "data/rows.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

constexpr std::array<std::string_view, 8> columns = {"the video",  "the timestamp",  "x1", "y1", "x2", "y2",
                                                     "the action", "the last column"};

std::string_view bare(std::string_view cell) {
  const auto is_padding = [](char letter) { return letter == ' ' || letter == '"'; };
  while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  return cell;
}

// A file has millions of lines, so nothing here allocates.
class RowParser {
 public:
  explicit RowParser(const fs::path& file) : file_(file) {}

  // Nothing for a header or a blank line.
  std::optional<AvaRow> parse(std::string_view text) {
    if (++line_ == 1 && text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (text.find('\0') != std::string_view::npos) reject("this is not UTF-8 text; save the file as UTF-8");
    if (!started_)
      separator_ = text.find(';') != std::string_view::npos    ? ';'
                   : text.find('\t') != std::string_view::npos ? '\t'
                                                               : ',';
    split(text);
    if (cells_.empty()) return std::nullopt;
    if (!std::exchange(started_, true) && is_header()) {
      require_order();
      return std::nullopt;
    }
    if (cells_.size() != 2 && (cells_.size() < 6 || cells_.size() > columns.size()))
      reject(fmt::format("found {}; expected video,timestamp,x1,y1,x2,y2,action and a score or a person{}",
                         counted(cells_.size(), "cell"), cells_.size() == 9 ? ", and no index" : ""));
    if (cells_[0].empty() || cells_[0][0] == '#') name_in(std::string(cells_[0]), columns[0], place());
    AvaRow row{.line = line_, .video = cells_[0], .second = number(1)};
    if (cells_.size() > 2)
      row.box = {.left = number(2), .top = number(3), .right = number(4), .bottom = number(5)};
    if (cells_.size() > 6 && !cells_[6].empty()) row.action = action();
    if (cells_.size() > 7) row.last = number(7);
    row.last_is_empty = !row.last && std::ranges::count(text, separator_) >= 7;
    return row;
  }

 private:
  void split(std::string_view text) {
    cells_.clear();
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find(separator_, start), text.size());
      cells_.push_back(bare(text.substr(start, end - start)));
      start = end + 1;
    }
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  }

  bool is_header() const {
    const auto is_number = [](std::string_view cell) { return parse_number<double>(cell).has_value(); };
    return cells_.size() > 1 && std::ranges::none_of(cells_, is_number);
  }

  // Columns are read by position, so a header with another order is an error.
  void require_order() const {
    for (std::size_t column = 2; column < 6; ++column) {
      const auto found = std::ranges::find(cells_, columns.at(column), lower_case);
      if (found != cells_.end() && std::cmp_not_equal(found - cells_.begin(), column))
        reject("expected the columns video,timestamp,x1,y1,x2,y2 in this order, and no index");
    }
  }

  double number(std::size_t column) const {
    const std::optional<double> value = parse_number<double>(cells_[column]);
    if (!value || !std::isfinite(*value))
      reject(fmt::format("{} is '{}'; expected a finite number, such as 0.5", columns.at(column),
                         cells_[column]));
    return *value;
  }

  int action() const {
    const double value = number(6);
    if (value != std::floor(value) || std::abs(value) > std::numeric_limits<int>::max())
      reject(fmt::format("the action is '{}'; expected a whole number", cells_[6]));
    return static_cast<int>(value);
  }

  std::string place() const { return fmt::format("{}:{}", file_.string(), line_); }
  [[noreturn]] void reject(std::string_view cause) const { fail<InputError>("{}: {}", place(), cause); }

  const fs::path& file_;
  std::size_t line_ = 0;
  bool started_ = false;
  char separator_ = ',';
  std::vector<std::string_view> cells_;
};

}  // namespace

void read_ava_rows(const fs::path& file, const std::function<void(const AvaRow&)>& visit) {
  const InputFile readable(file);
  std::ifstream stream(file, std::ios::binary);
  RowParser parser(file);
  for (std::string text; std::getline(stream, text);) {
    std::size_t start = 0;
    do {  // A CR ends a line too.
      const std::size_t end = std::min(text.find('\r', start), text.size());
      if (const auto row = parser.parse(std::string_view(text).substr(start, end - start))) visit(*row);
      start = end + 1;
    } while (start < text.size());
  }
  if (stream.bad()) fail<InputError>("{}: could not be read to its end", file.string());
}

std::map<int, std::string> read_ava_label_map(const fs::path& file) {
  std::map<int, std::string> names;
  std::optional<std::string> name;
  for (const auto& [place, text] : placed_lines(file)) {
    const std::size_t colon = text.find(':');
    if (colon == std::string::npos) continue;
    const std::string key = trimmed(text.substr(0, colon));
    const std::string value(bare(trimmed(text.substr(colon + 1))));
    if (key == "name") name = value;
    if (key != "id" && key != "label_id") continue;
    if (!name) fail<InputError>("{}: expected a name before this id", place);
    const int id = number_in(value, std::numeric_limits<int>::max(), key, place);
    if (!names.emplace(id, *std::exchange(name, std::nullopt)).second)
      fail<InputError>("{}: the id {} appears twice", place, id);
  }
  if (names.empty())
    fail<InputError>("{}: found no class; expected blocks with a 'name:' line and an 'id:' line",
                     file.string());
  return names;
}

}  // namespace reelmark::data
