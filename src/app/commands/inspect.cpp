#include "app/inspect.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "app/commands/commands.hpp"
#include "core/progress.hpp"

namespace reelmark::app {
namespace {

constexpr const char* inspect_usage = R"(Usage: reelmark inspect FILE [options]

Describes a video, a folder of frames, a checkpoint (a safetensors or torch.save file, a Hugging Face
folder or hf:owner/name) or a feature file. A video is decoded whole, so its frame count is the true one.

Examples:
  reelmark inspect clip.mp4 --json
  reelmark inspect clip.mp4 --set preset=severe --set clips=2
  reelmark inspect hf:facebook/dinov2-small
)";

// Keys are counted together from where they part from the network's prefix.
std::string summarised(const Names& keys, const std::string& prefix) {
  std::map<std::string, Names> groups;
  for (const std::string& key : keys) {
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(key, prefix).in1 - key.begin());
    const bool is_counter = key.starts_with(prefix) && key.ends_with(".num_batches_tracked");
    groups[is_counter ? prefix + "*.num_batches_tracked" : key.substr(0, key.find('.', shared)) + ".*"]
        .push_back(key);
  }
  Names parts;
  for (const auto& [pattern, members] : groups)
    parts.push_back(members.size() == 1 ? members[0] : fmt::format("{} ({})", pattern, members.size()));
  return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, ", "));
}

RunSummary inspect_file(const Names& arguments, const Group& /*world*/) {
  namespace po = boost::program_options;
  bool as_json = false;
  Names overrides;
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("json", po::bool_switch(&as_json), "Print one JSON object");
  add("set", po::value(&overrides)->value_name("KEY=VALUE"),
      "For a video, a view key: the frames that the view takes are listed. For a checkpoint, a model key. "
      "Repeatable");
  const CommandArguments parsed(arguments, "file", inspect_usage, options);
  if (parsed.help()) return {.text = *parsed.help()};

  const Progress progress("inspecting");
  Json description = inspect(parsed.operand(), overrides);
  if (as_json) return {.text = to_text(description, 2) + '\n'};
  if (description.contains("ignored"))
    description["ignored"] = summarised(description["ignored"].get<Names>(), description.value("prefix", ""));
  RunSummary summary;
  for (const auto& [key, value] : description.items())
    summary.text += key + ": " + to_plain_text(value) + '\n';
  return summary;
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect", .summary = "Describe a video, a checkpoint or a feature file", .run = inspect_file};
}

}  // namespace reelmark::app
