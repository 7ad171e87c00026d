#include "metrics/scorers/answers.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include "core/pattern.hpp"

namespace reelmark::metrics {
namespace {

using Pick = std::optional<std::size_t>;

// A pattern whose group is a letter, and which of its matches counts.
struct Rule {
  Pattern pattern;
  bool takes_last = false;
};

Rule first(const std::string& pattern) { return {.pattern = Pattern(pattern)}; }
Rule last(const std::string& pattern) { return {.pattern = Pattern(pattern), .takes_last = true}; }

// Applies the first rule that finds one of the first `letters` letters.
Pick by_rules(const std::vector<Rule>& rules, std::string_view text, std::size_t letters) {
  for (const auto& [pattern, takes_last] : rules) {
    Pick pick;
    for (const std::string& letter : pattern.all_in(text)) {
      const auto place = static_cast<std::size_t>(std::toupper(static_cast<unsigned char>(letter[0])) - 'A');
      if (place < letters && (takes_last || !pick)) pick = place;
    }
    if (pick) return pick;
  }
  return {};
}

template <class Fits>
Pick only_option(const Names& options, const Fits& fits) {
  if (std::ranges::count_if(options, fits) != 1) return {};
  return std::ranges::find_if(options, fits) - options.begin();
}

std::string without_markup(std::string_view reply) {
  std::string text(reply);
  for (const auto& [from, to] : {std::pair("（", "("),
                                 {"）", ")"},
                                 {"［", "["},
                                 {"］", "]"},
                                 {"：", ":"},
                                 {"．", "."},
                                 {"。", "."},
                                 {"，", ","},
                                 {"*", ""},
                                 {"#", ""}})
    boost::replace_all(text, from, to);
  return trimmed(text);
}

Pick by_text(const std::string& reply, const Names& options) {
  const std::string said = normalised(reply);
  for (std::size_t i = 0; i < options.size() && !said.empty(); ++i) {
    if (said == normalised(options[i]) || said == normalised(fmt::format("{}. {}", letter_of(i), options[i])))
      return i;
  }
  static const Pattern marks(R"([ .\-]++)");
  const auto words = [](const std::string& text) {
    return ' ' + trimmed(marks.replaced(normalised(text), " ")) + ' ';
  };
  static const Pattern three_characters("^ (...).* $");
  return only_option(options, [all = words(reply), &words](const std::string& option) {
    return !three_characters.all_in(words(option)).empty() && all.find(words(option)) != std::string::npos;
  });
}

// How the model families open and close their reasoning.
constexpr auto thought_tags = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"<think>", "</think>"},
     {"<thinking>", "</thinking>"},
     {"<thought>", "</thought>"},
     {"<reasoning>", "</reasoning>"},
     {"<seed:think>", "</seed:think>"},
     {"[THINK]", "[/THINK]"},
     {"◁think▷", "◁/think▷"},
     {"<|channel>thought", "<channel|>"},
     {"<|channel|>analysis", "<|channel|>final"},
     {"<|begin_of_thought|>", "<|end_of_thought|>"},
     {"<|START_THINKING|>", "<|END_THINKING|>"}});

std::string_view after_thoughts(std::string_view reply) {
  // A chat template may have opened the tag already.
  for (const auto& [opening, closing] : thought_tags) {
    if (const std::size_t end = reply.rfind(closing); end != std::string_view::npos)
      reply.remove_prefix(end + closing.size());
  }
  for (const auto& [opening, closing] : thought_tags) reply = reply.substr(0, reply.find(opening));
  return reply;
}

