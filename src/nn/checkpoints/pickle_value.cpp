#include "nn/checkpoints/pickle.hpp"
#include "core/error.hpp"

namespace reelmark::pickle {
namespace {

constexpr std::size_t max_axes = 64;

[[noreturn]] void expected(std::string_view what) {
  fail<InputError>("is damaged: its pickle has something else in place of {}", what);
}

}  // namespace

bool Value::names(std::string_view package, std::string_view name) const {
  if (kind != Kind::global || text != name) return false;
  const std::string_view path = source->text;
  return path.starts_with(package) && (path.size() == package.size() || path[package.size()] == '.');
}

const Value& Value::at(std::size_t index) const {
  if (!is_sequence() || index >= items.size()) expected(fmt::format("a tuple of {} or more", index + 1));
  return *items[index];
}

std::string_view Value::as_text() const {
  if (kind != Kind::text) expected("a string");
  return text;
}

std::int64_t Value::as_count() const {
  if (kind != Kind::integer || integer < 0) expected("a size, a stride or an offset");
  return integer;
}

std::vector<std::int64_t> Value::as_shape() const {
  if (!is_sequence() || items.size() > max_axes) expected("a shape");
  std::vector<std::int64_t> shape;
  for (const Value* item : items) shape.push_back(item->as_count());
  return shape;
}

}  // namespace reelmark::pickle
