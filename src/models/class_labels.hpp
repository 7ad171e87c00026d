#pragma once

#include "reelmark/support/text.hpp"
#include "reelmark/weights/checkpoint.hpp"

namespace reelmark {

// The names of a classifier's outputs, from a finetuned file or from transformers' config.json.
// Empty unless the files name exactly `count` classes.
Names class_labels(const Checkpoint& checkpoint, std::int64_t count);

}  // namespace reelmark
