#include <map>

#include "core/csv.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "helpers/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/hash.hpp"

namespace reelmark::test {
namespace {

TEST(Digest, IsXxh3) { EXPECT_EQ(digest_of("").hex(), "99aa06d3014798d86001c324468d497f"); }

TEST(RandomStream, DependsOnSeedPurposeAndIndex) {
  const std::uint64_t first = RandomStream(1, "a", 2).next();
  EXPECT_EQ(RandomStream(1, "a", 2).next(), first);
  EXPECT_NE(RandomStream(2, "a", 2).next(), first);
  EXPECT_NE(RandomStream(1, "b", 2).next(), first);
  EXPECT_NE(RandomStream(1, "a", 3).next(), first);
  EXPECT_NE(RandomStream(2, "a", 1).next(), first);
}

TEST(RandomStream, ChoosesEverySequenceEquallyOften) {
  std::map<std::vector<std::size_t>, int> seen;
  std::vector<std::size_t> picks(3);
  for (int i = 0; i < 60'000; ++i) {
    RandomStream(0, "test", i).choose(5, picks);
    ++seen[picks];
  }
  ASSERT_EQ(seen.size(), 5 * 4 * 3);
  for (const auto& [sequence, count] : seen) EXPECT_NEAR(count, 1000, 140);  // 4.5 deviations.
}

TEST(Text, OrdersNumbersByValue) {
  Names names = {"f10", "f9", "f", "f09", "g1", "f9b", "f100000000000000000000000"};
  std::ranges::sort(names, natural_less);
  EXPECT_EQ(names, (Names{"f", "f09", "f9", "f9b", "f10", "f100000000000000000000000", "g1"}));
}

TEST(Text, SuggestsANearNameOrListsAll) {
  EXPECT_EQ(suggestion("shot", {"ways", "shots"}), "did you mean 'shots'?");
  EXPECT_EQ(suggestion("banana", {"ways", "shots"}), "expected one of: ways, shots");
}

TEST(AtomicFile, LeavesTheOldFileUntilCommitted) {
  const Scratch here;
  here.write("file", "old");
  {
    const AtomicFile abandoned(here / "file");
    here.write(abandoned.temporary(), "new");
  }
  EXPECT_EQ(read_bytes(here / "file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(here.path()), {}), 1);
}

TEST(Csv, ReadsQuotesBackslashesAndLineBreaks) {
  const Scratch here;
  const CsvTable table = read_csv(
      here.write("a.csv", "path,note\n\"a,b\",\"say \"\"hi\"\"\"\nc\\n,\"two\nlines\"\n5\" nail,\"\"\n"),
      "path");
  ASSERT_EQ(table.rows.size(), 3);
  EXPECT_EQ(table.rows[0].cells, (Names{"a,b", "say \"hi\""}));
  EXPECT_EQ(table.rows[1].cells, (Names{"c\\n", "two\nlines"}));
  EXPECT_EQ(table.rows[2].cells, (Names{"5\" nail", ""}));
  EXPECT_EQ(table.rows[2].line, 5);
}

TEST(Csv, WritesFormulasAsText) {
  EXPECT_EQ(csv_line({"=1+1", "@a", "-2.5", "-x", "a,\"b\""}), "'=1+1,'@a,-2.5,'-x,\"a,\"\"b\"\"\"\n");
}

TEST(Setting, NamesTheFileLineAndKey) {
  const Setting job = parse_toml("# note\n[a.b]\n\nsize = \"3\"\n", "job.toml", {});
  EXPECT_EQ(message_of<InputError>([&] { job.at("a").at("b").integer_or("size", 0, 1, 9); }),
            "job.toml:4: a.b.size: expected a whole number from 1 to 9, not \"3\"");
  EXPECT_TRUE(mentions(message_of<InputError>([] { parse_toml("a = 1\nb = \n", "job.toml", {}); }),
                       {"job.toml:2: "}));
}

TEST(Setting, AnAccentedLetterIsNoWhiteSpace) {
  EXPECT_EQ(parse_toml("a = \"\"\"\\\n  été\"\"\"", "job.toml", {}).at("a").text(), "été");
  for (const char* wrong : {"a = 0.â", "[$]"})
    EXPECT_TRUE(mentions(message_of<InputError>([&] { parse_toml(wrong, "job.toml", {}); }), {"job.toml:1"}));
}

TEST(Setting, MergesTablesAndKeepsEachPathsFolder) {
  Setting base = parse_toml("[d]\nz = 'one'\ny = [1, 2]\nx = 'two'", "site.toml", "site");
  base.merge(parse_toml("[d]\nx = 'three'\ny = [3]", "job.toml", "jobs"));
  EXPECT_EQ(to_text(base.to_json()), R"({"d":{"z":"one","y":[3],"x":"three"}})");
  EXPECT_EQ(base.at("d").at("z").path(), "site/one");
  EXPECT_EQ(base.at("d").at("x").path(), "jobs/three");
}

TEST(ParallelFor, VisitsAllAndPassesOnAnError) {
  std::vector<int> visits(100);
  parallel_for(visits.size(), 4, [&](std::size_t i) { ++visits[i]; });
  EXPECT_EQ(visits, std::vector(100, 1));
  const auto throw_at_7 = [](std::size_t i) {
    if (i == 7) throw InputError("seven");
  };
  EXPECT_EQ(message_of<InputError>([&] { parallel_for(100, 4, throw_at_7); }), "seven");
}

}  // namespace
}  // namespace reelmark::test
