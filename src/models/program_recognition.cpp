#include "models/program_recognition.hpp"

#include <fmt/ranges.h>

#include "models/preprocessor.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::models {

bool runs_as_program(const Recognised& found) {
  const nn::Checkpoint& checkpoint = *found.checkpoint;
  const std::string file = checkpoint.path.string();
  const nn::Contents contents =
      checkpoint.files.size() == 1 ? nn::contents_of(checkpoint.files[0]) : nn::Contents::values;
  const nn::Contents wanted =
      found.architecture != nullptr ? found.architecture->contents : nn::Contents::values;
  if (contents == wanted) return contents != nn::Contents::values;
  if (contents == nn::Contents::values)
    fail<InputError>("{}: holds only weights, so its architecture cannot be \"{}\"", file,
                     found.architecture->name);
  // Keys do not show what an archive's code does with them, so only OpenAI's CLIP files are taken on trust.
  const bool is_script = contents == nn::Contents::torchscript;
  const bool is_clip =
      checkpoint.tensors.contains("visual.class_embedding") && checkpoint.tensors.contains("logit_scale");
  if (is_script && wanted == nn::Contents::values && (found.architecture != nullptr || is_clip)) return false;
  fail<InputError>("{}: is {}, which holds code; it runs only if the model says architecture = \"{}\"", file,
                   is_script ? "a TorchScript archive" : "an AOTInductor package",
                   is_script ? "torchscript" : "aoti");
}

void ask_for_colours(Recognised& found) {
  const View defaults;
  View stated;
  stated.apply(preprocessor_colours(*found.checkpoint, found.unknown_view_keys));
  if (stated.mean == defaults.mean && stated.std == defaults.std) return;
  found.unknown_view_keys["mean"] = found.unknown_view_keys["std"] =
      fmt::format("{} has the mean {} and the std {}, but may be another model's",
                  found.checkpoint->preprocessor_file.string(), stated.mean, stated.std);
}

}  // namespace reelmark::models
