#include "models/recognition.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "core/json_checks.hpp"
#include "core/limits.hpp"
#include "models/families/codebases.hpp"
#include "models/model_type.hpp"
#include "models/preprocessor.hpp"
#include "models/program_recognition.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

std::string built_in_names() {
  Names names;
  for (const Architecture& architecture : architectures()) {
    if (architecture.contents == nn::Contents::values) names.push_back(architecture.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

const Architecture& named_architecture(const Setting& name) {
  const std::string chosen = name.choice(architecture_names());
  return *std::ranges::find_if(architectures(), [&](const Architecture& architecture) {
    return architecture.name == chosen || architecture.sizes.contains(chosen);
  });
}

const Architecture& architecture_of_layout(const Setting& name) {
  const std::string chosen = name.choice(layout_names());
  return *std::ranges::find_if(architectures(), [&](const Architecture& architecture) {
    return std::ranges::count(architecture.layouts, chosen, &Layout::name) > 0;
  });
}

// What a finetuning run or an export wrote beside the weights.
Json saved_network(const std::optional<nn::Checkpoint>& checkpoint) {
  if (!checkpoint || !checkpoint->texts.contains(network_text)) return Json::object();
  if (const auto format = checkpoint->texts.find("reelmark_format"); format != checkpoint->texts.end())
    require_format(checkpoint->path, parse_number<int>(format->second).value_or(0), finetuned_format);
  require_valid_json(checkpoint->texts.at(network_text), checkpoint->path.string());
  Json network = Json::parse(checkpoint->texts.at(network_text), nullptr, false);
  if (!network.is_object())
    fail<InputError>("{}: its text '{}' is not a JSON object", checkpoint->path.string(), network_text);
  return network;
}

void read_names(const Setting& saved, Recognised& found) {
  const Setting* layout = found.given.layout;
  if (const Setting* name = found.given.architecture) found.architecture = &named_architecture(*name);
  if (const Setting* kept = saved.find("layout"); layout == nullptr && kept != nullptr) {
    if (found.architecture == nullptr || found.architecture == &architecture_of_layout(*kept)) layout = kept;
  }
  if (layout == nullptr) return;
  if (found.architecture == nullptr) found.architecture = &architecture_of_layout(*layout);
  found.layout = &layout->pick(found.architecture->layouts);
  found.layout_is_stated = true;
}

bool has_part(const std::string& prefix, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return boost::contains("." + prefix, fmt::format(".{}.", part)); });
}

bool is_decoder(const std::string& prefix) {
  return prefix.ends_with("decoder.") || has_part(prefix, {"decoder_img", "decoder_vid"});
}

bool is_key_encoder(const std::string& prefix) {
  return has_part(prefix, {"encoder_k", "encoder_k_neg", "backbone_k", "key_encoder", "key_backbone",
                           "momentum_encoder"});
}

// The key's prefix, if it ends in `anchor`. Wrappers around the whole network count as part of the prefix.
std::optional<std::string> prefix_before(const std::string& anchor, const std::string& key) {
  if (!key.ends_with(anchor.substr(anchor.rfind('.') + 1)) || !nn::plain_key(key).ends_with(anchor))
    return {};
  for (std::size_t start = key.size(); start-- > 0;) {
    if ((start == 0 || key[start - 1] == '.') && nn::plain_key(key.substr(start)) == anchor)
      return key.substr(0, start);
  }
  return {};
}

// The layout of each network in a checkpoint, by its prefix.
using Candidates = std::map<std::string, const Layout*>;

Candidates candidates_of(const Architecture& architecture, const Recognised& found) {
  Candidates candidates;
  for (const Layout& layout : architecture.layouts) {
    if (found.layout != nullptr && &layout != found.layout) continue;
    for (const std::string& anchor : layout.anchors.empty() ? architecture.anchors : layout.anchors) {
      for (const auto& [key, tensor] : found.checkpoint->tensors) {
        const std::optional<std::string> prefix = prefix_before(anchor, key);
        if (prefix && !is_decoder(*prefix)) candidates.emplace(*prefix, &layout);
      }
    }
  }
  return candidates;
}

// Those that have more in common with the architecture than an anchor. There are none if the network that the
// authors evaluate is not among them, so that its twin is never taken in its place.
Candidates fitting_candidates(const Architecture& architecture, const Recognised& found) {
  Candidates fitting;
  for (const auto& [prefix, layout] : candidates_of(architecture, found)) {
    if (architecture.fits == nullptr || architecture.fits({&*found.checkpoint, prefix})) {
      fitting.emplace(prefix, layout);
    } else if (found.given.prefix == nullptr && architecture.is_evaluated != nullptr &&
               architecture.is_evaluated(found.checkpoint->tensors, prefix)) {
      return {};
    }
  }
  return fitting;
}

// The name of the architecture that a config.json's `model_type` means, or else that type itself.
std::string model_type_in(const Json& config) {
  std::string type = to_plain_text(config.value("model_type", Json("")));
  for (const Architecture& architecture : architectures()) {
    if (std::ranges::any_of(architecture.model_types,
                            [&](const std::string& start) { return type.starts_with(start); }))
      return architecture.name;
  }
  return type;
}

void find_architecture(Recognised& found) {
  const std::string type =
      is_directory(found.checkpoint->path) ? model_type_in(found.checkpoint->config) : "";
  const Setting* prefix = found.given.prefix;
  auto first = std::ranges::find_if(architectures(), [&](const Architecture& candidate) {
    return candidate.name == type && !candidates_of(candidate, found).empty();
  });
  if (first == architectures().end() && prefix != nullptr) {
    first = std::ranges::find_if(architectures(), [&](const Architecture& candidate) {
      return fitting_candidates(candidate, found).contains(stated_prefix(*prefix));
    });
  }
  if (first == architectures().end()) {
    first = std::ranges::find_if(architectures(), [&](const Architecture& candidate) {
      return !fitting_candidates(candidate, found).empty();
    });
  }
  if (first == architectures().end()) {
    const nn::NamedTensors& tensors = found.checkpoint->tensors;
    fail<InputError>(
        "{}: its keys, such as '{}', are not those of a known architecture ({}); give the model rename "
        "rules, or export the network with torch.export",
        found.origin(), tensors.empty() ? "" : found.renames.original(tensors.begin()->first),
        built_in_names());
  }
  found.architecture = &*first;
}

// Drops the config and preprocessor beside a lone checkpoint file, unless they seem to be its own.
void drop_foreign_files(Recognised& found) {
  nn::Checkpoint& checkpoint = *found.checkpoint;
  if (is_directory(checkpoint.path)) return;
  const std::string& name = found.architecture->name;
  const std::string type = model_type_in(checkpoint.config);
  const bool by_transformers = std::ranges::any_of(checkpoint.tensors, [](const auto& entry) {
    const std::string key = nn::plain_key(entry.first);
    return boost::contains(key, "embeddings.patch_embedding") || boost::contains(key, "embedder.embedder.");
  });
  const bool by_timm = is_timm_config(checkpoint.config);
  const bool owns_config =
      by_timm ? has_own_timm_config(checkpoint)
              : type == name && (by_transformers || !checkpoint.config.contains("transformers_version"));
  if ((by_timm || !type.empty()) && !owns_config) checkpoint.config = Json::object();
  if (checkpoint.preprocessor.empty() || owns_config) return;
  if (type.empty() && by_transformers && !has_foreign_preprocessor(checkpoint, name)) return;
  checkpoint.preprocessor = Json::object();
  found.assumptions.push_back(fmt::format("that the {} beside it is another model's",
                                          checkpoint.preprocessor_file.filename().string()));
}

void read_config_file(Recognised& found) {
  const nn::Checkpoint& checkpoint = *found.checkpoint;
  const std::string type = model_type_in(checkpoint.config);
  if (type.empty()) return;
  require_known_model_type(checkpoint.config, found.origin());
  if (type != found.architecture->name) {
    fail<InputError>("{}: its config.json has the model type '{}', but it is read as {}", found.origin(),
                     type, found.architecture->name);
  }
  found.config = as_settings(checkpoint.config.value("vision_config", checkpoint.config),
                             keys_of(found.architecture->config_schema()),
                             checkpoint.files.at(0).parent_path() / "config.json");
}

void find_weights(Recognised& found) {
  const Candidates candidates = candidates_of(*found.architecture, found);
  if (const Setting* prefix = found.given.prefix) {
    found.prefix = stated_prefix(*prefix);
  } else if (!candidates.empty()) {
    const Candidates fitting = fitting_candidates(*found.architecture, found);
    Names prefixes;
    for (const auto& [each, layout] : fitting.empty() ? candidates : fitting) prefixes.push_back(each);
    found.prefix = choose_prefix(prefixes, found);
  }
  found.renames.unwrap(found.prefix, found.checkpoint->tensors);
  if (found.layout != nullptr) return;
  const std::vector<Layout>& layouts = found.architecture->layouts;
  found.layout = candidates.contains(found.prefix) ? candidates.at(found.prefix) : &layouts.front();
  const nn::WeightReader weights = found.reader();
  const auto shown = std::ranges::find_if(
      layouts, [&](const Layout& layout) { return layout.shows != nullptr && layout.shows(weights); });
  if (found.has_default_layout() && shown != layouts.end()) found.layout = &*shown;
}

}  // namespace

