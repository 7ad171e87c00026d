#include "tasks/classification/class_matching.hpp"

#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

using Outputs = std::map<int, int>;

ClassMatch matched(const Names& labels, const Names& names, std::int64_t count,
                   const std::string& benchmark = "") {
  std::set<int> all;
  while (all.size() < labels.size()) all.insert(static_cast<int>(all.size()));
  return match_classes({.classes = labels, .benchmark = benchmark}, all, names, count);
}

TEST(ClassMatching, IgnoresCaseAndBracketsButNeverGuessesBetweenTwo) {
  const Names names = {"Moving [something] up", "hurling (sport)", "crane", "Crane", "ApplyLipstick"};
  const ClassMatch match = matched(
      {"moving something UP", "Hurling_sport", "Crane", "CRANE", "apply lipstick", "Moving"}, names, 5);
  EXPECT_EQ(match.outputs, (Outputs{{0, 0}, {1, 1}, {2, 3}, {4, 4}}));
  EXPECT_EQ(match.unmatched, (Names{"CRANE", "Moving"}));
}

TEST(ClassMatching, IgnoresHowUnicodeSpellsAName) {
  const Names names = {"caf\u00e9 door", "\u0431\u0435\u0433", "sit down"};
  const ClassMatch match =
      matched({"Cafe\u0301 door", "\u0411\u0415\u0413", "sit\u00a0down", "cafe door"}, names, 3);
  EXPECT_EQ(match.outputs, (Outputs{{0, 0}, {1, 1}, {2, 2}}));
  EXPECT_EQ(match.unmatched, Names{"cafe door"});
}

TEST(ClassMatching, TakesNumbersAsOutputsUnlessTheyAreTheNames) {
  const ClassMatch numbers = matched({"2", "0", "3", "-2"}, {"a", "b", "c"}, 3);
  EXPECT_EQ(numbers.outputs, (Outputs{{0, 2}, {1, 0}}));
  EXPECT_EQ(numbers.unmatched, (Names{"3", "-2"}));
  EXPECT_EQ(matched({"1", "3"}, {"1", "other", "3"}, 3).outputs, (Outputs{{0, 0}, {1, 2}}));
}

TEST(ClassMatching, TrustsTheOrderOfNamedLabelsOnlyWhereItIsPublished) {
  EXPECT_EQ(matched({"up", "down"}, {}, 2, "kinetics400").unmatched.size(), 2);
  EXPECT_EQ(matched({"up", "down"}, {}, 2, "ssv2").outputs, (Outputs{{0, 0}, {1, 1}}));
  EXPECT_EQ(matched({"up", "down"}, {}, 3, "ssv2").unmatched.size(), 2);
}

TEST(ClassMatching, ReadsNamesAsTheyAreUsuallySaved) {
  const Scratch here;
  const Names expected = {"b c", "a"};
  EXPECT_EQ(read_class_names(here.write("a.txt",
                                        "\xEF\xBB\xBF"
                                        "b c \r\na\r\n\r\n")),
            expected);
  for (const char* json :
       {R"(["b c", "a"])", R"({"a": 1, "b c": 0})", R"({"a": "1", "b c": "0"})", R"({"1": "a", "0": "b c"})"})
    EXPECT_EQ(read_class_names(here.write("a.json", json)), expected) << json;
  for (const char* json : {R"({"a": 1, "b": 2})", R"({"a": 0, "b": 0})", "3"}) {
    EXPECT_TRUE(mentions(message_of<InputError>([&] { read_class_names(here.write("a.json", json)); }),
                         {"a.json", "expected"}));
  }
  const fs::path trailing_comma = here.write("a.json", "[\"a\",\n]");
  EXPECT_TRUE(mentions(message_of<InputError>([&] { read_class_names(trailing_comma); }),
                       {"a.json", "line 2", "']'"}));
}

}  // namespace
}  // namespace reelmark::test
