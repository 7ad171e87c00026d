#include "reelmark/core/json.hpp"

#include <unordered_set>

#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "core/json_lines.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark {
namespace {

class RepeatedKeyGuard final : public KeyTrail {
 public:
  explicit RepeatedKeyGuard(std::string_view origin) : origin_(origin) {}

  bool start_object(std::size_t size) override {
    seen_.resize(keys.size());
    seen_.emplace_back();
    return KeyTrail::start_object(size);
  }
  bool key(std::string& name) override {
    if (seen_[keys.size() - 1].insert(name).second) return KeyTrail::key(name);
    std::string path;
    for (std::size_t i = 0; i + 1 < keys.size(); ++i) path += (i == 0 ? ": " : ".") + keys[i];
    fail<InputError>("{}{:.200}: '{:.200}' appears twice", origin_, path, name);
  }

 private:
  std::string_view origin_;
  std::vector<std::unordered_set<std::string>> seen_;  // The keys of the latest object at each depth.
};

}  // namespace

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string to_plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

Json read_json_value(const fs::path& file) {
  try {
    const std::string text = read_text(file);
    require_valid_json(text, file.string());
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

Json read_json_object(const fs::path& file) {
  Json value = read_json_value(file);
  if (!value.is_object()) fail<InputError>("{}: expected a JSON object", file.string());
  return value;
}

void require_valid_json(std::string_view json, std::string_view origin) {
  require_shallow(json, origin);
  RepeatedKeyGuard guard(origin);
  Json::sax_parse(json, &guard);
}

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
