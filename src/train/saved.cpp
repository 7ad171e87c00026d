#include "train/saved.hpp"

#include <spdlog/spdlog.h>

#include "core/faults.hpp"
#include "core/limits.hpp"
#include "dist/messages.hpp"
#include "reelmark/core/error.hpp"
#include "store/gc.hpp"

namespace reelmark::train {
namespace {

constexpr int training_format = 1;
constexpr const char* format_key = "reelmark_format";  // Hugging Face's loaders have a use for `format`.

}  // namespace

void to_json(Json& json, const TrainHistory& history) {
  json = {{"steps", history.steps},
          {"epoch", history.epoch},
          {"losses", history.losses},
          {"validation", Json::array()}};
  for (const auto& [epoch, score] : history.validation)
    json["validation"].push_back({{"epoch", epoch}, {"score", score}});
  if (history.best_for) json["best_for"] = *history.best_for;
  if (history.skipped_steps > 0)
    json.update({{"skipped_steps", history.skipped_steps}, {"last_overflow", history.last_overflow}});
  if (history.loss_scale) json["loss_scale"] = *history.loss_scale;
  if (history.is_validating) json["is_validating"] = true;
}

void from_json(const Json& json, TrainHistory& history) {
  history = {.steps = json.at("steps"),
             .epoch = json.at("epoch"),
             .losses = json.at("losses"),
             .skipped_steps = json.value("skipped_steps", std::size_t{0}),
             .last_overflow = json.value("last_overflow", std::size_t{0}),
             .is_validating = json.contains("is_validating")};
  for (const Json& entry : json.at("validation")) {
    const Json& score = entry.at("score");  // JSON writes NaN as null.
    history.validation.push_back({entry.at("epoch"), score.is_null() ? NAN : score.get<double>()});
  }
  if (json.contains("best_for")) history.best_for = json["best_for"].get<std::string>();
  if (json.contains("loss_scale")) history.loss_scale = json["loss_scale"].get<double>();
}

void save_checked(const std::filesystem::path& file, TrainedWeights content) {
  nn::SavedValues& values = content.values;
  for (auto& [name, tensor] : values.tensors) tensor = tensor.cpu().contiguous();
  values.texts[format_key] = std::to_string(training_format);
  values.texts["history"] = to_text(content.history);
  values.texts["checksum"] = nn::checksum_of(values);
  nn::write_safetensors(file, values);
}

std::optional<TrainedWeights> load_checked(const std::filesystem::path& file) {
  if (!exists(file)) return std::nullopt;
  nn::SavedValues values;
  try {
    values = nn::read_saved_values(file);
  } catch (const InputError& error) {
    spdlog::warn("{}; it is not used", error.what());
    return std::nullopt;
  }
  require_format(file, parse_number<int>(values.texts[format_key]).value_or(0), training_format);
  if (values.texts["checksum"] == nn::checksum_of(values))
    return TrainedWeights{.values = values, .history = Json::parse(values.texts["history"])};
  spdlog::warn("{}: does not match its checksum; it is not used", file.string());
  return std::nullopt;
}

fs::path trained_file(const fs::path& folder) { return folder / "weights.safetensors"; }

std::optional<TrainedWeights> read_trained(const fs::path& folder) {
  mark_used(folder);
  return load_checked(trained_file(folder));
}

bool is_trained(const fs::path& folder, const Group& group) {
  return from_root(group, [&] { return read_trained(folder).has_value(); });
}

TrainedWeights require_trained(const fs::path& folder) {
  std::optional<TrainedWeights> trained = read_trained(folder);
  if (!trained) fail<CacheLoss>("the weights have gone missing from {}", folder.string());
  return std::move(*trained);
}

}  // namespace reelmark::train
