#include "core/pattern.hpp"
#include <unicode/locid.h>
#include <unicode/regex.h>
#include "reelmark/core/error.hpp"

namespace reelmark {
namespace {

icu::UnicodeString wide(std::string_view text) { return icu::UnicodeString::fromUTF8(text); }

std::string narrow(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<icu::RegexPattern> pattern;
};

// A matcher refers to its input, so the two are kept together.
struct Pattern::Matcher {
  Matcher(const Compiled& compiled, std::string_view text)
      : input(wide(text)), regex(compiled.pattern->matcher(input, status)) {
    regex->setStackLimit(0, status);
  }

  Names groups() {
    Names all;
    for (int i = 0; i <= regex->groupCount(); ++i) all.push_back(narrow(regex->group(i, status)));
    return all;
  }

  UErrorCode status = U_ZERO_ERROR;
  icu::UnicodeString input;
  std::unique_ptr<icu::RegexMatcher> regex;
};

Pattern::Pattern(const std::string& source) {
  UErrorCode status = U_ZERO_ERROR;
  compiled_ = std::make_shared<Compiled>(
      std::unique_ptr<icu::RegexPattern>(icu::RegexPattern::compile(wide(source), 0, status)));
  if (!compiled_->pattern) fail("{}: {}", source, u_errorName(status));
}

std::optional<Names> Pattern::match(std::string_view text) const {
  Matcher matcher(*compiled_, text);
  return matcher.regex->matches(matcher.status) != 0 ? std::optional(matcher.groups()) : std::nullopt;
}

std::optional<Names> Pattern::search(std::string_view text) const {
  Matcher matcher(*compiled_, text);
  return matcher.regex->find(matcher.status) != 0 ? std::optional(matcher.groups()) : std::nullopt;
}

Names Pattern::all_in(std::string_view text) const {
  Matcher matcher(*compiled_, text);
  Names found;
  while (matcher.regex->find(matcher.status) != 0)
    found.push_back(narrow(matcher.regex->group(1, matcher.status)));
  return found;
}

std::string Pattern::replaced(std::string_view text, const std::string& with) const {
  Matcher matcher(*compiled_, text);
  return narrow(matcher.regex->replaceAll(wide(with), matcher.status));
}

std::string normalised(std::string_view text) {
  static const Pattern gaps(R"([^\w.\-]++)");
  const std::string spaced = gaps.replaced(narrow(wide(text).toLower(icu::Locale::getRoot())), " ");
  const std::size_t first = spaced.find_first_not_of(". ");
  return first == std::string::npos ? "" : spaced.substr(first, spaced.find_last_not_of(". ") + 1 - first);
}

}  // namespace reelmark
