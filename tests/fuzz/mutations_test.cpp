#include "core/random.hpp"
#include "fuzz/parsers.hpp"

namespace reelmark::test {
namespace {

std::string mutated(std::string bytes, RandomStream random) {
  const Names tokens = {"",      "\n",  ",",
                        "\"",    "/",   " ",
                        "-1",    "0",   "99999999999999999999",
                        "1e999", "nan", "null",
                        "[]",    "{}",  "\xff\xff\xff\xff"};
  for (std::size_t left = 1 + random.below(3); left > 0 && !bytes.empty(); --left) {
    const std::size_t at = random.below(bytes.size());
    const std::size_t kind = random.below(4);
    if (kind == 0) bytes[at] = static_cast<char>(bytes[at] ^ (1 << random.below(8)));
    if (kind == 1) bytes.insert(at, bytes.substr(random.below(bytes.size()), random.below(40)));
    if (kind >= 2) bytes.replace(at, random.below(kind == 2 ? 3 : 40), tokens[random.below(tokens.size())]);
  }
  return bytes;
}

TEST(Parsers, TakeAChangedFileOrRefuseItAsBadInput) {
  const Parsers parsers;
  for (std::size_t parser = 0; parser < parsers.size(); ++parser) {
    SCOPED_TRACE(parsers.name(parser));
    ASSERT_TRUE(parsers.accepts(parser, parsers.sample(parser)));
    int refused = 0;
    for (int seed = 0; seed < 150; ++seed) {
      const std::string bytes = mutated(parsers.sample(parser), RandomStream(seed, "mutation", parser));
      EXPECT_NO_THROW(refused += parsers.accepts(parser, bytes) ? 0 : 1) << "seed " << seed;
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace reelmark::test
