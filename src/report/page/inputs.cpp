// What each view makes of one video.
#include <fmt/ranges.h>

#include <set>

#include "report/columns.hpp"
#include "report/page/parts.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::report {
namespace {

std::string models_with_view_of(const Row& shown, const Leaderboard& leaderboard) {
  const std::string view = view_key(shown);
  std::set<std::string> families;
  for (const Board& board : leaderboard.boards) {
    for (const Standing& standing : board.standings) {
      const Row& row = *standing.row;
      if (row.dataset == shown.dataset && view_key(row) == view) families.insert(row.family());
    }
  }
  return fmt::to_string(fmt::join(families, ", "));
}

std::string input_caption(const Json& input, const Json& view) {
  Names parts;
  for (const std::string part : {"clip", "crop"}) {
    if (const int count = view.at(part + 's'); count > 1)
      parts.push_back(fmt::format("{} {} of {}", part, input.at(part).get<int>() + 1, count));
  }
  const std::string order = input.at("order");
  const std::size_t first = input.at("first_frame");
  const std::size_t last = input.at("last_frame");
  if (order == "single") {
    parts.emplace_back("a single frame");
  } else {
    parts.push_back(first == last ? fmt::format("frame {}", first)
                                  : fmt::format("from frames {} to {}", first, last));
    if (order != "forward") parts.push_back(order);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Json sample_data(const Row& row, const Json& sample, Album& album) {
  const auto number = [&](const char* key) { return sample.at(key).get<std::size_t>(); };
  const std::string label = sample.at("label");
  Json data = {{"video", sample.at("id").get<std::string>() + (label.empty() ? "" : " (" + label + ")")},
               {"facts", fmt::format("{} of {} × {}", counted(number("frames"), "frame"), number("width"),
                                     number("height"))},
               {"frames", row.view.at("frames").get<std::size_t>()},
               {"frames_shown", number("frames_shown")},
               {"picture", album.add(sample_picture(row, 0), 0)},
               {"outlines", Json::array()},
               {"inputs", Json::array()}};
  for (const std::array<double, 4> crop : sample.at("crops")) {
    data["outlines"].push_back(fmt::format("left:{:.1f}%;top:{:.1f}%;width:{:.1f}%;height:{:.1f}%",
                                           100 * crop[0], 100 * crop[1], 100 * crop[2], 100 * crop[3]));
  }
  // A view's later inputs matter less than a gallery's first videos.
  for (std::size_t i = 0; const Json& input : sample.at("inputs")) {
    data["inputs"].push_back({{"caption", input_caption(input, row.view)},
                              {"picture", album.add(sample_picture(row, i + 1), 2 * i)}});
    ++i;
  }
  return data;
}

}  // namespace

Json network_inputs(const Leaderboard& leaderboard, Album& album) {
  Json views = Json::array();
  for (const Row* row :
       rows_with_inputs(leaderboard, [&](const Row& each) { return album.has(sample_file(each)); })) {
    Json view =
        from_exhibit(sample_file(*row), [&](const Json& sample) { return sample_data(*row, sample, album); });
    view["title"] = fmt::format("{} on {}: {}", models_with_view_of(*row, leaderboard), row->dataset,
                                view_cell(row->view));
    views.push_back(std::move(view));
  }
  return views;
}

}  // namespace reelmark::report
