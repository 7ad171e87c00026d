#include "video/colour_changes.hpp"

#include "core/bytes.hpp"
#include "helpers/files.hpp"

namespace reelmark::test {
namespace {

TEST(ColourChanges, GivePillowsBytes) {
  const auto pictures = values_from<std::uint8_t>(read_bytes(fixture("few_shot/colours.rgb")));
  const ImageView original{
      .pixels = pictures.data(), .size = {.height = 22, .width = 26}, .stride = 26 * rgb_bytes};
  std::span expected(pictures);
  for (const double strength : {1.0, 0.5}) {
    for (int kind = 0; kind < 9; ++kind) {
      for (int lessens = 0; lessens < (kind < 5 ? 1 : 2); ++lessens) {
        expected = expected.subspan(original.size.bytes());
        const ColourChange change{
            .kind = static_cast<ColourChange::Kind>(kind), .strength = strength, .lessens = lessens > 0};
        EXPECT_TRUE(
            std::ranges::equal(changed(original, {&change, 1}), expected.first(original.size.bytes())))
            << kind << " at " << strength;
      }
    }
  }
  EXPECT_EQ(expected.size(), original.size.bytes());
}

TEST(ColourChanges, ComeInPairsHalfOfTheTime) {
  std::array<int, 9> counts{};
  for (int visit = 0; visit < 9000; ++visit) {
    for (const ColourChange& change : draw_colour_changes(RandomStream(0, "", visit), 1))
      ++counts.at(static_cast<std::size_t>(change.kind));
  }
  for (const int count : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace reelmark::test
