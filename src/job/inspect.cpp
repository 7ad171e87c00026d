#include "reelmark/job/inspect.hpp"

#include "reelmark/job/job_file.hpp"
#include "reelmark/models/model.hpp"
#include "reelmark/net/hub.hpp"
#include "reelmark/store/feature_file.hpp"
#include "reelmark/support/error.hpp"
#include "reelmark/support/files.hpp"
#include "reelmark/video/reader.hpp"
#include "reelmark/video/sampling.hpp"

namespace reelmark {
namespace {

Json inspect_video(const fs::path& path, const Setting& settings) {
  settings.allow_keys(View::keys());
  const std::unique_ptr<FrameReader> reader = open_video({.path = path});
  const double fps = reader->survey().fps;
  if (!reader->advance()) throw VideoError("has no frame that decodes");
  const Size size = reader->rgb().size;
  std::size_t frames = 1;
  while (reader->advance()) ++frames;
  Json json = {{"kind", "video"},
               {"frames", frames},
               {"width", size.width},
               {"height", size.height},
               {"codec", reader->codec()},
               {"fps", fps},
               {"seconds", static_cast<double>(frames) / fps},
               {"damaged_frames", reader->damaged_frames()}};
  if (settings.entries().empty()) return json;

  View view;
  view.apply(settings);
  json["view"] = view.to_json();
  const std::vector<std::size_t> indices = sample_frames(view, frames, fps);
  for (std::size_t i = 0; i < indices.size(); ++i) json["clips"][i / view.frames].push_back(indices[i]);
  return json;
}

Json describe_checkpoint(const fs::path& path, const Setting& settings) {
  settings.allow_keys(Model::keys());
  Json json = {{"kind", "checkpoint"}};
  json.update(Model(open_checkpoint(path), settings, 0).describe());
  return json;
}

bool is_checkpoint(const fs::path& path) {
  if (fs::is_directory(path))
    return fs::exists(path / "config.json") || !files_in(path, ".safetensors").empty();
  const Names extensions = {".safetensors", ".pth", ".pt",  ".pyth", ".ckpt",
                            ".bin",         ".pkl", ".tar", ".pt2",  ".torchscript"};
  return std::ranges::count(extensions, path.extension().string()) > 0;
}

}  // namespace

Json inspect(const std::string& target, const Names& overrides) {
  Setting settings{.origin = target};
  apply_overrides(settings, overrides);
  const fs::path path = target.starts_with("hf:")
                            ? fetch_hub_model(target.substr(3), HubSettings::from_environment())
                            : fs::path(target);
  if (is_checkpoint(path)) return describe_checkpoint(path, settings);
  if (!fs::is_directory(path) && is_hdf5_file(path)) return describe_feature_file(path);
  try {
    return inspect_video(path, settings);
  } catch (const VideoError& error) {
    fail<InputError>("{}: {}", target, error.what());
  }
}

}  // namespace reelmark
