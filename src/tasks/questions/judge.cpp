#include <fmt/ranges.h>
#include <set>
#include "core/pattern.hpp"
#include "tasks/questions/hard_set.hpp"

namespace reelmark::tasks {
namespace {

constexpr double long_seconds = 60;
constexpr int label_tokens = 32;

Json default_categories() {
  return {
      {"perception",
       {"object recognition", "attribute recognition", "action recognition", "counting", "text reading"}},
      {"temporal",
       {"event order", "timing and duration", "speed and rhythm", "change of state", "long-range memory"}},
      {"spatial_physical",
       {"spatial relations", "motion and trajectory", "camera and viewpoint", "physical dynamics"}},
      {"reasoning_knowledge",
       {"cause and effect", "intent and emotion", "prediction and counterfactual", "world knowledge"}}};
}

std::string words_of(std::string_view text) {
  static const Pattern marks(R"([ ._\-]++)");
  return ' ' + marks.replaced(normalised(text), " ") + ' ';
}

// The label that a reply names first, and of those that start there the longest. Empty if it names none.
std::string label_in(std::string_view reply, const Names& labels) {
  const std::string said = words_of(conclusion_of(reply));
  const auto place = [&](const std::string& label) {
    return std::pair(said.find(words_of(label)), ~label.size());
  };
  const std::string first = std::ranges::min(labels, {}, place);
  return place(first).first == std::string::npos ? "" : first;
}

std::string question_text(const Item& item) {
  return fmt::format("Question: {}\n{}", item.question, option_lines(item.options));
}

Request label_request(const Endpoint* model, std::string text, Names labels) {
  return {.endpoint = model,
          .messages = {{.text = std::move(text)}},
          .max_tokens = label_tokens,
          .reader = [labels = std::move(labels)](std::string_view reply) { return label_in(reply, labels); }};
}

Request ordering_request(const Endpoint* model, const Item& item) {
  return label_request(model,
                       question_text(item) +
                           "\nDoes this question ask for the order of events, with options that are "
                           "themselves those events or sequences of them? Reply with ONLY yes or no.",
                       {"yes", "no"});
}

std::string verdict_in(std::string_view reply) {
  static const Pattern denial(
      R"((?i)(\b(?:not|cannot|never|partly|partially)\b|n['’]t\b)[^.:;\n]{0,40}\bsupported)");
  Names labels = {"contradicted", "not verifiable", "definition dependent", "unverifiable"};
  if (denial.all_in(conclusion_of(reply)).empty()) labels.emplace_back("supported");
  std::string label = label_in(reply, labels);
  if (label == "not verifiable" || label == "unverifiable") return "not_verifiable";
  if (label == "definition dependent") return "definition_dependent";
  return label;
}

double seconds_of(const Item& item, const Graph& graph) {
  if (item.seconds > 0) return item.seconds;
  return open_video(graph.source(item.video))->scan().seconds();
}

void decide(RankedItem& entry, const Graph& graph) {
  const auto keep = [&](const char* reason) {
    entry.is_kept = true;
    entry.reason = reason;
  };
  if (entry.verdict == "supported") return keep("supported");
  if (entry.item->is_reversed) return keep("reversed_clip");
  if (entry.verdict == "not_verifiable" && seconds_of(*entry.item, graph) >= long_seconds)
    return keep("not_verifiable_long");
  entry.reason = entry.verdict == "unread" ? "unread_verdict" : entry.verdict;
}

Json parse_categories(const Setting& table) {
  table.allow_keys(capability_groups());
  Json categories = Json::object();
  std::set<std::string> seen = {words_of("")};
  for (const Setting& group : table.entries()) {
    for (const Setting& name : group.items()) {
      if (!seen.insert(words_of(name.text())).second) name.reject("a category needs a name of its own");
      categories[group.name].push_back(name.text());
    }
  }
  if (categories.empty()) table.reject("is empty");
  return categories;
}

}  // namespace

Judge::Judge(const Options& options, int short_side)
    : categories_(options.custom({.key = "categories",
                                  .help = "The skills that the judge chooses among, by capability group.",
                                  .values = fmt::format("A table of lists, with the keys `{}`",
                                                        fmt::join(capability_groups(), "`, `")),
                                  .fallback_text = "18 skills"},
                                 default_categories(), parse_categories)),
      short_side_(short_side) {}

Request Judge::category_request(const Item& item) const {
  std::string text = question_text(item) + "\nWhich skill does this question about a video test most?\n";
  Names all;
  for (const Json& names : categories_) all.insert(all.end(), names.begin(), names.end());
  text += fmt::format("- {}\nReply with ONLY one of these categories.", fmt::join(all, "\n- "));
  return label_request(model_, text, all);
}

Request Judge::verdict_request(const Graph& graph, const Item& item, std::size_t frames) const {
  const std::string text = fmt::format(
      " frame(s) of a video, in order.\n\n{}The marked answer is {}. {}\n\nCheck it against the frames. "
      "Reply with ONLY one verdict:\n"
      "supported: the frames show that it is right\ncontradicted: the frames show that it is wrong\n"
      "not verifiable: the frames do not settle it\ndefinition dependent: it turns on how a word is "
      "understood",
      question_text(item), letter_of(item.answer), item.options[item.answer]);
  return {.endpoint = model_,
          .messages = {{.video_input = video_input_of(
                            graph, item.video, {.rule = FrameChoice::Rule::spread, .max_frames = frames},
                            short_side_),
                        .text = "You are given ",
                        .text_after_count = text}},
          .max_tokens = label_tokens,
          .reader = verdict_in};
}

void Judge::categorise(RankedItem& entry, const std::string& category) const {
  entry.category = category;
  for (const auto& [group, members] : categories_.items()) {
    if (std::ranges::count(members, Json(category)) > 0) entry.group = group;
  }
  if (category.empty()) entry.reason = "unread_category";
}

void Judge::review(std::vector<RankedItem*> entries, const Graph& graph, const Cluster& cluster,
                   Usage& usage) const {
  // Asks about each item, and keeps for the next round those that have no reason yet.
  const auto round = [&](const auto& request_for, const auto& take_reply) {
    std::vector<Request> requests;
    for (const RankedItem* entry : entries) requests.push_back(request_for(*entry->item));
    const std::vector<Reply> replies = graph.ask_now(requests, cluster);
    Usage own;
    own.add(requests, replies);
    if (!requests.empty()) own.require_replies(graph, "judge's request");
    usage += own;
    for (std::size_t i = 0; i < replies.size(); ++i) {
      if (replies[i].failed()) {
        entries[i]->reason = "failed_request";
      } else {
        take_reply(*entries[i], requests[i].reader(replies[i].text), replies[i]);
      }
    }
    std::erase_if(entries, [](const RankedItem* entry) { return !entry->reason.empty(); });
  };
  round([&](const Item& item) { return category_request(item); },
        [&](RankedItem& entry, const std::string& label, const Reply&) { categorise(entry, label); });
  round([&](const Item& item) { return ordering_request(model_, item); },
        [](RankedItem& entry, const std::string& label, const Reply&) {
          if (label != "no") entry.reason = label.empty() ? "unread_ordering" : "options_are_the_events";
        });
  for (const std::size_t frames : {32, 512}) {
    round([&](const Item& item) { return verdict_request(graph, item, frames); },
          [&](RankedItem& entry, const std::string& label, const Reply& reply) {
            entry.verdict = label.empty() ? "unread" : label;
            entry.verdict_frames = reply.frames;
            if (entry.verdict == "supported" || frames == 512) decide(entry, graph);
          });
  }
}

}  // namespace reelmark::tasks
