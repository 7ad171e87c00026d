#pragma once

#include "reelmark/core/error.hpp"
#include "reelmark/core/options.hpp"

namespace reelmark::test {

// Values to try for an option, as TOML. Where its schema gives no choices and no range, these are values of
// many types, of which the option's parser will refuse some.
inline Names values_to_try(const OptionInfo& option) {
  Names values;
  for (const std::string& choice : option.choices) values.push_back(to_text(choice));
  if (!values.empty()) return values;
  if (option.range) {
    const double low = std::ceil(option.range->min);
    return {fmt::format("{:.0f}", low), fmt::format("{:.0f}", low + 1)};
  }
  return {"true", "false", "0.25", "0.5", "64", "[64, 96]", "'a'", "'b'", "{top_p = 0.5}", "{top_p = 1}"};
}

// What `key_of` gives for each line `option = value` that it accepts.
inline Names keys_for_each_value(const OptionInfo& option,
                                 const std::function<std::string(const std::string& line)>& key_of) {
  Names keys;
  for (const std::string& value : values_to_try(option)) {
    try {
      keys.push_back(key_of(option.key + " = " + value));
    } catch (const InputError&) {
      if (option.range || !option.choices.empty()) throw;
    }
  }
  return keys;
}

}  // namespace reelmark::test
