#pragma once

#include "models/model.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "reelmark/core/setting.hpp"

// The settings that transformers or timm saves beside a model, as view keys.
namespace reelmark::models {

// If the checkpoint's config.json is timm's, makes its `pretrained_cfg` the checkpoint's preprocessor.
void adopt_timm_preprocessor(nn::Checkpoint& checkpoint);

// Whether the preprocessor is of a class that transformers has for another architecture, or for none of ours.
bool has_foreign_preprocessor(const nn::Checkpoint& checkpoint, const std::string& architecture);

// Each returns view keys, and adds to `unknown` any key for which the file states something no view can do.
Setting preprocessor_colours(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown);
Setting preprocessor_sizes(const nn::Checkpoint& checkpoint, const View& defaults, UnknownViewKeys& unknown);
Setting preprocessor_filter(const nn::Checkpoint& checkpoint, UnknownViewKeys& unknown);

// Some keys of a JSON object, as a table that names its file in its messages.
Setting as_settings(const Json& json, const Names& keys, const std::filesystem::path& origin);

}  // namespace reelmark::models
