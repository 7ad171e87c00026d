#include "metrics/scorers/keyframes.hpp"
#include <cmath>
#include "data/ava_files.hpp"
#include "metrics/scorers/hints.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

using Path = std::filesystem::path;
using Key = std::pair<std::string, double>;  // The video, and the time to six decimals.

double rounded_time(const AvaRow& row) { return std::round(row.second * 1e6) / 1e6; }
Key key_of(const AvaRow& row) { return {std::string(row.video), rounded_time(row)}; }

int action_in(const AvaRow& row, const Path& file) {
  if (!row.action)
    fail<InputError>("{}:{}: the action of this box of {} is missing", file.string(), row.line, row.video);
  return *row.action;
}

int target_of(const Box& box, int label, const std::vector<LabelledBox>& truth) {
  if (box.left >= box.right || box.top >= box.bottom) return BoxPrediction::empty_box;
  int target = BoxPrediction::no_target;
  double best_overlap = 0;
  for (int i = 0; i < std::ssize(truth); ++i) {
    const double overlap = truth[i].label == label ? box_overlap(box, truth[i].box) : 0;
    if (overlap <= best_overlap) continue;
    best_overlap = overlap;
    target = i;
  }
  return best_overlap >= 0.5 ? target : BoxPrediction::no_target;
}

class KeyframeReader {
 public:
  KeyframeReader(const ScoreRequest& request, Notes& notes) : request_(request), notes_(notes) {}

  Keyframes read() {
    if (!request_.exclude.empty())
      read_ava_rows(request_.exclude, [&](const AvaRow& row) { excluded_.insert(key_of(row)); });
    read_truth();
    Names ids;
    for (const auto& [key, entry] : entries_) ids.push_back(key.first);
    VideoIndex video_index(ids, request_, "keyframes");
    Keyframes keyframes{.videos = video_index.ids(), .classes = number_classes()};
    read_predictions();

    Occurrences omitted;
    std::size_t listed = 0;
    keyframes.frames.resize(predicted_);
    for (auto& [key, entry] : entries_) {
      const std::size_t video = entry.frame.video = video_index.find(key.first).value_or(video_index.size());
      listed += entry.in_truth ? 1 : 0;
      if (video < video_index.size() && entry.order) video_index.mark_predicted(video);
      if (video < video_index.size() && entry.frame.truth.empty()) video_index.allow_omission(video);
      if (!entry.order && !entry.frame.truth.empty()) omitted.add("{},{}", key.first, key.second);
      (entry.order ? keyframes.frames[*entry.order] : keyframes.frames.emplace_back()) =
          std::move(entry.frame);
    }
    notes_.counts["keyframes"] = listed;
    video_index.count_omitted(notes_, "their boxes count as missed");
    notes_.count("omitted_keyframes", omitted, "keyframe", "without predictions",
                 "their boxes count as missed");
    report(listed);
    return keyframes;
  }

 private:
  struct Entry {
    ScoredKeyframe frame;
    bool in_truth = false;
    const Path* file = nullptr;
    std::vector<Box> boxes;            // The true ones, of any class.
    std::optional<std::size_t> order;  // Among the keyframes that have predictions.
  };

  bool is_dropped(const Key& key) const {
    return excluded_.contains(key) || request_.left_out.contains(key.first);
  }
  bool is_official() const { return request_.evaluator == "official"; }

  void read_truth() {
    Occurrences scored;
    Occurrences bare;
    CoordinateHints hints;
    for (const Path& file : request_.truth) {
      read_ava_rows(file, [&](const AvaRow& row) {
        const Key key = key_of(row);
        if (is_dropped(key)) return;
        Entry& entry = entries_[key];
        if (entry.in_truth && entry.file != &file)
          fail<InputError>("{}:{}: the keyframe {},{} is also in {}", file.string(), row.line, key.first,
                           key.second, entry.file->string());
        entry.in_truth = true;
        entry.file = &file;
        if (!row.box) return bare.add("line {}", row.line);
        hints.see(*row.box);
        entry.boxes.push_back(*row.box);
        const double person = row.last.value_or(1);
        if (person != std::floor(person)) scored.add("line {}", row.line);
        entry.frame.truth.push_back({.box = *row.box, .label = action_in(row, file), .person = person});
      });
    }
    hints.advise_on_truth(notes_);
    notes_.warn(scored, "row", "of the truth with a score for a person's id", "are the two files swapped?");
    if (!is_official())
      notes_.warn(bare, "row", "of the truth without a box",
                  "read as empty keyframes, which this evaluator's own code refuses");
  }

