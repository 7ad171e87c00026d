// For each reviewed row, its confusions, its most confident errors, and where it differs from the best.
#include "report/columns.hpp"
#include "report/page/parts.hpp"
#include "report/results/exhibit_files.hpp"

namespace reelmark::report {
namespace {

// `model` is empty where only one is shown.
Json answer_data(const std::string& model, const Verdict& verdict, const Names& classes) {
  std::string tip;
  for (const auto& [label, probability] : verdict.top)
    tip += fmt::format("{} %  {}\n", percent_text(probability), classes[label]);
  return {{"model", model},
          {"class", classes[verdict.predicted]},
          {"is_right", verdict.is_right()},
          {"score", verdict.top.empty() ? "" : percent_text(verdict.confidence())},
          {"tip", tip}};
}

// `other` is the review that is right on the gallery's videos, if two are compared.
Json gallery_data(const Gallery& gallery, const Review& erring, const Review* other, Album& album) {
  Json cards = Json::array();
  for (const auto& [wrong, right] : gallery.shown) {
    const Names& classes = erring.predictions.classes;
    Json answers = Json::array({answer_data(right ? erring.standing->name() : "", wrong, classes)});
    if (right) answers.push_back(answer_data(other->standing->name(), *right, other->predictions.classes));
    cards.push_back({{"id", wrong.id},
                     {"label", classes[wrong.label]},
                     {"rank", wrong.place + 1},
                     {"answers", std::move(answers)},
                     {"picture", album.add(strip_file(*erring.standing->row, wrong.id), 1 + cards.size())}});
  }
  return {{"total", gallery.total}, {"cards", std::move(cards)}};
}

Json review_data(const Review& review, Album& album) {
  const std::vector<Verdict>& videos = review.predictions.videos;
  return {{"name", review.standing->name()},
          {"videos", videos.size()},
          {"has_scores", !videos.empty() && !videos[0].top.empty()},
          {"file", to_plain_text(review.standing->row->details.value("predictions_file", Json("")))},
          {"matrix", confusion_matrix(review.predictions)},
          {"errors", gallery_data(review.errors, review, nullptr, album)}};
}

Json comparison_data(const Review& best, const Review& other, Album& album) {
  Json sides = {gallery_data(other.lost, other, &best, album), gallery_data(other.won, best, &other, album)};
  sides[0]["winner"] = best.standing->name();
  sides[1]["winner"] = other.standing->name();
  return sides;
}

}  // namespace

Json mistakes(const Reviews& reviews, Album& album) {
  Json boards = Json::array();
  for (const auto& [board, rows] : reviews.by_board) {
    Json data = {{"number", board->number}, {"title", board->title}, {"comparisons", Json::array()}};
    for (const Review& review : rows) {
      data["reviews"].push_back(review_data(review, album));
      if (&review != rows.data()) data["comparisons"].push_back(comparison_data(rows[0], review, album));
    }
    boards.push_back(std::move(data));
  }
  return boards;
}

}  // namespace reelmark::report
