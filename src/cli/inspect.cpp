#include "reelmark/job/inspect.hpp"
#include "commands.hpp"

namespace reelmark {
namespace {

constexpr const char* usage = R"(Usage: reelmark inspect FILE [options]

Describes a video, a folder of frames, a checkpoint (a safetensors or torch.save file, a Hugging Face
folder or hf:owner/name) or a feature file. A video is decoded whole, so its frame count is the true one.

Examples:
  reelmark inspect clip.mp4 --json
  reelmark inspect clip.mp4 --set preset=severe --set clips=2
  reelmark inspect hf:facebook/dinov2-small
)";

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
  const Arguments parsed(arguments, "file", usage, options);
  if (parsed.help()) return {.text = *parsed.help()};

  const Json description = inspect(parsed.operand(), overrides);
  if (as_json) return {.text = to_text(description, 2) + '\n'};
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

}  // namespace reelmark
