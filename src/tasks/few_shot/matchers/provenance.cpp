#include "tasks/few_shot/matchers/provenance.hpp"

#include <spdlog/spdlog.h>

#include <set>

#include "core/json_checks.hpp"
#include "data/published_splits.hpp"
#include "nn/checkpoints/checkpoint.hpp"

namespace reelmark::tasks {
namespace {

constexpr const char* record_key = "reelmark_provenance";

std::string short_identity(const Graph& graph, std::size_t video) {
  return graph.identity(video).hex().substr(0, 16);
}

// Null for weights that Reelmark did not train.
Json record_of(const nn::Checkpoint& weights) {
  const auto found = weights.texts.find(record_key);
  if (found == weights.texts.end()) return {};
  require_valid_json(found->second, weights.path.string());
  Json record = Json::parse(found->second, nullptr, false);
  if (!record.is_object()) fail<InputError>("{}: its record of training is damaged", weights.path.string());
  return record;
}

// One value of the YAML that Trokens' authors store as `cfg`, whose sections start at the margin.
std::string configured(const nn::Checkpoint& weights, std::string_view section, const std::string& key) {
  const auto found = weights.texts.find("cfg");
  std::string_view within;
  for (const std::string_view line :
       lines_of(found != weights.texts.end() ? found->second : std::string_view())) {
    if (!line.starts_with(' ')) within = line.substr(0, line.find(':'));
    if (within == section && line.starts_with("  " + key + ":"))
      return lower_case(trimmed(line.substr(key.size() + 3)));
  }
  return "";
}

std::string configured_split(const nn::Checkpoint& weights) {
  const std::string dataset = configured(weights, "TRAIN", "DATASET");
  if (dataset == "ssv2") return configured(weights, "SSV2", "SPLIT");
  return dataset == "k400" ? "kinetics100_cmn" : dataset;
}

}  // namespace

std::map<std::string, std::string> provenance_texts(const Graph& graph, std::span<const std::size_t> videos,
                                                    const std::string& published, const Json& training_key) {
  std::set<std::string> classes;
  Names identities;
  for (const std::size_t video : videos) {
    classes.insert(graph.dataset().classes[graph.dataset().videos[video].label]);
    identities.push_back(short_identity(graph, video));
  }
  return {{record_key, to_text({{"split", published},
                                {"settings", training_key.at("settings")},
                                {"features", graph.recipe()},
                                {"classes", classes},
                                {"videos", identities}})}};
}

void require_other_classes(const nn::Checkpoint& weights, std::string trained_on, const Dataset& dataset,
                           std::span<const std::size_t> tested, const std::string& tested_on) {
  const std::string file = weights.path.string();
  const Json record = record_of(weights);
  const std::string own = record.is_null() ? configured_split(weights) : record.value("split", "");
  if (!own.empty() && !own.starts_with("kinetics") && !trained_on.empty() && own != trained_on)
    fail<InputError>("{}: was trained on {}, but trained_on is {}", file, own, trained_on);
  if (trained_on.empty()) trained_on = own;
  for (const std::string& other :
       record.is_null() && trained_on.empty() ? published_split_names() : Names()) {
    if (const auto shared = published_overlap(other, tested_on))
      fail<InputError>("{}: does not say which split it was trained on, so set the matcher's trained_on; {}",
                       file, *shared);
  }
  if (const auto shared = published_overlap(trained_on, tested_on))
    fail<InputError>("{}: was trained on {}, and cannot be tested on {}: {}", file, trained_on, tested_on,
                     *shared);

  const auto classes =
      record.is_null() ? std::set<std::string>() : record.value("classes", std::set<std::string>());
  for (const std::size_t index : tested) {
    const Video& video = dataset.videos[index];
    const std::string& name = dataset.classes[video.label];
    // A class that is named by a number may be a different class in each dataset.
    if ((classes.contains(name) && !parse_number<int>(name)) ||
        (!trained_on.empty() && trained_on == tested_on && video.split == Split::train)) {
      fail<InputError>("{}: has learnt from the class '{}', and cannot be tested on it", file, name);
    }
  }
  if (record.is_null() && (trained_on.empty() || tested_on.empty())) {
    spdlog::warn("{}: cannot check that it was trained on other classes than those of {}{}", file,
                 dataset.source.string(), trained_on.empty() ? "; trained_on names its published split" : "");
  }
}

void require_other_videos(const nn::Checkpoint& weights, const Graph& graph,
                          std::span<const std::size_t> tested, bool is_published) {
  const Json record = record_of(weights);
  if (record.is_null()) return;
  const auto seen = record.value("videos", std::set<std::string>());
  Names shared;
  for (const std::size_t video : tested) {
    if (seen.contains(short_identity(graph, video))) shared.push_back(graph.dataset().videos[video].id);
  }
  if (shared.empty()) return;
  const std::string message = fmt::format("the matcher has learnt from the content of {}, such as '{}'",
                                          counted(shared.size(), "tested video"), shared[0]);
  if (!is_published) throw InputError(message);
  spdlog::warn(message);
}

void require_other_content(const Graph& graph, std::span<const std::size_t> trained,
                           std::span<const std::size_t> tested) {
  std::unordered_map<Digest, std::size_t> seen;
  for (const std::size_t video : trained) seen.emplace(graph.identity(video), video);
  for (const std::size_t video : tested) {
    if (const auto twin = seen.find(graph.identity(video)); twin != seen.end()) {
      fail<InputError>("the matcher would learn from '{}', which has the content of the tested '{}'",
                       graph.dataset().videos[twin->second].id, graph.dataset().videos[video].id);
    }
  }
}

void require_same_settings(const nn::Checkpoint& weights, const Json& settings, const Names& keys) {
  const Json record = record_of(weights);
  if (record.is_null()) return;
  for (const std::string& key : keys) {
    const Json then = record.value("settings", Json::object()).value(key, settings.at(key));
    if (then == settings.at(key)) continue;
    fail<InputError>("{}: was trained with {} = {}, but the matcher has {}", weights.path.string(), key,
                     to_text(then), to_text(settings.at(key)));
  }
}

Names other_features(const nn::Checkpoint& weights, const Json& recipe) {
  const Json record = record_of(weights);
  const Json then = record.is_null() ? Json::object() : record.value("features", Json::object());
  Names differing;
  if (!then.contains("weights") || !recipe.contains("weights")) return differing;
  for (const char* key : {"weights", "view", "feature"}) {
    if (then.value(key, Json()) == recipe.value(key, Json())) continue;
    spdlog::warn("{}: was trained on features that differ in the model's {}", weights.path.string(), key);
    differing.emplace_back(key);
  }
  return differing;
}

}  // namespace reelmark::tasks
