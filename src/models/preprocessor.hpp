#pragma once

#include "reelmark/support/setting.hpp"
#include "reelmark/weights/checkpoint.hpp"

// The settings that transformers saves beside a model, as view keys.
namespace reelmark {

// `mean` and `std`.
Setting preprocessor_colours(const Checkpoint& checkpoint);
// `resize`, `crop` and `filter`. Throws InputError for steps that a view cannot take.
Setting preprocessor_geometry(const Checkpoint& checkpoint);

// Some keys of a JSON object, as a table that names its file in its messages.
Setting as_settings(const Json& json, const Names& keys, const std::filesystem::path& origin);

}  // namespace reelmark
