#include "data/found_boxes.hpp"
#include <cmath>
#include "data/rows.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

// Detectors overshoot the frame a little. Beyond this, the numbers are in other units.
constexpr double max_overshoot = 0.5;

double box_number(const CsvRecord& row, std::string_view column) {
  std::string text = row[column];
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = parse_number<double>(text);
  if (!number || !std::isfinite(*number))
    fail<InputError>("{}: {}: expected a number, and found '{}'", row.place, column, row[column]);
  return *number;
}

// A comma may separate thousands here, so it is not read as a decimal mark.
int whole_in(const CsvRecord& row, std::string_view column) {
  std::string text = row[column];
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  const std::optional<int> number = parse_number<int>(text);
  if (!number || *number < 0)
    fail<InputError>("{}: {}: expected a whole number from 0, and found '{}'", row.place, column,
                     row[column]);
  return *number;
}

double share_in(const CsvRecord& row, std::string_view column) {
  const double share = box_number(row, column);
  if (share < -max_overshoot || share > 1 + max_overshoot)
    fail<InputError>("{}: {} is {}; expected a share of the frame from 0 to 1, not pixels", row.place, column,
                     row[column]);
  return share;
}

DetectedBox box_in(const CsvRecord& row, const PerceptionVideo& video) {
  const DetectedBox found{.frame = row["frame"].empty() ? video.frames / 2 : whole_in(row, "frame"),
                          .box = {.left = share_in(row, "x1"),
                                  .top = share_in(row, "y1"),
                                  .right = share_in(row, "x2"),
                                  .bottom = share_in(row, "y2")},
                          .score = row["score"].empty() ? 1 : box_number(row, "score")};
  if (found.box.right < found.box.left || found.box.bottom < found.box.top)
    fail<InputError>("{}: x2 or y2 is less than x1 or y1; they are the far corner, not a size", row.place);
  if (video.frames > 0 && found.frame >= video.frames)
    fail<InputError>("{}: frame is {}, but {} has frames 0 to {}", row.place, found.frame, video.id,
                     video.frames - 1);
  return found;
}

// Refuses a column such as frame_id. Ignoring it would put boxes in the wrong frame and silently lower the
// score.
void refuse_near_misses(const fs::path& file, const CsvTable& table) {
  for (const std::string_view known : {"frame", "score"}) {
    for (const std::string& name : table.header.cells) {
      if (table.column(known) || name.find(known) == std::string::npos) continue;
      fail<InputError>("{}:{}: the column '{}' would be ignored; name it '{}'", file.string(),
                       table.header.line, name, known);
    }
  }
}

}  // namespace

DetectedBoxes read_detected_boxes(const fs::path& file, const PerceptionTruth& truth) {
  const std::vector<CsvRecord> rows = read_csv_records(file, {"video", "question", "x1", "y1", "x2", "y2"});
  refuse_near_misses(file, *rows[0].columns);

  std::unordered_map<std::string, std::size_t> places;
  for (const PerceptionVideo& video : truth.videos) places.emplace(video.id, places.size());
  DetectedBoxes boxes;
  for (const CsvRecord& row : rows) {
    const auto place = places.find(row["video"]);
    if (place == places.end())
      fail<InputError>("{}: the annotations have no video '{}'", row.place, row["video"]);
    const PerceptionVideo& video = truth.videos[place->second];
    const int question = whole_in(row, "question");
    if (std::ranges::count(video.grounded, question, &GroundedQuestion::id) == 0)
      fail<InputError>("{}: {} has no grounded question with the id {}", row.place, video.id, question);
    boxes[{place->second, question}].push_back(box_in(row, video));
  }
  return boxes;
}

}  // namespace reelmark::data
