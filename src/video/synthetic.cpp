#include "video/synthetic.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "video/writer.hpp"

namespace reelmark::video {
namespace {

using std::numbers::pi;

constexpr std::array directions = {"east", "south-east", "south", "south-west",
                                   "west", "north-west", "north", "north-east"};

void write_stripes(const fs::path& file, double heading, RandomStream random) {
  const auto between = [&](double low, double high) { return low + (high - low) * random.uniform(); };
  const double angle = heading + between(-0.15, 0.15);
  const double wavelength = between(14, 18);
  const double cycles_per_frame = between(0.1, 0.14);
  const double phase = between(0, 1);
  const double contrast = between(70, 80);

  write_video(file, {.height = 64, .width = 96}, 24, 24, [&](int time, int x, int y) {
    const double cycles =
        (x * std::cos(angle) + y * std::sin(angle)) / wavelength - time * cycles_per_frame + phase;
    return std::array<double, 3>{126 + contrast * std::sin(2 * pi * cycles) + between(-20, 20), 128, 128};
  });
}

}  // namespace

fs::path write_synthetic_videos(const fs::path& folder, int per_class, std::uint64_t seed) {
  std::string list = csv_line({"path", "label", "split"});
  Progress progress("generating", "videos", directions.size() * per_class);
  for (std::size_t label = 0; label < directions.size(); ++label) {
    const std::string direction = directions.at(label);
    for (int i = 0; i < per_class; ++i) {
      const std::string name = fmt::format("{}/{:03}.mp4", direction, i);
      if (!fs::exists(folder / name))
        write_stripes(folder / name, static_cast<double>(label) * pi / 4, RandomStream(seed, direction, i));
      list += csv_line({name, direction, i % 3 == 2 ? "test" : "train"});
      progress.advance();
    }
  }
  write_atomically(folder / "clips.csv", list);
  return folder / "clips.csv";
}

}  // namespace reelmark::video
