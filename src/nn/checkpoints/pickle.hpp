#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "reelmark/core/layers.hpp"

// A pickle as an inert graph: where Python would call something, the call is only written down.
// Errors are InputErrors that leave naming the file to the caller.
namespace reelmark::nn::pickle {

// `opaque` is whatever no reader needs: None, floats, sets, integers beyond 64 bits.
enum class Kind : std::uint8_t { opaque, integer, text, bytes, tuple, list, dict, global, call, persistent };

struct Value {
  Kind kind = Kind::opaque;
  std::int64_t integer = 0;
  std::string_view text;             // Of a string, of bytes, of a long integer; a global's name.
  std::vector<const Value*> items;   // Keys and values alternate in a dict and in the result of a call.
  const Value* source = nullptr;     // A global's module, or what a call calls.
  const Value* arguments = nullptr;  // A call's, or the content of a persistent id.
  const Value* state = nullptr;      // What a call's result is then given.

  bool is_sequence() const { return kind == Kind::tuple || kind == Kind::list; }
  // `package` is the global's module or one that contains it, since libraries move their functions about.
  bool names(std::string_view package, std::string_view name) const;
  bool calls(std::string_view package, std::string_view name) const {
    return kind == Kind::call && source->names(package, name);
  }

  // at() and the as_*() accessors throw if the value is of another kind.
  const Value& at(std::size_t index) const;
  std::string_view as_text() const;
  std::int64_t as_count() const;
  std::vector<std::int64_t> as_shape() const;
};

struct Pickle {
  Pickle() = default;
  // A copy would point into the original. A deque's move allocates.
  Pickle(Pickle&&) noexcept(false) = default;
  Pickle& operator=(Pickle&&) = default;

  std::deque<Value> values;  // A flat list, so that cycles and deep nesting are safe to destroy.
  const Value* root = nullptr;
};

// Removes `count` bytes from the front of `input` and returns them.
std::string_view take(std::string_view& input, std::uint64_t count);
// Removes and returns a little-endian number of up to 8 bytes.
std::uint64_t take_number(std::string_view& input, std::size_t width);
// Removes and returns one pickle, of protocol 2 to 5. Its strings are views of `input`.
Pickle take_pickle(std::string_view& input);

}  // namespace reelmark::nn::pickle
