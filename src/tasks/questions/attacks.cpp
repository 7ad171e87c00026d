#include "tasks/questions/hard_set.hpp"

namespace reelmark::tasks {
namespace {

constexpr std::size_t shown_frames = 32;

// Rotates the options, so that the answer has another letter each time.
std::vector<Permutation> rotations_of(const Item& item, std::size_t max_count) {
  const std::size_t options = item.options.size();
  std::vector<Permutation> orders(std::min(max_count, options), unpermuted(options));
  for (std::size_t i = 0; i < orders.size(); ++i)
    std::ranges::rotate(orders[i],
                        orders[i].begin() + static_cast<std::ptrdiff_t>(i * options / orders.size()));
  return orders;
}

// The share of the scores below this one, with half of the equal ones.
double percentile_in(const std::vector<double>& sorted, double score) {
  const auto equal = std::ranges::equal_range(sorted, score);
  return (static_cast<double>(equal.begin() - sorted.begin()) + static_cast<double>(equal.size()) / 2) /
         static_cast<double>(sorted.size());
}

}  // namespace

const Names& Attacks::names() {
  static const Names names = {"text_only", "options_only", "single_frame", "shuffled_frames", "small_model"};
  return names;
}

std::vector<Request> Attacks::requests(const Graph& graph, const Item& item) const {
  using Rule = FrameChoice::Rule;
  const auto shown = [&](const FrameChoice& frames) {
    return video_input_of(graph, item.video, frames, short_side);
  };
  const ChoiceReader reader;
  std::vector<Request> all;
  for (const Permutation& order : rotations_of(item, rotations)) {
    const std::string options_only =
        "These are the options of a question about a video. You are given neither. Pick the likeliest "
        "answer.\n\n" +
        option_lines(permuted(item.options, order)) + "Reply with ONLY the option letter.";
    all.push_back(item_request(*attacker, item, order, {}, reader));
    all.push_back({.endpoint = attacker, .messages = {{.text = options_only}}, .reader = all.back().reader});
    all.push_back(item_request(*attacker, item, order, shown({.rule = Rule::middle}), reader));
    all.push_back(item_request(*attacker, item, order,
                               shown({.rule = Rule::spread, .max_frames = shown_frames, .shuffles = true}),
                               reader));
    all.push_back(item_request(*small_model, item, order,
                               shown({.rule = Rule::spread, .max_frames = shown_frames}), reader));
  }
  return all;
}

std::vector<RankedItem> Attacks::rank(const Graph& graph, std::span<const Item* const> items,
                                      std::uint64_t seed, Usage& usage) const {
  const std::size_t attackers = names().size();
  std::vector<RankedItem> all;
  std::vector<std::vector<double>> scores(attackers);  // Above chance, by attacker and item.
  std::vector<Usage> own_usage(attackers);
  for (const Item* item : items) {
    const std::vector<Request> sent = requests(graph, *item);
    const std::vector<Reply> replies = graph.replies_to(sent);
    for (std::size_t i = 0; i < sent.size(); ++i) own_usage[i % attackers].add(sent[i], replies[i]);
    if (std::ranges::any_of(replies, &Reply::failed)) continue;
    const std::vector<Permutation> orders = rotations_of(*item, rotations);
    RankedItem& entry = all.emplace_back(RankedItem{.item = item});
    for (std::size_t attack = 0; attack < attackers; ++attack) {
      std::size_t right = 0;
      for (std::size_t i = 0; i < orders.size(); ++i) {
        const auto pick = read_answer(robust_reader, replies[i * attackers + attack].text,
                                      permuted(item->options, orders[i]));
        right += pick && orders[i].at(*pick) == item->answer ? 1 : 0;
      }
      entry.solved.push_back(right == orders.size());
      scores[attack].push_back(static_cast<double>(right) / static_cast<double>(orders.size()) -
                               item->chance());
    }
  }
  // An attacker that names no option makes every item look hard.
  for (std::size_t attack = 0; attack < attackers; ++attack) {
    own_usage[attack].require_replies(graph, names()[attack] + " request");
    usage += own_usage[attack];
  }
  for (const std::vector<double>& own : scores) {
    std::vector<double> sorted = own;
    std::ranges::sort(sorted);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const double percentile = percentile_in(sorted, own[i]);
      all[i].percentile = std::max(all[i].percentile, percentile);
      all[i].mean_percentile += percentile / static_cast<double>(attackers);
    }
  }
  std::ranges::sort(all, {}, [seed](const RankedItem& each) {
    return std::tuple(each.percentile, each.mean_percentile,
                      digest_of(each.item->id).then(std::to_string(seed)));
  });
  return all;
}

}  // namespace reelmark::tasks
