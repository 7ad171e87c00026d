#pragma once

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <filesystem>
#include <sstream>

#include "reelmark/core/json.hpp"
#include "reelmark/dist/group.hpp"

// Collectives on typed values: numbers, enums, strings, paths, JSON, standard containers, and aggregates of
// these that have no base classes, C arrays or const members. JSON travels as text, so NaN arrives as null.
namespace cereal {

template <class Archive, class Struct>
  requires(std::is_class_v<Struct> && std::is_aggregate_v<Struct> && !std::ranges::range<Struct>)
void serialize(Archive& archive, Struct& value) {
  boost::pfr::for_each_field(value, [&](auto& field) { archive(field); });
}

// The value's type is a template parameter so that nothing converts to it implicitly.
template <class Archive, std::same_as<reelmark::Json> Json>
void serialize(Archive& archive, Json& json) {
  std::string text = Archive::is_saving::value ? reelmark::to_text(json) : "";
  archive(text);
  if constexpr (Archive::is_loading::value) json = Json::parse(text);
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void serialize(Archive& archive, Path& path) {
  std::string text = path.native();
  archive(text);
  if constexpr (Archive::is_loading::value) path = text;
}

}  // namespace cereal

namespace reelmark::dist {

// Unlike std::ostringstream, which doubles its buffer step by step, this copies a large array only once.
struct StringSink : std::streambuf {
  std::string bytes;

  std::streamsize xsputn(const char* data, std::streamsize size) override {
    bytes.append(data, size);
    return size;
  }
};

template <class T>
std::string encode_message(const T& value) {
  StringSink sink;
  std::ostream stream(&sink);
  cereal::BinaryOutputArchive{stream}(value);
  return std::move(sink.bytes);
}

template <class T>
T decode_message(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  T value{};
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

template <class T>
std::vector<T> decode_messages(std::vector<std::string> messages) {
  std::vector<T> values;
  for (std::string& bytes : messages) values.push_back(decode_message<T>(std::move(bytes)));
  return values;
}

// The root's value, on every rank. The root decodes the message too, so that all ranks get the same JSON.
template <class T>
T broadcast(const Group& group, T value) {
  std::string bytes = group.is_root() ? encode_message(T(std::move(value))) : "";
  return decode_message<T>(group.broadcast_bytes(std::move(bytes)));
}

// Only the root calls `compute`, and every rank gets its result.
template <class Compute>
auto from_root(const Group& group, Compute compute) {
  using T = std::decay_t<decltype(compute())>;
  return broadcast(group, group.is_root() ? T(compute()) : T());
}

// Each rank's value, in the order of the ranks. The result is empty except on the root.
template <class T>
std::vector<T> gather(const Group& group, const T& value) {
  return decode_messages<T>(group.gather_bytes(encode_message(value)));
}

template <class T>
std::vector<T> all_gather(const Group& group, const T& value) {
  return decode_messages<T>(group.all_gather_bytes(encode_message(value)));
}

}  // namespace reelmark::dist
