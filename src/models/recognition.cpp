#include "recognition.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "preprocessor.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/limits.hpp"

namespace reelmark {
namespace {

const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = {
      r2plus1d_architecture(), videomae_architecture(),    dinov2_architecture(), clip_architecture(),
      vjepa2_architecture(),   torchscript_architecture(), aoti_architecture()};
  return all;
}

std::string built_in_names() {
  Names names;
  for (const Architecture& architecture : architectures()) {
    if (architecture.contents == Contents::values) names.push_back(architecture.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

const Architecture& named_architecture(const Setting& name) {
  Names known = names_of(architectures());
  for (const Architecture& architecture : architectures()) {
    for (const auto& [size, config] : architecture.sizes) known.push_back(size);
  }
  const std::string chosen = name.choice(known);
  return *std::ranges::find_if(architectures(), [&](const Architecture& architecture) {
    return architecture.name == chosen || architecture.sizes.contains(chosen);
  });
}

const Architecture& architecture_of_layout(const Setting& name) {
  std::map<std::string, const Architecture*> owners;
  Names known;
  for (const Architecture& architecture : architectures()) {
    if (architecture.contents != Contents::values) continue;
    for (const Layout& layout : architecture.layouts) owners[known.emplace_back(layout.name)] = &architecture;
  }
  return *owners.at(name.choice(known));
}

// What a finetuning run wrote beside its weights.
Json saved_network(const std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint || !checkpoint->texts.contains(network_text)) return Json::object();
  if (const auto format = checkpoint->texts.find("reelmark_format"); format != checkpoint->texts.end())
    require_format(checkpoint->path, parse_number<int>(format->second).value_or(0), finetuned_format);
  require_shallow(checkpoint->texts.at(network_text), checkpoint->path.string());
  Json network = Json::parse(checkpoint->texts.at(network_text), nullptr, false);
  if (!network.is_object())
    fail<InputError>("{}: its text '{}' is not a JSON object", checkpoint->path.string(), network_text);
  return network;
}

void read_names(const Setting& settings, const Setting& saved, Recognised& found) {
  const Setting* layout = settings.find("layout");
  if (const Setting* name = settings.find("architecture")) found.architecture = &named_architecture(*name);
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

// By prefix.
using Candidates = std::map<std::string, const Layout*>;

Candidates candidates_of(const Architecture& architecture, const Recognised& found) {
  Candidates candidates;
  for (const Layout& layout : architecture.layouts) {
    if (found.layout != nullptr && &layout != found.layout) continue;
    for (const std::string& anchor : layout.anchors.empty() ? architecture.anchors : layout.anchors) {
      for (const auto& [key, tensor] : found.checkpoint->tensors) {
        if (!key.ends_with(anchor)) continue;
        const std::string prefix = key.substr(0, key.size() - anchor.size());
        if ((prefix.empty() || prefix.ends_with('.')) && !is_decoder(prefix))
          candidates.emplace(prefix, &layout);
      }
    }
  }
  return candidates;
}

std::string choose_prefix(const Candidates& candidates, const Architecture& architecture,
                          const std::string& file) {
  Names prefixes;
  for (const auto& [prefix, layout] : candidates) {
    if (!is_key_encoder(prefix)) prefixes.push_back(prefix);
  }
  if (prefixes.empty()) {
    fail<InputError>("{}: holds only a key encoder, '{}', and it is the query encoder that is evaluated",
                     file, candidates.begin()->first);
  }
  if (prefixes.size() == 1) return prefixes[0];
  const auto is_usual = [&](const std::string& prefix) {
    return !architecture.usual_container.empty() && has_part(prefix, {architecture.usual_container});
  };
  if (std::ranges::count_if(prefixes, is_usual) == 1) return *std::ranges::find_if(prefixes, is_usual);
  // VideoMAE's scripts take `model`, whatever is saved beside it, such as its moving average.
  const auto is_model = [](const std::string& prefix) {
    return prefix.starts_with("model.") && !has_part(prefix, {"teacher"});
  };
  if (std::ranges::count_if(prefixes, is_model) == 1) return *std::ranges::find_if(prefixes, is_model);
  fail<InputError>("{}: holds several networks; set the model's prefix to one of {}", file, prefixes);
}

// Code runs only if the model names its kind. Returns whether it does.
bool runs_as_program(const Recognised& found) {
  const Checkpoint& checkpoint = *found.checkpoint;
  const std::string file = checkpoint.path.string();
  const Contents contents =
      checkpoint.files.size() == 1 ? contents_of(checkpoint.files[0]) : Contents::values;
  const Contents wanted = found.architecture != nullptr ? found.architecture->contents : Contents::values;
  if (contents == wanted) return contents != Contents::values;
  if (contents == Contents::values)
    fail<InputError>("{}: holds only weights, so its architecture cannot be \"{}\"", file,
                     found.architecture->name);
  if (contents == Contents::exported_graph) {
    fail<InputError>(
        "{}: is from torch.export.save, which only Python runs; package it with "
        "torch._inductor.aoti_compile_and_package and set architecture = \"aoti\"",
        file);
  }
  // Keys do not show what an archive's code does with them, so only OpenAI's CLIP files are taken on trust.
  const bool is_script = contents == Contents::torchscript;
  const bool is_clip =
      checkpoint.tensors.contains("visual.class_embedding") && checkpoint.tensors.contains("logit_scale");
  if (is_script && wanted == Contents::values && (found.architecture != nullptr || is_clip)) return false;
  fail<InputError>("{}: is {}, which holds code; it runs only if the model says architecture = \"{}\"", file,
                   is_script ? "a TorchScript archive" : "an AOTInductor package",
                   is_script ? "torchscript" : "aoti");
}

void find_architecture(Recognised& found) {
  const auto fits = [&](const Architecture& candidate) { return !candidates_of(candidate, found).empty(); };
  const auto first = std::ranges::find_if(architectures(), fits);
  if (first == architectures().end()) {
    const NamedTensors& tensors = found.checkpoint->tensors;
    fail<InputError>(
        "{}: its keys, such as '{}', are not those of a known architecture ({}); give the model rename "
        "rules, or "
        "export the network as TorchScript",
        found.origin(), tensors.empty() ? "" : found.renames.original(tensors.begin()->first),
        built_in_names());
  }
  found.architecture = &*first;
}

void read_config_file(Recognised& found) {
  const Checkpoint& checkpoint = *found.checkpoint;
  std::string type = to_plain_text(checkpoint.config.value("model_type", Json("")));
  if (type == "clip_vision_model") type = "clip";
  // Beside a lone file, a config.json of another kind may well be something else's.
  if (type == found.architecture->name) {
    found.config =
        as_settings(checkpoint.config.value("vision_config", checkpoint.config),
                    found.architecture->config_keys, checkpoint.files.at(0).parent_path() / "config.json");
  } else if (!type.empty() && is_directory(checkpoint.path)) {
    fail<InputError>("{}: the model type '{}' is not one of {}", found.origin(), type, built_in_names());
  }
}

void find_weights(const Setting& settings, Recognised& found) {
  const Candidates candidates = candidates_of(*found.architecture, found);
  if (const Setting* prefix = settings.find("prefix")) {
    found.prefix = prefix->text();
    if (!found.prefix.empty() && !found.prefix.ends_with('.')) found.prefix += '.';
  } else if (!candidates.empty()) {
    found.prefix = choose_prefix(candidates, *found.architecture, found.origin());
  }
  if (found.layout != nullptr) return;
  const std::vector<Layout>& layouts = found.architecture->layouts;
  found.layout = candidates.contains(found.prefix) ? candidates.at(found.prefix) : &layouts.front();
  const nn::WeightReader weights = found.reader();
  const auto shown = std::ranges::find_if(
      layouts, [&](const Layout& layout) { return layout.shows != nullptr && layout.shows(weights); });
  if (found.has_usual_layout() && shown != layouts.end()) found.layout = &*shown;
}

}  // namespace

nn::WeightReader Recognised::reader() const {
  return {checkpoint ? &*checkpoint : nullptr,
          prefix,
          config,
          {.layout = layout->name,
           .layout_is_stated = layout_is_stated,
           .spell = checkpoint ? layout->spell : nullptr,
           .renames = &renames}};
}

bool Recognised::is_contrastive_encoder() const {
  return has_part(prefix, {"encoder_q", "backbone_q", "query_encoder"});
}

Recognised recognise(std::optional<Checkpoint> checkpoint, const Setting& settings) {
  Recognised found{.checkpoint = std::move(checkpoint),
                   .config = {.key = settings.key, .origin = settings.origin}};
  const Json saved = saved_network(found.checkpoint);
  read_names(settings, as_settings(saved, {"layout"}, found.origin()), found);
  if (!found.checkpoint) {
    if (found.architecture == nullptr || found.architecture->contents != Contents::values)
      settings.reject(fmt::format("random weights need an architecture: {}", built_in_names()));
  } else if (runs_as_program(found)) {
    found.checkpoint->tensors.clear();
  } else {
    if (const Setting* rules = settings.find("rename"))
      found.renames = nn::Renames(*rules, found.checkpoint->tensors);
    if (found.architecture == nullptr) find_architecture(found);
    read_config_file(found);
    find_weights(settings, found);
  }
  const Architecture& architecture = *found.architecture;
  if (found.layout == nullptr) found.layout = &architecture.layouts.front();

  found.config.merge(as_settings(saved.value("config", Json()), architecture.config_keys, found.origin()));
  if (const Setting* name = settings.find("architecture");
      name != nullptr && name->text() != architecture.name)
    found.config.merge(parse_toml(architecture.sizes.at(name->text()), name->origin, {}, false));
  if (const Setting* config = settings.find("config")) {
    config->allow_keys(architecture.config_keys);
    found.config.merge(*config);
  }

  found.view = parse_toml(found.layout->colours, found.origin(), {}, false);
  if (found.checkpoint) found.view.merge(preprocessor_colours(*found.checkpoint));
  found.view.merge(as_settings(saved.value("view", Json()), View::keys(), found.origin()));
  return found;
}

}  // namespace reelmark
