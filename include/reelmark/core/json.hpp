#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

namespace reelmark {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as a file's name may hold, become U+FFFD.
std::string to_text(const Json& value, int indent = -1);

// A string as it is; anything else as JSON.
std::string to_plain_text(const Json& value);

// Throws InputError, with the line and the cause, unless the file holds JSON.
Json read_json_value(const std::filesystem::path& file);
// Throws InputError unless the file holds a JSON object.
Json read_json_object(const std::filesystem::path& file);

}  // namespace reelmark
