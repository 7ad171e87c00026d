#include "reelmark/core/json.hpp"

#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark {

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

}  // namespace reelmark
