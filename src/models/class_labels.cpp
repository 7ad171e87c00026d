#include "models/class_labels.hpp"

#include <fmt/format.h>

#include "core/json_checks.hpp"

namespace reelmark {

Names class_labels(const Checkpoint& checkpoint, std::int64_t count) {
  Names names;
  if (const auto saved = checkpoint.texts.find("classes"); saved != checkpoint.texts.end()) {
    require_valid_json(saved->second, checkpoint.path.string());
    if (const Json list = Json::parse(saved->second, nullptr, false); list.is_array())
      std::ranges::transform(list, std::back_inserter(names), to_plain_text);
  } else if (const Json by_number = checkpoint.config.value("id2label", Json()); by_number.is_object()) {
    for (std::size_t i = 0; i < by_number.size(); ++i) {
      const auto name = by_number.find(std::to_string(i));
      // transformers makes up LABEL_0 and so on for a model that was given no names.
      if (name == by_number.end() || *name == fmt::format("LABEL_{}", i)) return {};
      names.push_back(to_plain_text(*name));
    }
  }
  return std::ssize(names) == count ? names : Names{};
}

}  // namespace reelmark
