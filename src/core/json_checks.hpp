#pragma once

#include <string_view>
#include "reelmark/core/json.hpp"

namespace reelmark {

// Call this before parsing any JSON from outside. Throws InputError if it is nested too deeply, or if an
// object has a key twice, since parsers silently keep only one. Syntax errors are left to the parser.
void require_valid_json(std::string_view json, std::string_view origin);

// A SAX reader that follows the keys that lead to where it is, and so to a fault.
struct KeyTrail : Json::json_sax_t {
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool start_object(std::size_t /*size*/) override { return keys.emplace_back().empty(); }
  bool key(std::string& name) override {
    keys.back() = name;
    return true;
  }
  bool end_object() override {
    keys.pop_back();
    return true;
  }
  bool parse_error(std::size_t byte, const std::string& /*token*/, const Json::exception& error) override {
    fault = {error.what(), byte};
    return false;
  }

  std::vector<std::string> keys;              // The latest key of each open object.
  std::pair<std::string, std::size_t> fault;  // The message, and the offset just after the error.
};

}  // namespace reelmark
