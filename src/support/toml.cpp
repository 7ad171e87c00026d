#include <toml++/toml.h>

#include <algorithm>

#include "reelmark/support/error.hpp"
#include "reelmark/support/setting.hpp"

namespace reelmark {
namespace {

struct Source {
  std::string origin;
  std::filesystem::path folder;
  bool numbered;

  std::string place(const toml::source_region& region) const {
    return numbered ? fmt::format("{}:{}", origin, region.begin.line) : origin;
  }
};

Setting convert(const toml::node& node, const std::string& name, const std::string& key,
                const Source& source) {
  Setting setting{.kind = Setting::Kind::value,
                  .name = name,
                  .key = key,
                  .origin = key.empty() ? source.origin : source.place(node.source()),
                  .folder = source.folder};
  if (const toml::table* table = node.as_table()) {
    setting.kind = Setting::Kind::table;
    // toml++ sorts keys, but results should come in the order in which the job was written.
    std::vector<const toml::key*> keys;
    for (const auto& entry : *table) keys.push_back(&entry.first);
    std::ranges::stable_sort(keys, [](auto* a, auto* b) { return a->source().begin < b->source().begin; });
    for (const toml::key* child : keys) {
      const std::string child_name(child->str());
      const std::string child_key = key.empty() ? child_name : fmt::format("{}.{}", key, child_name);
      setting.children.push_back(convert(table->at(child_name), child_name, child_key, source));
    }
  } else if (const toml::array* list = node.as_array()) {
    setting.kind = Setting::Kind::list;
    for (const toml::node& item : *list) setting.children.push_back(convert(item, name, key, source));
  } else if (node.is_string()) {
    setting.value = node.ref<std::string>();
  } else if (node.is_integer()) {
    setting.value = node.ref<std::int64_t>();
  } else if (node.is_floating_point()) {
    setting.value = node.ref<double>();
  } else if (node.is_boolean()) {
    setting.value = node.ref<bool>();
  } else {
    setting.reject("no key takes a date or a time; put text in quotes");
  }
  return setting;
}

}  // namespace

Setting parse_toml(std::string_view text, const std::string& origin, const std::filesystem::path& folder,
                   bool numbered) {
  const Source source{.origin = origin, .folder = folder, .numbered = numbered};
  try {
    return convert(toml::parse(text), "", "", source);
  } catch (const toml::parse_error& error) {
    fail<InputError>("{}: {}", source.place(error.source()), error.description());
  }
}

}  // namespace reelmark
