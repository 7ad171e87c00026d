#pragma once

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <filesystem>
#include <sstream>

#include "core/json.hpp"
#include "dist/group.hpp"

// Collectives on typed values: numbers, strings, paths, JSON, standard containers and plain structs of these.
namespace cereal {

template <class Archive, class Struct>
  requires(std::is_class_v<Struct> && std::is_aggregate_v<Struct> && !std::ranges::range<Struct>)
void serialize(Archive& archive, Struct& value) {
  boost::pfr::for_each_field(value, archive);
}

template <class Archive, std::same_as<reelmark::Json> Json>
void save(Archive& archive, const Json& json) {
  archive(reelmark::to_text(json));
}

template <class Archive, std::same_as<reelmark::Json> Json>
void load(Archive& archive, Json& json) {
  std::string text;
  archive(text);
  json = Json::parse(text);
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void save(Archive& archive, const Path& path) {
  archive(path.native());
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void load(Archive& archive, Path& path) {
  std::string text;
  archive(text);
  path = text;
}

}  // namespace cereal

namespace reelmark {

template <class T>
std::string encode_message(const T& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(value);
  return std::move(bytes).str();
}

template <class T>
T decode_message(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  T value{};
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

// The root's value, on every rank.
template <class T>
T broadcast(const Group& group, T value) {
  std::string bytes = group.broadcast_bytes(group.is_root() && group.size() > 1 ? encode_message(value) : "");
  return group.is_root() ? std::move(value) : decode_message<T>(std::move(bytes));
}

// Only the root calls `compute`, and every rank gets its result.
template <class Compute>
auto from_root(const Group& group, Compute compute) {
  return broadcast(group, group.is_root() ? compute() : decltype(compute()){});
}

// Each rank's value, in the order of the ranks. The result is empty except on the root.
template <class T>
std::vector<T> gather(const Group& group, const T& value) {
  std::vector<T> all;
  for (std::string& bytes : group.gather_bytes(encode_message(value))) all.push_back(decode_message<T>(std::move(bytes)));
  return all;
}

template <class T>
std::vector<T> all_gather(const Group& group, const T& value) {
  std::vector<T> all;
  for (std::string& bytes : group.all_gather_bytes(encode_message(value))) all.push_back(decode_message<T>(std::move(bytes)));
  return all;
}

}  // namespace reelmark
