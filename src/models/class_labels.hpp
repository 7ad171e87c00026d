#pragma once

#include "core/text.hpp"
#include "nn/checkpoints/checkpoint.hpp"

namespace reelmark {

// The names of a classifier's outputs, from a finetuned file or from transformers' config.json.
// Empty unless the files name exactly `count` classes.
Names class_labels(const Checkpoint& checkpoint, std::int64_t count);

}  // namespace reelmark