std::string stated_prefix(const Setting& prefix) {
  const std::string text = prefix.text();
  return text.empty() || text.ends_with('.') ? text : text + '.';
}

std::string choose_prefix(Names prefixes, Recognised& found) {
  const std::string file = found.origin();
  if (std::ranges::all_of(prefixes, is_key_encoder)) {
    fail<InputError>("{}: holds only a key encoder, '{}', and it is the query encoder that is evaluated",
                     file, prefixes.at(0));
  }
  std::erase_if(prefixes, is_key_encoder);
  if (prefixes.size() == 1) return prefixes[0];
  const auto is_evaluated = [&](const std::string& prefix) {
    return found.architecture->is_evaluated != nullptr &&
           found.architecture->is_evaluated(found.checkpoint->tensors, prefix);
  };
  const auto assumed = [&](const std::string& prefix) {
    found.assumptions.push_back(
        fmt::format("the network under '{}' (prefix chooses another of {})", prefix, prefixes));
    return prefix;
  };
  if (std::ranges::count_if(prefixes, is_evaluated) == 1)
    return assumed(*std::ranges::find_if(prefixes, is_evaluated));
  // VideoMAE's scripts take `model`, whatever is saved beside it, such as its moving average.
  const auto is_model = [](const std::string& prefix) {
    return prefix.starts_with("model.") && !has_part(prefix, {"teacher"});
  };
  if (std::ranges::count_if(prefixes, is_model) == 1)
    return assumed(*std::ranges::find_if(prefixes, is_model));
  fail<InputError>("{}: holds several networks; set the model's prefix to one of {}", file, prefixes);
}

