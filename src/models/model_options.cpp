#include <fmt/ranges.h>

#include "models/recognition.hpp"

namespace reelmark::models {
namespace {

Schema model_table_schema() {
  return Options::describe([](const Options& options) { const ModelOptions declared(options); });
}

}  // namespace

Names architecture_names() {
  Names names = names_of(architectures());
  for (const Architecture& architecture : architectures()) {
    for (const auto& [size, config] : architecture.sizes) names.push_back(size);
  }
  return names;
}

Names layout_names() {
  Names names;
  for (const Architecture& architecture : architectures()) {
    if (architecture.contents != nn::Contents::values) continue;
    for (const Layout& layout : architecture.layouts) names.push_back(layout.name);
  }
  return names;
}

ModelOptions::ModelOptions(Options source) : options(std::move(source)) {
  const auto declare = [&](const char* key, const std::string& values, const char* fallback, auto help) {
    return options.declare({.key = key, .help = help, .values = values, .fallback_text = fallback});
  };
  const auto any_of = [](const Names& names) { return fmt::format("`{}`", fmt::join(names, "`, `")); };
  architecture = declare("architecture", any_of(architecture_names()), "From the checkpoint",
                         "This names the network, and a name with a size also sets that size's config. "
                         "Random weights, TorchScript and AOTInductor need it.");
  layout = declare("layout", any_of(layout_names()), "From the checkpoint",
                   "This names the codebase's variant of the network, where the keys cannot tell it.");
  graph =
      declare("graph", "A `.pt2` file from `torch.export.save`", "None",
              "The weights are then an ordinary state dict for this graph, which makes a glob of a training "
              "run's checkpoints a sweep.");
  prefix = declare("prefix", "Text", "From the checkpoint",
                   "This chooses among several networks in one file by the start of their keys, such as "
                   "`student.`, after any renaming.");
  rename = declare("rename", "A table from text to text", "None",
                   "Each entry replaces the start of the checkpoint's keys, and the longest that fits a key "
                   "counts. An entry that fits no key is an error.");
  config = declare("config", "A table", "None",
                   "Its keys override `config.json` and the sizes that the weights show. A key that has no "
                   "effect on the network is an error.");
  ignore = options.declare({.key = "ignore",
                            .help = "Weights whose keys start with one of these, such as `head.`, may go "
                                    "unused. An entry that fits no unused weight is an error.",
                            .values = "Text, or a list of texts",
                            .is_list = true});
  seed = declare("seed", "A whole number from 0", "The job's",
                 "Random weights are drawn from this seed. With any other weights it is an error.");
}

Schema Architecture::config_schema() const {
  if (family == Model::Family::program) return {};
  return Options::describe([&](const Options& config) {
    for (const Layout& layout : layouts) {
      nn::WeightReader reader(nullptr, "", config, {.layout = layout.name});
      build(reader);
    }
  });
}

const Names& Model::keys() {
  static const Names keys = keys_of(model_table_schema());
  return keys;
}

const Schema& Model::schema() {
  static const Schema schema = [] {
    Schema all = model_table_schema();
    std::map<std::string, Names> users;
    for (const Architecture& architecture : architectures()) {
      for (OptionInfo option : architecture.config_schema()) {
        option.key.insert(0, "config.");
        option.fallback_text = "From the checkpoint, or as published";
        if (!users.contains(option.key)) all.push_back(option);
        users[option.key].push_back(architecture.name);
      }
    }
    for (OptionInfo& option : all) {
      if (users.contains(option.key))
        option.help += fmt::format(" It applies to `{}`.", fmt::join(users[option.key], "`, `"));
    }
    return all;
  }();
  return schema;
}

}  // namespace reelmark::models
