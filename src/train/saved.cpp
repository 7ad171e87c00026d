#include "train/saved.hpp"

#include <spdlog/spdlog.h>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace reelmark {
namespace {

constexpr int training_format = 1;
constexpr const char* format_key = "reelmark_format";  // Hugging Face's loaders have a use for `format`.

}  // namespace

void save_checked(const std::filesystem::path& file, TrainedWeights content) {
  SavedValues& values = content.values;
  for (auto& [name, tensor] : values.tensors) tensor = tensor.cpu().contiguous();
  values.texts[format_key] = std::to_string(training_format);
  values.texts["history"] = to_text(content.history);
  values.texts["checksum"] = checksum_of(values);
  write_safetensors(file, values);
}

std::optional<TrainedWeights> load_checked(const std::filesystem::path& file) {
  if (!exists(file)) return std::nullopt;
  SavedValues values;
  try {
    values = read_saved_values(file);
  } catch (const InputError& error) {
    spdlog::warn("{}; it is not used", error.what());
    return std::nullopt;
  }
  require_format(file, parse_number<int>(values.texts[format_key]).value_or(0), training_format);
  if (values.texts["checksum"] == checksum_of(values))
    return TrainedWeights{.values = values, .history = Json::parse(values.texts["history"])};
  spdlog::warn("{}: does not match its checksum; it is not used", file.string());
  return std::nullopt;
}

}  // namespace reelmark
