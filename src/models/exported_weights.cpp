// Joins an exported graph with its weights, which may be its own or those of a state dict.
#include <fmt/ranges.h>

#include <boost/algorithm/string/split.hpp>

#include "core/files.hpp"
#include "models/program_recognition.hpp"
#include "nn/checkpoints/exported_archive.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {
namespace {

// Unlike plain_key(), it keeps nested numbers, since a user's network may have blocks.0.1 and blocks.1.
std::string without_wrappers(std::string_view key) {
  Names parts;
  boost::split(parts, key, [](char character) { return character == '.'; });
  parts.erase(std::remove_if(parts.begin(), parts.end() - 1, nn::is_wrapper), parts.end() - 1);
  return fmt::to_string(fmt::join(parts, "."));
}

// From the keys of a checkpoint to the graph's names for them.
using KeyMatches = std::map<std::string, std::string>;

// The matches under each prefix of the checkpoint's keys, once `root` is taken from the graph's names.
std::map<std::string, KeyMatches> matches_by_prefix(const Names& names, const std::string& root,
                                                    const nn::NamedTensors& tensors) {
  std::map<std::string, std::string> wanted;
  for (const std::string& name : names) wanted[without_wrappers(name.substr(root.size()))] = name;
  std::map<std::string, KeyMatches> matches;
  for (const auto& [key, tensor] : tensors) {
    for (std::size_t start = 0; start < key.size(); start = std::min(key.find('.', start), key.size()) + 1) {
      // Wrappers around the whole network count as part of the prefix.
      if (nn::is_wrapper(key.substr(start, key.find('.', start) - start))) continue;
      if (const auto name = wanted.find(without_wrappers(key.substr(start))); name != wanted.end())
        matches[key.substr(0, start)][key] = name->second;
    }
  }
  return matches;
}

// The prefixes under which most of the graph's weights are. A module that only wraps the network for the
// export puts its attribute before every name, and the state dict may lack that.
std::map<std::string, KeyMatches> best_matches(const Names& names, const nn::NamedTensors& tensors,
                                               const std::optional<std::string>& chosen) {
  std::map<std::string, KeyMatches> best;
  std::size_t most = 0;
  for (std::string root;;) {
    const std::size_t before = most;
    for (auto& [prefix, matches] : matches_by_prefix(names, root, tensors)) {
      if ((chosen && prefix != *chosen) || matches.size() <= before || matches.size() < most) continue;
      if (std::exchange(most, matches.size()) < matches.size()) best.clear();
      best[prefix] = std::move(matches);
    }
    const std::size_t dot = names.empty() ? std::string::npos : names[0].find('.', root.size());
    if (dot == std::string::npos) return best;
    root = names[0].substr(0, dot + 1);
    if (!std::ranges::all_of(names, [&](const std::string& name) { return name.starts_with(root); }))
      return best;
  }
}

nn::Checkpoint open_graph(const Setting& given) {
  if (!fs::is_regular_file(given.path()))
    given.reject(fmt::format("{} is not a file", given.path().string()));
  nn::Checkpoint graph = nn::open_checkpoint(given.path());
  if (!graph.texts.contains(nn::graph_text))
    given.reject(fmt::format("{} is not from torch.export.save", given.path().string()));
  return graph;
}

// Gives the state dict's tensors the graph's names, and adds the graph, its constants and any view that it
// records to them.
void join_state_dict(Recognised& found) {
  const nn::Checkpoint graph = open_graph(*found.given.graph);
  nn::Checkpoint& checkpoint = *found.checkpoint;
  if (found.given.rename != nullptr) found.renames = nn::Renames(*found.given.rename, checkpoint.tensors);
  Names names;
  for (const auto& [name, tensor] : graph.tensors) {
    if (!name.starts_with(nn::graph_constant_prefix)) names.push_back(name);
  }
  std::optional<std::string> chosen;
  if (found.given.prefix != nullptr) chosen = stated_prefix(*found.given.prefix);
  const std::map<std::string, KeyMatches> best = best_matches(names, checkpoint.tensors, chosen);
  if (best.empty()) {
    fail<InputError>(
        "{}: none of its keys{}, such as '{}', is one of the graph's, such as '{}'; give the model "
        "rename rules",
        found.origin(), chosen ? " under the prefix" : "",
        checkpoint.tensors.empty() ? "" : checkpoint.tensors.begin()->first, names.empty() ? "" : names[0]);
  }
  Names prefixes;
  for (const auto& [prefix, matches] : best) prefixes.push_back(prefix);
  found.prefix = chosen ? *chosen : choose_prefix(prefixes, found);

  nn::NamedTensors joined;
  for (const auto& [key, name] : best.at(found.prefix))
    joined[found.prefix + name] = checkpoint.tensors.extract(key).mapped();
  for (const auto& [name, tensor] : graph.tensors) {
    if (name.starts_with(nn::graph_constant_prefix)) joined[found.prefix + name] = tensor;
  }
  joined.merge(checkpoint.tensors);
  checkpoint.tensors = std::move(joined);
  checkpoint.texts.erase(nn::graph_text);
  checkpoint.texts.insert(graph.texts.begin(), graph.texts.end());
  checkpoint.files.push_back(graph.path);
  found.stamp = FileStat(checkpoint.files);
}

}  // namespace

bool has_graph(const Recognised& found) {
  return found.given.graph != nullptr ||
         (found.checkpoint && found.checkpoint->texts.contains(nn::graph_text)) ||
         (found.architecture != nullptr && found.architecture->contents == nn::Contents::exported_graph);
}

void find_graph_weights(Recognised& found) {
  const ModelOptions& given = found.given;
  const Architecture& exported =
      *std::ranges::find(architectures(), nn::Contents::exported_graph, &Architecture::contents);
  if (!found.checkpoint)
    given.options.table().reject(
        "an exported graph cannot have random weights; name its .pt2 file as the weights");
  refuse_keys({found.architecture == &exported ? nullptr : given.architecture, given.layout, given.seed},
              "on a graph from torch.export.save");
  found.architecture = &exported;
  found.layout = nullptr;
  if (given.graph != nullptr) return join_state_dict(found);
  if (!found.checkpoint->texts.contains(nn::graph_text))
    fail<InputError>("{}: is not from torch.export.save, so set the model's graph to a file that is",
                     found.origin());
  refuse_keys({given.prefix, given.rename, given.ignore}, "on weights that come with their graph");
}

}  // namespace reelmark::models
