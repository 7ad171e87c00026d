#pragma once

#include "models/positions.hpp"
#include "nn/weight_reader.hpp"

// These functions tell networks with the same keys apart, by what else their files hold.
namespace reelmark::models {

// Its keys are CLIP's, or those of timm's copy of CLIP.
bool is_perception_encoder(const nn::WeightReader& reader);

// These three have VideoMAE's keys.
bool is_mmaction2(const nn::WeightReader& reader);
bool is_mvd(const nn::WeightReader& reader);
bool is_umt(const nn::WeightReader& reader);
// Whether the file could still be a finetuned MVD, which stores no position table.
bool may_be_mvd(const nn::WeightReader& reader);

// Whether `pos_embed` is there, and is this table for some clip of square frames.
bool stores_table(const nn::WeightReader& reader, const std::function<at::Tensor(TokenGrid)>& table);

// A whole number among the arguments of these methods' scripts, where a flag is 0 or 1.
std::optional<std::int64_t> script_argument(const nn::WeightReader& reader, const std::string& name);

// From the config that MMAction2 saves as text.
std::optional<std::int64_t> mmaction2_heads(const nn::WeightReader& reader);
Json mmaction2_colours(const nn::WeightReader& reader);  // As view keys.

}  // namespace reelmark::models
