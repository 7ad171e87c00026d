#include <cmath>
#include <unordered_map>
#include "core/json_lines.hpp"
#include "data/question_set.hpp"
#include "metrics/scorers/answers.hpp"
#include "metrics/scorers/means.hpp"
#include "metrics/scorers/video_index.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::metrics {
namespace {

// One item under one protocol.
struct Marks {
  std::vector<Permutation> orders;
  double right = 0;
  double robustly_right = 0;
  bool has_failed = false;

  bool is_scored() const { return !orders.empty(); }
  double share(double count) const {
    return is_scored() ? count / static_cast<double>(orders.size()) : undefined;
  }
};

struct Run {
  std::vector<Marks> marks;  // By item.
  std::size_t frames = 0;
  std::size_t halved = 0;
  Occurrences empty;
  Occurrences filtered;
  Occurrences failed;
  Occurrences unread;
  Occurrences unknown;
};

Permutation order_in(const Json& row, const Item& item, const std::string& place) {
  Permutation plain = unpermuted(item.options.size());
  const Json order = row.value("perm", Json());
  if (order.is_null()) return plain;
  if (!order.is_array() || !std::ranges::is_permutation(order, Json(plain)))
    fail<InputError>("{}: {}: 'perm' is {:.200}; expected each of 0 to {} once", place, item.id,
                     to_text(order), plain.back());
  return order;
}

std::size_t count_in(const Json& row, const char* key) {
  if (!row.value(key, Json()).is_number()) return 0;
  return static_cast<std::size_t>(std::clamp(row[key].get<double>(), 0.0, 1e9));
}

Run read_run(const ScoreRequest& request, bool is_blind, const std::vector<Item>& items) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (const Item& item : items) places.emplace(item.id, places.size());
  const bool counts_repeats = is_blind && request.corrects("repeats");
  std::optional<Json> model;
  Run run{.marks = std::vector<Marks>(items.size())};
  const auto read_row = [&](const Json& row, const std::string& place) {
    if (!row.contains("item_id") || !row.contains("pred"))
      fail<InputError>("{}: expected a row with 'item_id' and 'pred'", place);
    if (row.contains("protocol") && (row["protocol"] == "blind") != is_blind)
      fail<InputError>(
          "{}: the protocol is {}; the blind run goes with --blind, and the other with --predictions", place,
          to_text(row["protocol"]));
    if (!model) model = row.value("model", Json());
    if (row.value("model", Json()) != *model)
      fail<InputError>("{}: the model is not the first row's, {}; a run file holds one model", place,
                       to_text(*model));
    const auto found = places.find(to_plain_text(row["item_id"]));
    if (found == places.end()) return run.unknown.add("{}", to_plain_text(row["item_id"]));
    const Item& item = items[found->second];
    Marks& marks = run.marks[found->second];
    const Json error = row.value("error", Json());
    const bool has_failed = row["pred"].is_null() || (!error.is_null() && !to_plain_text(error).empty());
    if (has_failed) run.failed.add("{}", item.id);
    marks.has_failed |= has_failed;
    const Permutation order = order_in(row, item, place);
    if (has_failed || (!counts_repeats && std::ranges::count(marks.orders, order) > 0)) return;
    const bool is_filtered = row.value("filtered", Json()) == true;
    const std::string reply = is_filtered ? "" : to_plain_text(row["pred"]);
    const Names shown = permuted(item.options, order);
    const auto mark = [&](std::optional<std::size_t> read) {
      return read && *read < order.size() && order[*read] == item.answer ? 1 : 0;
    };
    const std::optional<std::size_t> pick = read_answer(request.evaluator, reply, shown);
    marks.orders.push_back(order);
    marks.right += mark(pick);
    if (!is_blind)
      marks.robustly_right +=
          mark(request.evaluator == robust_reader ? pick : read_answer(robust_reader, reply, shown));
    run.frames += count_in(row, "frames");
    run.halved += count_in(row, "halvings") > 0 ? 1 : 0;
    if (trimmed(reply).empty()) (is_filtered ? run.filtered : run.empty).add("{}", item.id);
    if (!pick && !trimmed(reply).empty()) run.unread.add("{:.40} for {}", to_text(reply), item.id);
  };
  read_json_lines(is_blind ? request.blind : request.predictions, read_row);
  return run;
}

const Names lengths = {"under 15 s",  "15 to 60 s",     "1 to 5 min",
                       "5 to 30 min", "30 min or more", "not given"};

const std::string& length_of(const Item& item) {
  if (item.seconds == 0) return lengths.back();
  return lengths[std::ranges::count_if(std::array{15, 60, 300, 1800},
                                       [&](int limit) { return item.seconds >= limit; })];
}

// The accuracy with video by both readers, the blind accuracy and the gain, each over the items that have it.
class AccuracyMeans {
 public:
  void add(std::size_t video, const Item& item, const Marks& with_video, const Marks& without) {
    const double seen = with_video.share(with_video.right);
    const double blind = without.share(without.right);
    seen_.add(video, Values{seen, item.chance(), with_video.share(with_video.robustly_right)});
    if (!std::isnan(blind)) paired_.add(video, Values{blind, seen - blind});
    ++count_;
  }

