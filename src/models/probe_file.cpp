#include "models/probe_file.hpp"

#include "core/json_checks.hpp"
#include "core/limits.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

constexpr const char* protocol_text = "reelmark.probe";
constexpr std::int64_t published_probe_heads = 16;

std::optional<ProbeProtocol> stated_protocol(const nn::Checkpoint& checkpoint) {
  const auto text = checkpoint.texts.find(protocol_text);
  if (text == checkpoint.texts.end()) return std::nullopt;
  const std::string file = checkpoint.path.string();
  if (const auto format = checkpoint.texts.find("reelmark_format"); format != checkpoint.texts.end())
    require_format(file, parse_number<int>(format->second).value_or(0), probe_format);
  require_valid_json(text->second, file);
  try {
    const Json json = Json::parse(text->second);
    return ProbeProtocol{.heads = json.at("heads"),
                         .classes = json.at("classes"),
                         .view = json.at("view"),
                         .layers = json.at("layers"),
                         .backbone = json.at("backbone")};
  } catch (const Json::exception& error) {
    fail<InputError>("{}: its text '{}' is damaged: {}", file, protocol_text, error.what());
  }
}

// Meta's training saves its whole grid, in the grid's order, and does not say which probe did best.
std::string chosen_probe(const nn::Checkpoint& checkpoint, const ProbeOptions& options) {
  const std::string query = AttentiveKeys().query;
  Names prefixes;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    if (("." + key).ends_with("." + query)) prefixes.push_back(key.substr(0, key.size() - query.size()));
  }
  std::ranges::sort(prefixes, natural_less);
  const std::string file = checkpoint.path.string();
  if (prefixes.empty())
    options.file->reject(
        fmt::format("{} has no attentive probe, which would have the weight '{}'", file, query));
  if (options.index) return prefixes[options.index->integer(0, std::ssize(prefixes) - 1)];
  if (prefixes.size() > 1) {
    options.file->reject(fmt::format("{} has {} probes; set the model's probe_index, from 0 to {}", file,
                                     prefixes.size(), prefixes.size() - 1));
  }
  return prefixes[0];
}

}  // namespace

ProbeOptions::ProbeOptions(const Options& options)
    : file(options.file("probe",
                        "An attentive probe for this network, which `classify` then scores. It is one "
                        "of Meta's files, or one that the task `attentive` saved.")) {
  const auto number = [&](OptionInfo info) -> std::optional<Setting> {
    const Setting* given = options.declare(std::move(info));
    if (given != nullptr && !file) given->reject("has no effect without a probe; remove it");
    return given != nullptr ? std::optional(*given) : std::nullopt;
  };
  index = number({.key = "probe_index",
                  .help = "Chooses among several probes in one file.",
                  .values = "A whole number from 0",
                  .fallback_text = "Required if there are several"});
  heads = number({.key = "probe_heads",
                  .help = "The probe's attention has this many heads, which its weights do not show.",
                  .values = "A whole number from 1",
                  .fallback_text = "As the file states, or else Meta's 16"});
}

ProbeFile ProbeFile::open(const ProbeOptions& options) {
  ProbeFile probe{.checkpoint = nn::open_checkpoint(options.file->path())};
  const std::string file = probe.checkpoint.path.string();
  probe.prefix = chosen_probe(probe.checkpoint, options);
  probe.protocol = stated_protocol(probe.checkpoint);
  nn::WeightReader reader(&probe.checkpoint, probe.prefix);
  ProbeShape& shape = probe.shape = measure_probe(reader, {});
  shape.heads = probe.protocol ? probe.protocol->heads : published_probe_heads;
  if (options.heads) shape.heads = options.heads->integer(1);
  if (shape.heads < 1 || shape.width % shape.heads != 0) {
    fail<InputError>("{}: {} heads do not divide a width of {}; set the model's probe_heads", file,
                     shape.heads, shape.width);
  }
  if (probe.protocol && std::ssize(probe.protocol->classes) != shape.classes)
    fail<InputError>("{}: does not name each of its {} classes", file, shape.classes);
  nn::WeightList weights;
  reader.reporting_all_mismatches([&] { take_probe(reader, weights, "", shape); });
  for (const std::string& key : reader.left_over()) {
    // V-JEPA 1 stores a projection that it never applies.
    if (key.starts_with(probe.prefix) && key.find(".xattn.proj.") == std::string::npos)
      fail<InputError>("{}: the weight '{}' has no place in an attentive probe", file, key);
  }
  return probe;
}

void write_probe_file(const std::filesystem::path& file, nn::NamedTensors weights,
                      const ProbeProtocol& protocol) {
  const Json stated = {{"heads", protocol.heads},
                       {"classes", protocol.classes},
                       {"view", protocol.view},
                       {"layers", protocol.layers},
                       {"backbone", protocol.backbone}};
  nn::SavedValues saved{
      .tensors = std::move(weights),
      .texts = {{"reelmark_format", std::to_string(probe_format)}, {protocol_text, to_text(stated)}}};
  saved.texts["checksum"] = nn::checksum_of(saved);
  nn::write_safetensors(file, saved);
}

}  // namespace reelmark::models
