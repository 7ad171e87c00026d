#include "core/json_lines.hpp"
#include "data/json_view.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::test {
namespace {

const std::vector<std::function<void(const fs::path&)>> json_readers = {
    read_json_object, read_json_value, [](const fs::path& file) { const JsonFile parsed(file); },
    [](const fs::path& file) { read_json_lines(file, [](const Json&, const std::string&) {}); }};

TEST(RepeatedKeys, AreAnErrorAtAnyDepthAndInAnySpelling) {
  const Scratch here;
  for (const auto& read : json_readers) {
    const auto refusal = [&](const char* text) {
      return message_of<InputError>([&] { read(here.write("a.json", text)); });
    };
    EXPECT_TRUE(mentions(refusal(R"({"a": 1, "b": {}, "a": 1})"), {"a.json", "'a' appears twice"}));
    EXPECT_TRUE(
        mentions(refusal(R"({"rows": [[{"id": 1, "\u0069d": 2}]]})"), {": rows", "'id' appears twice"}));
  }
}

TEST(RepeatedKeys, AreNotThoseOfOtherObjects) {
  const Scratch here;
  const fs::path file =
      here.write("a.json", R"({"b": {"a": {"a": 1}}, "a": [{"a": "a"}, {"a": 2}], "A": 3})");
  for (const auto& read : json_readers) EXPECT_NO_THROW(read(file));
}

}  // namespace
}  // namespace reelmark::test