void refuse_keys(std::initializer_list<const Setting*> keys, std::string_view reason) {
  for (const Setting* given : keys) {
    if (given != nullptr) given->reject(fmt::format("has no effect {}; remove it", reason));
  }
}

const std::vector<Architecture>& architectures() {
  // The first that fits a file counts, so VindLU precedes VideoMAE, whose keys it shares, and the plain ViT
  // follows its relatives. A small ResNet may be saved beside another network, as for its sound.
  static const std::vector<Architecture> all = {
      r2plus1d_architecture(),     vindlu_architecture(),
      videomae_architecture(),     dinov2_architecture(),
      clip_architecture(),         vjepa2_architecture(),
      vjepa_architecture(),        vjepa2_1_architecture(),
      internvideo2_architecture(), dinov2_with_registers_architecture(),
      dinov3_architecture(),       perception_encoder_architecture(),
      siglip_architecture(),       vit_architecture(),
      resnet3d_architecture(),     resnet_architecture(),
      exported_architecture(),     torchscript_architecture(),
      aoti_architecture()};
  return all;
}

void require_known_model_type(const Json& config, const std::string& origin) {
  const std::string type = model_type_in(config);
  const auto is_it = [&](const Architecture& known) {
    return known.contents == nn::Contents::values && known.name == type;
  };
  if (!type.empty() && std::ranges::none_of(architectures(), is_it))
    fail<InputError>("{}: the model type '{}' is not one of {}", origin, type, built_in_names());
}

nn::WeightReader Recognised::reader() const {
  return {checkpoint ? &*checkpoint : nullptr,
          prefix,
          Options(config),
          {.layout = layout->name,
           .layout_is_stated = layout_is_stated,
           .spell = checkpoint ? layout->spell : nullptr,
           .renames = &renames,
           .chosen = chosen}};
}

bool Recognised::is_contrastive_encoder() const {
  return has_part(prefix, {"encoder_q", "backbone_q", "query_encoder"});
}

Recognised recognise(std::optional<nn::Checkpoint> checkpoint, const Setting& settings) {
  const ModelOptions given{Options(settings)};
  Recognised found{.given = given,
                   .checkpoint = std::move(checkpoint),
                   .config = {.key = settings.key, .origin = settings.origin}};
  if (found.checkpoint) adopt_timm_preprocessor(*found.checkpoint);
  Json saved = saved_network(found.checkpoint);
  read_names(as_settings(saved, {"layout"}, found.origin()), found);
  if (has_graph(found)) {
    find_graph_weights(found);
    saved = saved_network(found.checkpoint);  // A state dict now has its graph's.
    ask_for_colours(found);
    drop_foreign_files(found);
  } else if (!found.checkpoint) {
    if (found.architecture == nullptr || found.architecture->contents != nn::Contents::values)
      settings.reject(fmt::format("random weights need an architecture: {}", built_in_names()));
    refuse_keys({given.prefix, given.rename, given.ignore}, "on random weights");
  } else if (runs_as_program(found)) {
    refuse_keys({given.prefix, given.rename, given.ignore, given.seed}, "on an exported program");
    found.checkpoint->tensors.clear();
    ask_for_colours(found);
    drop_foreign_files(found);
  } else {
    refuse_keys({given.seed}, "on weights that are loaded");
    if (given.rename != nullptr) found.renames = nn::Renames(*given.rename, found.checkpoint->tensors);
    if (found.architecture == nullptr) find_architecture(found);
    drop_foreign_files(found);
    read_config_file(found);
    find_weights(found);
  }
  const Architecture& architecture = *found.architecture;
  if (found.layout == nullptr) found.layout = &architecture.layouts.front();

  const Names config_keys = keys_of(architecture.config_schema());
  found.config.merge(as_settings(saved.value("config", Json()), config_keys, found.origin()));
  if (const Setting* name = given.architecture; name != nullptr && name->text() != architecture.name)
    found.config.merge(parse_toml(architecture.sizes.at(name->text()), name->origin, {}, false));
  if (given.config != nullptr) {
    given.config->allow_keys(config_keys);
    found.config.merge(*given.config);
    found.chosen = names_of(given.config->entries());
  }
  found.saved_view = as_settings(saved.value("view", Json()), View::keys(), found.origin());
  return found;
}

}  // namespace reelmark::models
