#include "data/json_view.hpp"
#include <fmt/ranges.h>
#include <simdjson.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include "core/files.hpp"
#include "core/json_checks.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::data {
namespace {

namespace dom = simdjson::dom;

template <class Stored>
dom::element opened(const Stored& stored) {
  return std::bit_cast<dom::element>(stored);
}

// simdjson does not say where a fault lies, so the slower parser is asked.
[[noreturn]] void explain(const fs::path& file, const std::string& text, simdjson::error_code code) {
  require_shallow(text, file.string());
  KeyTrail trail;
  if (Json::sax_parse(text, &trail)) fail<InputError>("{}: {}", file.string(), simdjson::error_message(code));
  auto [cause, byte] = trail.fault;
  const std::string_view rest = std::string_view(text).substr(std::min(byte - 1, text.size()));
  if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
    cause = cause.substr(0, cause.find(": syntax")) + ": found NaN or Infinity; expected a finite number";
  const std::string path =
      trail.keys.empty() ? "" : fmt::format("{:.200}: ", fmt::to_string(fmt::join(trail.keys, ".")));
  fail<InputError>("{}: {}{}", file.string(), path, cause.substr(cause.find(' ') + 1));
}

// The path of a value, such as ": video_7.point_tracking[2].id". Elements are ordered as in the file, so a
// value lies within the last child that does not come after it.
std::string keys_to(dom::element target, dom::element from) {
  std::string keys;
  while (!(from == target)) {
    std::string step;
    if (from.is_object()) {
      for (const auto& [key, child] : dom::object(from)) {
        if (target < child) break;
        step = fmt::format("{}{}", keys.empty() ? "" : ".", key);
        from = child;
      }
    } else {
      std::size_t index = 0;
      for (const dom::element child : dom::array(from)) {
        if (target < child) break;
        step = fmt::format("[{}]", index++);
        from = child;
      }
    }
    keys += step;
  }
  return keys.empty() ? "" : ": " + keys;
}

// `keys` is scratch space, so that a million small objects allocate nothing.
void require_unique_keys(dom::element value, dom::element root, const fs::path& file,
                         std::vector<std::string_view>& keys) {
  const auto descend = [&](dom::element child) {
    if (child.is_object() || child.is_array()) require_unique_keys(child, root, file, keys);
  };
  if (value.is_array()) {
    for (const dom::element item : dom::array(value)) descend(item);
  } else if (value.is_object()) {
    keys.clear();
    for (const auto& [key, child] : dom::object(value)) keys.push_back(key);
    std::ranges::sort(keys, {}, [](std::string_view key) { return std::pair(key.size(), key); });
    if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end())
      fail<InputError>("{}{}: '{:.200}' appears twice", file.string(), keys_to(value, root), *twice);
    for (const auto& [key, child] : dom::object(value)) descend(child);
  }
}

}  // namespace

struct JsonFile::Document {
  dom::document parsed;
};

JsonFile::JsonFile(const fs::path& path) : JsonFile(path, read_text(path)) {}

JsonFile::JsonFile(fs::path path, const std::string& text)
    : path_(std::move(path)), document_(std::make_unique<Document>()) {
  dom::parser parser;
  simdjson::error_code code = parser.allocate(text.size(), max_nesting);
  if (code == simdjson::SUCCESS) code = parser.parse_into_document(document_->parsed, text).error();
  if (code != simdjson::SUCCESS) explain(path_, text, code);
  std::vector<std::string_view> keys;
  require_unique_keys(document_->parsed.root(), document_->parsed.root(), path_, keys);
}

JsonFile::~JsonFile() = default;

JsonView JsonFile::root() const { return {this, std::bit_cast<JsonView::Element>(document_->parsed.root())}; }

void JsonView::reject(std::string_view cause) const {
  fail<InputError>("{}{}: {}", file_->path().string(),
                   keys_to(opened(element_), opened(file_->root().element_)), cause);
}

void JsonView::expected(std::string_view what) const {
  const std::string found = simdjson::minify(opened(element_));
  constexpr std::size_t max_shown = 60;
  reject(fmt::format("expected {}; found {}{}", what, found.substr(0, max_shown),
                     found.size() > max_shown ? "..." : ""));
}

bool JsonView::is_list() const { return opened(element_).is_array(); }

bool JsonView::is_object() const { return opened(element_).is_object(); }

std::optional<JsonView> JsonView::find(std::string_view key) const {
  if (!is_object()) expected(fmt::format("an object with '{}'", key));
  dom::element value;
  if (opened(element_).at_key(key).get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  return JsonView(file_, std::bit_cast<Element>(value));
}

JsonView JsonView::at(std::string_view key) const {
  const std::optional<JsonView> value = find(key);
  if (!value) reject(fmt::format("'{}' is missing or null", key));
  return *value;
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::members() const {
  if (!is_object()) expected("an object");
  std::vector<std::pair<std::string_view, JsonView>> members;
  for (const auto& [key, value] : dom::object(opened(element_)))
    members.emplace_back(key, JsonView(file_, std::bit_cast<Element>(value)));
  return members;
}

std::vector<JsonView> JsonView::items() const {
  if (!is_list()) expected("a list");
  const dom::array list(opened(element_));
  std::vector<JsonView> items;
  items.reserve(list.size());
  for (const dom::element item : list) items.push_back({file_, std::bit_cast<Element>(item)});
  return items;
}

std::vector<JsonView> JsonView::items_of(std::string_view key) const {
  const std::optional<JsonView> list = find(key);
  return list ? list->items() : std::vector<JsonView>();
}

std::string_view JsonView::text() const {
  if (!opened(element_).is_string()) expected("text");
  return opened(element_).get_string().value_unsafe();
}

std::string_view JsonView::text_of(std::string_view key) const {
  const std::optional<JsonView> value = find(key);
  return value ? value->text() : "";
}

std::optional<std::string> JsonView::spelling() const {
  const dom::element value = opened(element_);
  if (value.is_string()) return std::string(text());
  if (!value.is_number()) return std::nullopt;
  return value.type() == dom::element_type::DOUBLE ? fmt::to_string(number()) : simdjson::minify(value);
}

double JsonView::number() const {
  const dom::element value = opened(element_);
  if (value.is_number()) return value.get_double().value_unsafe();
  const std::optional<double> quoted = value.is_string() ? parse_number<double>(text()) : std::nullopt;
  if (!quoted || !std::isfinite(*quoted)) expected("a finite number");
  return *quoted;
}

int JsonView::whole() const {
  const double value = number();
  if (value != std::floor(value) || value < 0 || value > std::numeric_limits<int>::max())
    expected("a whole number from 0");
  return static_cast<int>(value);
}

bool JsonView::flag() const {
  const dom::element value = opened(element_);
  if (value.is_bool()) return value.get_bool().value_unsafe();
  if (!value.is_number() || (number() != 0 && number() != 1)) expected("0, 1, false or true");
  return number() == 1;
}

void JsonView::fill(std::span<double> values) const {
  if (!is_list() || dom::array(opened(element_)).size() != values.size())
    expected(fmt::format("a list of {} numbers", values.size()));
  auto next = values.begin();
  for (const dom::element item : dom::array(opened(element_)))
    *next++ = JsonView(file_, std::bit_cast<Element>(item)).number();
}

}  // namespace reelmark::data
