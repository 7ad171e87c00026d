#include "core/json_lines.hpp"
#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {

void read_json_lines(const fs::path& file, const std::function<void(const Json&, const std::string&)>& take) {
  const std::string text = read_text(file);
  std::size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    const std::string place = fmt::format("{}:{}", file.string(), ++number);
    const std::string content = trimmed(line);
    if (content.empty()) continue;
    require_valid_json(content, place);
    if (!content.starts_with('{') || !content.ends_with('}'))
      fail<InputError>("{}: expected one whole JSON object on each line", place);
    try {
      take(Json::parse(content), place);
    } catch (const Json::exception& error) {
      fail<InputError>("{}: {}", place, error.what());
    }
  }
}

}  // namespace reelmark
