#include "reelmark/scoring/pattern.hpp"
#include <unicode/locid.h>
#include <unicode/regex.h>
#include "reelmark/support/error.hpp"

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

Pattern::Pattern(const std::string& source) {
  UErrorCode status = U_ZERO_ERROR;
  compiled_ = std::make_shared<Compiled>(
      std::unique_ptr<icu::RegexPattern>(icu::RegexPattern::compile(wide(source), 0, status)));
  if (!compiled_->pattern) fail("{}: {}", source, u_errorName(status));
}

Names Pattern::all_in(std::string_view text) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::UnicodeString input = wide(text);
  const std::unique_ptr<icu::RegexMatcher> matcher(compiled_->pattern->matcher(input, status));
  matcher->setStackLimit(0, status);
  Names found;
  while (matcher->find(status) != 0) found.push_back(narrow(matcher->group(1, status)));
  return found;
}

std::string Pattern::replaced(std::string_view text, const std::string& with) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::UnicodeString input = wide(text);
  const std::unique_ptr<icu::RegexMatcher> matcher(compiled_->pattern->matcher(input, status));
  matcher->setStackLimit(0, status);
  return narrow(matcher->replaceAll(wide(with), status));
}

std::string normalised(std::string_view text) {
  static const Pattern gaps(R"([^\w.\-]++)");
  const std::string spaced = gaps.replaced(narrow(wide(text).toLower(icu::Locale::getRoot())), " ");
  const std::size_t first = spaced.find_first_not_of(". ");
  return first == std::string::npos ? "" : spaced.substr(first, spaced.find_last_not_of(". ") + 1 - first);
}

}  // namespace reelmark