// Removes markup, quotes, LaTeX, HTML emphasis and special tokens.
std::string plain_words(std::string_view reply) {
  static const Pattern marks(
      R"(["`{}“”$]|\\[()\[\],;!]|\\(?:text|math)[a-z]*+|\\(?:boxed|fbox|underline|left|right|displaystyle|bf|rm)\b|)"
      R"((?<![\p{L}\d_])_++|(?<!_)_++(?![\p{L}\d])|</?(?:b|i|u|em|strong)>|<\|\w++\|>|<\w++\|>)");
  return without_markup(marks.replaced(reply, ""));
}

const std::string chinese_answer = R"(答案\s*+[是为]?\s*+:?\s*+[(\[]?([A-Za-z])(?![A-Za-z]))";

Pick benchcheck(std::string_view reply, const Names& options) {
  static const std::string token = R"([(\[]?([A-Za-z])[)\].,:]?(?=\s|$))";
  static const std::vector rules = {
      first(R"(^(?![AaIi]\s++\S))" + token),
      last(R"((?i:answer|option|choice)\s*+(?i:is|would be)?\s*+[\-:]?\s*+)" + token), last(chinese_answer)};
  const std::string text = without_markup(reply);
  if (const Pick pick = by_rules(rules, text, std::max<std::size_t>(10, options.size()))) return pick;
  if (const Pick pick = by_text(text, options)) return pick;
  const Pick number = parse_number<std::size_t>(text);
  return number && text.size() <= 2 && *number < options.size() ? number : std::nullopt;
}

Pick reasoning(std::string_view reply, const Names& options) {
  // The article "a" and the pronoun "I" are not answers.
  static const std::string token =
      R"((?![aAI] ++(?!is\b|because\b)\p{Ll})[(\[]?([A-Za-z])(?:[)\]:,]|[.!](?!\w)|(?=\s|$))(?!\s*+(?:or|and)\s++\(?[A-HJ-Z]\b))";
  static const std::vector declared = {
      last(
          R"(\b(?i:answer|(?:correct|best|right) (?:option|choice))\b\s*+(?i:is|would be)?\s*+[\-:]?\s*+(?i:option )?)" +
          token),
      last(chinese_answer)};
  static const std::vector implied = {
      first("^(?i:option )?" + token + R"((?!\s*+(?:[A-Z]$|is (?:wrong|not|incorrect))))"),
      first(R"((?<=[\n,:;])(?<![A-Z],)\s?\(?([A-Z])\)?\.?\z)"),
      last(R"(\b(?i:(?:option|choice) (?:is|would be)|choose|pick|select)\s++(?i:option )?)" + token),
      last(R"(\b(?i:option|choice) \(?([A-Z])\)? is (?:the )?(?:correct|right|best)\b)")};
  const std::string text = plain_words(conclusion_of(reply));
  Pick pick = by_rules(declared, text, options.size());
  if (!pick) pick = by_rules(implied, text, options.size());
  if (!pick) pick = by_text(text, options);
  // The boxed text may be an intermediate step, so fall back on the whole reply.
  return pick ? pick : by_rules(declared, plain_words(after_thoughts(reply)), options.size());
}

Pick lmms_eval(std::string_view reply, const Names& options) {
  static const std::vector ends = {first(R"(^[\s,.!?;:'"]*+([A-Z])(?![A-Za-z]))"),
                                   first(R"((?<![A-Za-z])([A-Z])[\s,.!?;:'"]*+$)")};
  static const Pattern phrase(R"((?is)(?:answer is|answer:|option is|choice is|I choose|答案是|答案为)(.*))");
  static const std::vector word = {last(R"((?<![A-Za-z])([A-Z])(?![A-Za-z]))")};
  static const std::vector rest = {last(R"(\(([A-Z])\))"), last(R"(([A-Z])\.)"), last("([A-Z]):"),
                                   last(R"(([A-Z])\))"),   last("([A-Z]) "),     last("([A-Z])")};
  Pick pick = by_rules(ends, reply, options.size());
  if (const Names after = phrase.all_in(reply); !pick && !after.empty())
    pick = by_rules(word, after[0], options.size());
  return pick ? pick : by_rules(rest, reply, options.size());
}

Pick lmms_eval_perception(std::string_view reply, const Names& /*options*/) {
  static const std::vector rules = {first(R"(\b([A-D])\b)")};
  return by_rules(rules, reply, 4);
}

Pick vlmevalkit(std::string_view reply, const Names& options) {
  static const Pattern refusal(
      "(Cannot determine the answer|can't process this file|can't help with images of people|but without the "
      "image provided)");
  if (!refusal.all_in(reply).empty()) return 'Z' - 'A';
  static const Pattern word(R"(([^\s.()\[\],:;!*#{}]++))");
  const Names words = word.all_in(reply);
  Names letters;
  for (std::size_t i = 0; i < options.size(); ++i) letters.emplace_back(1, letter_of(i));
  const Pick lone =
      only_option(letters, [&](const std::string& letter) { return std::ranges::count(words, letter) > 0; });
  if (lone && words.end() - std::ranges::find(words, letters[*lone]) <= 4) return lone;
  static const std::vector declared = {first(R"((?i)answer\s++is\s++\**+([A-D])\b)")};
  if (const Pick pick = by_rules(declared, reply, options.size())) return pick;
  std::size_t length = 0;
  for (const std::string& option : options) length += option.size();
  if (reply.size() > 2 * length) return {};
  return only_option(options, [said = lower_case(reply)](const std::string& option) {
    return said.find(lower_case(option)) != std::string::npos;
  });
}

Pick video_mme(std::string_view reply, const Names& /*options*/) {
  static const Pattern phrases("The (?:best |correct )?answer is|The answer|Answer:|Option:");
  static const std::vector rules = {first("([A-D])")};
  return by_rules(rules, phrases.replaced(reply, ""), 4);
}

struct Reader {
  std::string_view name;
  Pick (*read)(std::string_view reply, const Names& options);
};

const std::vector<Reader> readers = {
    {"benchcheck", benchcheck}, {robust_reader, reasoning},
    {"lmms_eval", lmms_eval},   {"lmms_eval_perception", lmms_eval_perception},
    {"vlmevalkit", vlmevalkit}, {"video_mme", video_mme}};

}  // namespace

Names answer_readers() { return names_of(readers); }

Pick read_answer(const std::string& reader, std::string_view reply, const Names& options) {
  return readers.at(std::ranges::find(readers, reader, &Reader::name) - readers.begin()).read(reply, options);
}

bool marks_thoughts(std::string_view reply) { return after_thoughts(reply).size() < reply.size(); }

std::string conclusion_of(std::string_view reply) {
  static const Pattern marked(R"((?:<answer>|<\|begin_of_box\|>)([^<]*+))");
  static const Pattern boxed(R"(\\boxed\{(?:\\\w++\{)?([^{}]*+))");
  std::string text(after_thoughts(reply));
  for (const Pattern* pattern : {&marked, &boxed}) {
    if (const Names found = pattern->all_in(text); !found.empty()) text = found.back();
  }
  return trimmed(text);
}

}  // namespace reelmark::metrics
