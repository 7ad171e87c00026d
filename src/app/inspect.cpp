#include "app/inspect.hpp"

#include "app/job_file.hpp"
#include "app/models.hpp"
#include "core/files.hpp"
#include "models/model.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/video/reader.hpp"
#include "store/feature_file.hpp"
#include "video/sampling.hpp"

namespace reelmark::app {
namespace {

Json inspect_video(const fs::path& path, const Setting& settings) {
  Names keys = View::keys();
  const bool is_folder = fs::is_directory(path);
  if (is_folder) keys.emplace_back("frame_rate");
  settings.allow_keys(keys);
  const bool knows_rate = !is_folder || settings.find("frame_rate") != nullptr;
  const std::unique_ptr<FrameReader> reader = open_video(
      {.path = path, .folder_fps = settings.number_or("frame_rate", default_folder_fps, 0.001, 100'000)});
  reader->scan();
  if (!reader->advance()) throw VideoError("has no frame that decodes");
  const Size size = reader->rgb().size;
  while (reader->advance()) continue;
  const FrameTimes times = reader->decoded();
  Json json = {{"kind", "video"},
               {"frames", times.frames},
               {"width", size.width},
               {"height", size.height},
               {"codec", reader->codec()},
               {"fps", knows_rate ? Json(times.fps) : Json()},
               {"variable_rate", times.is_variable()},
               {"seconds", knows_rate ? Json(times.seconds()) : Json()},
               {"damaged_frames", reader->damaged_frames()}};
  if (settings.entries().empty()) return json;

  View view;
  view.apply(settings);
  if (!knows_rate && timing_of(view) != Timing::none)
    settings.reject("is a folder of frames, and this view depends on their rate; set frame_rate");
  json["view"] = view.to_json();
  const std::vector<std::size_t> indices = sample_frames(view, times);
  for (std::size_t i = 0; i < indices.size(); ++i) json["clips"][i / view.frames].push_back(indices[i]);
  return json;
}

Json describe_checkpoint(const fs::path& path, const Setting& settings) {
  settings.allow_keys(Model::keys());
  Json json = {{"kind", "checkpoint"}};
  json.update(Model(nn::open_checkpoint(path), settings, 0).describe());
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
  const fs::path path =
      target.starts_with("hf:") ? fetch_hub_model(target.substr(3), settings) : fs::path(target);
  if (is_checkpoint(path)) return describe_checkpoint(path, settings);
  if (!fs::is_directory(path) && is_hdf5_file(path)) return describe_feature_file(path);
  try {
    return inspect_video(path, settings);
  } catch (const VideoError& error) {
    fail<InputError>("{}: {}", target, error.what());
  }
}

}  // namespace reelmark::app
