#include "models/families/origins.hpp"

#include <ATen/ATen.h>

#include <boost/algorithm/string/predicate.hpp>

#include "nn/checkpoints/mappings.hpp"

namespace reelmark::models {
namespace {

bool has_argument(const nn::WeightReader& reader, const std::string& name) {
  return reader.checkpoint() != nullptr && reader.checkpoint()->arguments.contains(name);
}

bool is_by_umt_script(const nn::WeightReader& reader) {
  return has_argument(reader, "use_learnable_pos_emb");
}

bool is_by_mvd_script(const nn::WeightReader& reader) {
  if (has_argument(reader, "model") &&
      boost::contains(reader.checkpoint()->arguments.at("model"), "masked_video_student"))
    return true;
  return has_argument(reader, "use_cls_token") && !is_by_umt_script(reader);
}

// V2's distilled files have no arguments, but their names or the 710 classes of their Kinetics mix tell.
bool is_videomae_v2(const nn::WeightReader& reader) {
  const nn::Checkpoint& checkpoint = *reader.checkpoint();
  const std::int64_t classes = reader.measure({{"head.weight", 0}}, 0);
  return to_plain_text(checkpoint.config.value("model_type", Json(""))).starts_with("VideoMAEv2") ||
         boost::contains(checkpoint.path.filename().string(), "_dl_from_giant") || classes == 710;
}

// The stored position table as [tokens, width], or undefined. It may be unaligned.
at::Tensor stored_table(const nn::WeightReader& reader) {
  const at::Tensor stored = reader.stored("pos_embed");
  return stored.defined() && stored.dim() == 3 && stored.numel() > 0 ? stored.select(0, 0) : at::Tensor();
}

// Its first row, of zeros and ones, tells MVD's table from VideoMAE's and from a learned one.
bool stores_factored_table(const nn::WeightReader& reader) {
  const at::Tensor stored = stored_table(reader);
  return stored.defined() && stored.size(1) % 16 == 0 &&
         nn::aligned(stored.select(0, 0))
             .to(at::kDouble)
             .equal(factored_table({}, stored.size(1)).select(0, 0));
}

// What follows `key=` in one part of the config, such as `backbone=dict(...)`, without white space.
std::string mmaction2_value(const nn::WeightReader& reader, const std::string& part, const std::string& key) {
  if (reader.checkpoint() == nullptr || !reader.checkpoint()->texts.contains("meta.cfg")) return "";
  std::string config = reader.checkpoint()->texts.at("meta.cfg");
  std::erase_if(config, [](char character) { return character == ' ' || character == '\n'; });
  const std::size_t start = config.find(part + "=dict(");
  if (start == std::string::npos) return "";
  int depth = 0;
  for (std::size_t i = config.find('(', start); i < config.size(); ++i) {
    depth += static_cast<int>(config[i] == '(') - static_cast<int>(config[i] == ')');
    if (depth == 0) break;
    if (depth == 1 && (config[i] == '(' || config[i] == ',') &&
        config.compare(i + 1, key.size() + 1, key + "=") == 0)
      return config.substr(i + key.size() + 2, 100);
  }
  return "";
}

}  // namespace

bool is_mmaction2(const nn::WeightReader& reader) {
  return reader.has("patch_embed.projection.weight") || reader.has("blocks.0.mlp.layers.1.weight");
}

bool is_mvd(const nn::WeightReader& reader) {
  const bool has_authors_keys = reader.has("blocks.0.attn.qkv.weight");
  return reader.has("down_img.weight") || reader.has("cls_token") || stores_factored_table(reader) ||
         (has_authors_keys && is_by_mvd_script(reader));
}

bool is_umt(const nn::WeightReader& reader) {
  if (has_argument(reader, "sampling_rate") && !is_by_umt_script(reader)) return false;
  return reader.measure({{"patch_embed.proj.weight", 2}}, 2) == 1;
}

bool may_be_mvd(const nn::WeightReader& reader) {
  const at::Tensor kernel = reader.stored("patch_embed.proj.weight");
  const bool has_its_size =
      kernel.defined() && std::ranges::any_of(std::array{384, 768, 1024, 1280}, [&](int width) {
        return kernel.sizes().vec() == std::vector<std::int64_t>{width, 3, 2, 16, 16};
      });
  const bool is_finetuned = reader.has("fc_norm.weight") || reader.has("head.weight");
  return has_its_size && is_finetuned && !reader.has("pos_embed") && !has_argument(reader, "model") &&
         !is_videomae_v2(reader);
}

bool stores_table(const nn::WeightReader& reader, const std::function<at::Tensor(TokenGrid)>& table) {
  const at::Tensor stored = stored_table(reader);
  if (!stored.defined()) return false;
  const at::Tensor values = nn::aligned(stored).to(at::kDouble);
  const std::int64_t tokens = values.size(0);
  // A table that was saved in 16 bits is within half a step of a value below 2.
  const double rounding = stored.itemsize() > 2 ? 1e-3 : 4e-3;
  for (std::int64_t side = 1; side * side <= tokens; ++side) {
    if (tokens % (side * side) != 0) continue;
    const at::Tensor computed = table({.time = tokens / (side * side), .rows = side, .columns = side});
    if (computed.sizes() == values.sizes() && values.allclose(computed, 0, rounding)) return true;
  }
  return false;
}

std::optional<std::int64_t> script_argument(const nn::WeightReader& reader, const std::string& name) {
  if (!has_argument(reader, name)) return {};
  const std::optional<std::int64_t> value =
      parse_number<std::int64_t>(reader.checkpoint()->arguments.at(name));
  return value >= 0 && value <= 4096 ? value : std::nullopt;
}

std::optional<std::int64_t> mmaction2_heads(const nn::WeightReader& reader) {
  const std::string value = mmaction2_value(reader, "backbone", "num_heads");
  return parse_number<std::int64_t>(value.substr(0, value.find_first_of(",)")));
}

Json mmaction2_colours(const nn::WeightReader& reader) {
  Json colours = Json::object();
  for (const char* key : {"mean", "std"}) {
    const std::string value = mmaction2_value(reader, "data_preprocessor", key);
    if (!value.starts_with('[') && !value.starts_with('(')) continue;
    std::string list = value.substr(1, value.find_first_of("])") - 1);
    if (list.ends_with(',')) list.pop_back();
    const Json bytes = Json::parse('[' + list + ']', nullptr, false);
    // Rounding gives ImageNet's values exactly, so that they share their cache.
    for (const Json& byte : bytes)
      colours[key].push_back(byte.is_number() ? Json(std::round(byte.get<double>() / 255 * 1e9) / 1e9)
                                              : byte);
  }
  return colours;
}

}  // namespace reelmark::models