  Values operator()(BootstrapWeights weights) const {
    const Values seen = seen_(weights);
    const Values paired = paired_(weights);
    return {seen[0], seen[2], paired[0], paired[1]};
  }

  Json row(const std::string& name, BootstrapWeights once) const {
    Json json = breakdown_row(name, {"video_robust", "blind", "gain"}, (*this)(once));
    json.update({{"chance", seen_(once)[1]}, {"count", count_}});
    return json;
  }

 private:
  Means seen_{3};
  Means paired_{2};
  std::size_t count_ = 0;
};

Tally tally_benchcheck(const std::vector<Item>& items, const VideoIndex& video_index, const Run& seen,
                       const Run& blind) {
  std::map<std::string, std::map<std::string, AccuracyMeans>> parts;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Item& item = items[i];
    if (!seen.marks[i].is_scored()) continue;
    for (AccuracyMeans* part : {&parts["overall"]["all"], &parts["group"][item.group],
                                &parts["benchmark"][item.benchmark], &parts["duration"][length_of(item)]})
      part->add(*video_index.find(item.video_id), item, seen.marks[i], blind.marks[i]);
  }
  Tally tally;
  const std::vector<int> once = unit_weights(video_index.size());
  for (const auto& [title, first] : {std::pair("overall", Names()),
                                     {"group", capability_groups()},
                                     {"benchmark", {}},
                                     {"duration", lengths}}) {
    Json& rows = tally.breakdowns[title] = Json::array();
    for (const std::string& name : first) {
      if (parts[title].contains(name)) rows.push_back(parts[title][name].row(name, once));
    }
    for (const auto& [name, part] : parts[title]) {
      if (!name.empty() && std::ranges::count(first, name) == 0) rows.push_back(part.row(name, once));
    }
  }
  for (const std::string& name : capability_groups()) parts["group"][name];
  tally.measure = [all = parts["overall"]["all"], groups = parts["group"]](BootstrapWeights weights) {
    Values values = all(weights);
    for (const std::string& name : capability_groups()) values.push_back(groups.at(name)(weights)[0]);
    return values;
  };
  return tally;
}

void note_replies(const Run& run, const std::string& prefix, Notes& notes) {
  const char* noun = prefix.empty() ? "answer" : "blind answer";
  notes.count(prefix + "empty_replies", run.empty, noun, "without text", "they count as wrong");
  notes.count(prefix + "filtered_replies", run.filtered, noun, "that a content filter withheld",
              "they count as wrong");
  notes.count(prefix + "unread_replies", run.unread, noun, "in which the reader finds no option",
              "they count as wrong");
}

ScorerInputs load_benchcheck(const ScoreRequest& request, Notes& notes) {
  const std::vector<Item> items = read_items(request.truth);
  const Run seen = read_run(request, false, items);
  const Run blind =
      request.blind.empty() ? Run{.marks = std::vector<Marks>(items.size())} : read_run(request, true, items);
  Names videos;
  Occurrences failed;
  Occurrences omitted;
  Occurrences unpaired;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!seen.marks[i].is_scored()) {
      (seen.marks[i].has_failed ? failed : omitted).add("{}", items[i].id);
      continue;
    }
    videos.push_back(items[i].video_id);
    if (!blind.marks[i].is_scored()) unpaired.add("{}", items[i].id);
  }
  if (videos.empty())
    fail<InputError>("{}: has no reply to any item, such as {}", request.predictions.string(), items[0].id);
  notes.counts.update({{"listed", items.size()},
                       {"scored", videos.size()},
                       {"blind_scored", videos.size() - unpaired.count},
                       {"frames", seen.frames},
                       {"halved", seen.halved}});
  notes.count("failed", failed, "item", "whose request failed", "they are left out");
  notes.count("omitted_items", omitted, "item", "without a row", "they are left out");
  notes.count("unknown_items", seen.unknown, "row", "outside the truth", "they are ignored");
  note_replies(seen, "", notes);
  if (!request.blind.empty()) {
    note_replies(blind, "blind_", notes);
    notes.count("blind_failed", blind.failed, "blind request", "that failed", "they are left out");
    notes.count("without_blind", unpaired, "item", "without a blind reply",
                "they are left out of blind and gain");
  }
  const VideoIndex video_index(videos, request, "items");
  return inputs_without_defects(video_index.ids(), tally_benchcheck(items, video_index, seen, blind));
}

}  // namespace

Scorer benchcheck_scorer() {
  Names metrics = {"video", "video_robust", "blind", "gain"};
  metrics.insert(metrics.end(), capability_groups().begin(), capability_groups().end());
  return {.name = "benchcheck",
          .metrics = metrics,
          .evaluators = answer_readers(),
          .defects = {{.name = "repeats", .effect = "counts a permutation once, however often it was drawn"}},
          .options = {"blind"},
          .signed_metrics = {"gain"},
          .dropped_counts = {"failed", "omitted_items", "without_blind"},
          .has_splits = false,
          .joins_truth = true,
          .read = load_benchcheck};
}

}  // namespace reelmark::metrics
