#include "nn/checkpoints/exported_archive.hpp"

#include "core/json_checks.hpp"
#include "nn/checkpoints/pickled_tensors.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

constexpr int known_schema = 8;

// A node's metadata has the paths and lines of the code that made it, and is most of the file.
void drop_metadata(GraphJson& graph) {
  for (GraphJson& node : graph.at("nodes")) {
    node.erase("metadata");
    for (GraphJson& input : node.at("inputs")) {
      if (GraphJson& argument = input.at("arg"); argument.contains("as_graph"))
        drop_metadata(argument.at("as_graph").at("graph"));
    }
  }
  for (GraphJson& meta : graph.at("tensor_values"))
    meta = {{"dtype", meta.at("dtype")}, {"sizes", meta.at("sizes")}};
  for (const char* key : {"sym_int_values", "sym_bool_values", "sym_float_values"}) graph.erase(key);
}

TensorLayout layout_in(const GraphJson& meta) {
  const auto counts = [&](const char* key) {
    std::vector<std::int64_t> values;
    for (const GraphJson& each : meta.at(key)) values.push_back(count_in(each.at("as_int")));
    return values;
  };
  return {.type = exported_type(meta.at("dtype")),
          .offset = count_in(meta.at("storage_offset").at("as_int")),
          .sizes = counts("sizes"),
          .strides = counts("strides")};
}

// The name of the archive's one program.
std::string program_name(const Records& records) {
  constexpr std::string_view folder = "models/";
  Names found;
  for (const std::string& name : records.names) {
    if (name.starts_with(folder) && name.ends_with(".json")) found.push_back(fs::path(name).stem());
  }
  if (found.size() != 1)
    fail<InputError>("holds {}; save one with torch.export.save", counted(found.size(), "exported program"));
  return found[0];
}

SavedValues read_records(const Records& records, FileViews& views) {
  const std::string name = program_name(records);
  const std::string weights_config = fmt::format("data/weights/{}_weights_config.json", name);
  if (std::ranges::count(records.names, weights_config) == 0)
    fail<InputError>(
        "is from an older torch.export.save, which pickles the weights; use PyTorch 2.10 or later");
  GraphJson whole = parse_graph_json(records.bytes(fmt::format("models/{}.json", name)));
  if (const std::int64_t major = integer_in(whole.at("schema_version").at("major")); major != known_schema) {
    fail<InputError>("has version {} of PyTorch's export format, and only version {} is known", major,
                     known_schema);
  }
  GraphJson& module = whole.at("graph_module");
  drop_metadata(module.at("graph"));
  GraphJson kept = {{"graph", std::move(module.at("graph"))},
                    {"signature", std::move(module.at("signature"))},
                    {"range_constraints", std::move(whole.at("range_constraints"))},
                    {"tied", GraphJson::object()},
                    {"frozen", GraphJson::object()}};

  SavedValues values;
  std::map<std::string, std::string> first_names;  // By the record and the layout.
  for (const std::string folder : {"weights", "constants"}) {
    const GraphJson config =
        parse_graph_json(records.bytes(fmt::format("data/{0}/{1}_{0}_config.json", folder, name)));
    for (const auto& [key, payload] : config.at("config").items()) {
      if (payload.at("use_pickle").get<bool>())
        fail<InputError>("holds '{}' as a pickled object, such as a quantised tensor; export plain tensors",
                         key);
      const std::string record = payload.at("path_name");
      const GraphJson& meta = payload.at("tensor_meta");
      const std::string_view bytes = records.bytes(fmt::format("data/{}/{}", folder, record));
      const TensorLayout layout = layout_in(meta);
      if (bytes.empty() && std::ranges::count(layout.sizes, 0) == 0)
        fail<InputError>("has no values for '{}'; export a network that is not on the meta device", key);
      const bool is_weight = folder == "weights";
      values.tensors[is_weight ? key : graph_constant_prefix + key] = views.tensor(bytes, layout);
      if (!is_weight) continue;
      if (const auto [first, is_new] = first_names.emplace(record + meta.dump(), key); !is_new)
        kept["tied"][key] = first->second;
      if (payload.at("is_param").get<bool>() && !meta.at("requires_grad").get<bool>())
        kept["frozen"][key] = true;
    }
  }
  for (const std::string& record : records.names) {
    if (record.starts_with("extra/reelmark"))
      values.texts[fs::path(record).filename()] = records.bytes(record);
  }
  values.texts[graph_text] = kept.dump();
  return values;
}

}  // namespace

SavedValues read_exported_archive(FileViews& views) {
  try {
    return read_records(zip_records(views.file()), views);
  } catch (const GraphJson::exception& error) {
    fail<InputError>("is damaged: {}", error.what());
  }
}

GraphJson parse_graph_json(std::string_view text) {
  require_valid_json(text, "its graph");
  return GraphJson::parse(text);
}

std::int64_t integer_in(const GraphJson& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX))
    fail<InputError>("is damaged: its graph has something else in place of a whole number");
  return json.get<std::int64_t>();
}

std::int64_t count_in(const GraphJson& json) {
  if (integer_in(json) < 0) fail<InputError>("is damaged: its graph has a negative size");
  return integer_in(json);
}

at::ScalarType exported_type(const GraphJson& code) {
  constexpr std::array types = {at::kByte,        at::kChar,         at::kShort,         at::kInt,
                                at::kLong,        at::kHalf,         at::kFloat,         at::kDouble,
                                at::kComplexHalf, at::kComplexFloat, at::kComplexDouble, at::kBool,
                                at::kBFloat16};
  const std::int64_t number = integer_in(code);
  if (number < 1 || number > std::ssize(types))
    fail<InputError>("has a tensor of PyTorch's type number {}, such as an 8-bit float; export it in fp32",
                     number);
  return types.at(number - 1);
}

}  // namespace reelmark::nn