  // Turns the truth's action ids into places among the classes.
  std::vector<std::pair<int, std::string>> number_classes() {
    std::map<int, std::string> names;
    if (request_.label_map != every_ava_class) {
      names = read_ava_label_map(request_.label_map);
    } else {
      for (const auto& [key, entry] : entries_) {
        for (const LabelledBox& box : entry.frame.truth) names.emplace(box.label, std::to_string(box.label));
      }
    }
    for (const auto& [id, name] : names) labels_.emplace(id, static_cast<int>(labels_.size()));
    for (auto& [key, entry] : entries_) {
      std::vector<LabelledBox>& truth = entry.frame.truth;
      std::erase_if(truth, [&](const LabelledBox& box) { return !labels_.contains(box.label); });
      for (LabelledBox& box : truth) box.label = labels_.at(box.label);
      if (request_.evaluator != "slowfast")
        std::ranges::stable_sort(truth, std::greater{}, &LabelledBox::person);
    }
    return {names.begin(), names.end()};
  }

  // Null if its predictions are not scored.
  Entry* entry_for(const Key& key) {
    if (is_dropped(key)) return nullptr;
    const auto found = entries_.find(key);
    if (found == entries_.end()) {
      if (unknown_.insert(key).second) unknown_frames_.add("{},{}", key.first, key.second);
      if (is_official()) return nullptr;
    }
    Entry& entry = found == entries_.end() ? entries_[key] : found->second;
    if (!entry.order) {
      entry.order = predicted_++;
      matched_ += entry.in_truth ? 1 : 0;
    }
    return &entry;
  }

  void read_predictions() {
    Key key;
    Entry* entry = nullptr;
    double previous_left = -1;  // A box has a row for each class.
    read_ava_rows(request_.predictions, [&](const AvaRow& row) {
      if (row.video != key.first || rounded_time(row) != key.second) entry = entry_for(key = key_of(row));
      if (!row.box) return;
      hints_.see(*row.box);
      const int action = action_in(row, request_.predictions);
      const auto label = labels_.find(action);
      if (label == labels_.end()) {
        ++ignored_rows_;
        if (action == 0) from_zero_.add("line {}", row.line);
      }
      if (label == labels_.end() || entry == nullptr) return;
      const int target = target_of(*row.box, label->second, entry->frame.truth);
      if (target == BoxPrediction::empty_box) empty_.add("line {}", row.line);
      if (row.last_is_empty)
        fail<InputError>("{}:{}: the score of this box of {} is empty, as NaN is saved",
                         request_.predictions.string(), row.line, row.video);
      if (std::exchange(previous_left, row.box->left) != row.box->left)
        hints_.compare(*row.box, entry->boxes);
      if (!row.last) unscored_.add("line {}", row.line);
      entry->frame.predictions.push_back(
          {.score = row.last.value_or(1), .label = label->second, .target = target});
    });
  }

  void report(std::size_t listed) {
    notes_.count("unknown_keyframes", unknown_frames_, "keyframe", "outside the truth",
                 is_official() ? "their predictions are ignored" : "their predictions count as false");
    notes_.count("empty_boxes", empty_, "prediction", "with an empty box",
                 "they are discarded, and do not count as false");
    notes_.counts["rows_of_other_classes"] = ignored_rows_;
    notes_.warn(unscored_, "prediction", "without a score", "they get 1");
    notes_.warn(from_zero_, "prediction", "of the action 0", "AVA's action ids count from 1");
    if (matched_ == 0 && unknown_frames_.count > 0)
      notes_.warnings.push_back(
          fmt::format("none of the truth's {} has predictions; expected the video's id "
                      "without an extension, and its time as the truth has it, not a frame's number",
                      counted(listed, "keyframe")));
    hints_.advise(notes_, "x1,y1,x2,y2");
  }

  const ScoreRequest& request_;
  Notes& notes_;
  std::set<Key> excluded_;
  std::set<Key> unknown_;
  std::map<Key, Entry> entries_;
  std::unordered_map<int, int> labels_;
  std::size_t predicted_ = 0;
  std::size_t matched_ = 0;
  std::size_t ignored_rows_ = 0;
  Occurrences unknown_frames_;
  Occurrences empty_;
  Occurrences unscored_;
  Occurrences from_zero_;
  CoordinateHints hints_;
};

}  // namespace

Keyframes read_keyframes(const ScoreRequest& request, Notes& notes) {
  return KeyframeReader(request, notes).read();
}

}  // namespace reelmark::metrics
