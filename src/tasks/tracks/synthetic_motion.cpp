#include "tasks/tracks/synthetic_motion.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <complex>
#include <numbers>

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/progress.hpp"
#include "core/random.hpp"
#include "nn/checkpoints/checkpoint.hpp"
#include "video/writer.hpp"

namespace reelmark::tasks {
namespace {

using std::numbers::pi;
using Position = std::complex<double>;

constexpr int side = 64;
constexpr int frames = 8;
constexpr int points_across = 4;
constexpr std::array turns = {"left", "straight", "right"};

class Scene {
 public:
  Scene(double heading, double turn, RandomStream random) : random_(random) {
    const double speed = between(5, 7);
    heading += between(-0.15, 0.15);
    for (int frame = 1; frame < frames; ++frame)
      shifts_.at(frame) = shifts_.at(frame - 1) + std::polar(speed, heading + turn * (frame - frames / 2.0));
    for (std::array<Wave, 3>& plane : waves_) {
      for (Wave& wave : plane)
        wave = {.slope = std::polar(between(0.1, 0.4), between(0, 2 * pi)), .phase = between(0, 2 * pi)};
    }
  }

  std::array<double, 3> colour(int frame, int x, int y) const {
    std::array<double, 3> colour = {128, 128, 128};
    for (std::size_t plane = 0; plane < 3; ++plane) {
      for (const Wave& wave : waves_.at(plane))
        colour.at(plane) +=
            20 * std::sin(((Position(x, y) - shifts_.at(frame)) * wave.slope).real() + wave.phase);
    }
    return colour;
  }

  // Of one point in each cell of a grid over the middle frame.
  nn::NamedTensors tracks() {
    constexpr double cell = static_cast<double>(side) / points_across;
    std::vector<double> values;
    for (int point = 0; point < points_across * points_across; ++point) {
      const auto [row, column] = std::div(point, points_across);
      const Position middle{cell * (column + between(0.1, 0.9)), cell * (row + between(0.1, 0.9))};
      for (const Position shift : shifts_) {
        const Position place = middle + shift - shifts_[frames / 2];
        values.insert(values.end(), {place.real(), place.imag()});
      }
    }
    const at::Tensor positions = at::tensor(values).view({-1, frames, 2}).transpose(0, 1);
    return {{"pred_tracks", positions.to(at::kHalf)},
            {"pred_visibility", ((positions >= 0) & (positions < side)).all(2)},
            {"point_queries", at::full({positions.size(1)}, frames / 2, at::kLong)}};
  }

 private:
  struct Wave {
    Position slope;
    double phase = 0;
  };

  double between(double low, double high) { return low + (high - low) * random_.uniform(); }

  RandomStream random_;
  std::array<Position, frames> shifts_{};
  std::array<std::array<Wave, 3>, 3> waves_{};
};

}  // namespace

fs::path write_motion_videos(const fs::path& folder, int per_class, std::uint64_t seed) {
  std::string list = csv_line({"path", "label", "split"});
  constexpr int classes = 24;
  Progress progress("generating", "videos", static_cast<std::size_t>(classes) * per_class);
  for (int label = 0; label < classes; ++label) {
    const auto [heading, turn] = std::div(label, 3);
    const std::string name = fmt::format("{}-{}", 45 * heading, turns.at(turn));
    const char* split = std::array{"train", "val", "train", "test"}.at(label % 4);
    for (int i = 0; i < per_class; ++i) {
      const fs::path video = fmt::format("{}/{:03}.mp4", name, i);
      list += csv_line({video, name, split});
      progress.advance();
      if (fs::exists(folder / video)) continue;
      Scene scene(heading * pi / 4, 0.4 * (turn - 1), RandomStream(seed, name, i));
      nn::write_safetensors((folder / "tracks" / video).replace_extension(".safetensors"),
                            {.tensors = scene.tracks()});
      write_video(folder / video, {.height = side, .width = side}, frames, 10,
                  std::bind_front(&Scene::colour, scene));
    }
  }
  write_atomically(folder / "clips.csv", list);
  return folder / "clips.csv";
}

}  // namespace reelmark::tasks
