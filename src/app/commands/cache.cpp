#include "app/cache.hpp"

#include "app/commands/commands.hpp"
#include "reelmark/core/error.hpp"
#include "report/results/stored_run.hpp"
#include "report/texts.hpp"

namespace reelmark::app {
namespace {

constexpr const char* cache_usage = R"(Usage: reelmark cache list|verify|prune [options]

list shows what the cache holds, the longest unused first. verify reads all of it against its
checksums. prune removes entries by age or size, but keeps served models' replies, which may have
been paid for. Jobs may use the cache meanwhile: they compute again what they lose.

Examples:
  reelmark cache verify --repair
  reelmark cache prune --older-than 30d --max-size 500G --dry-run

Exit codes: 0 done; 1 verify found damage and left it; 2 bad input.
)";

double seconds_in(std::string_view flag, const std::string& text) {
  return quantity(flag, text, {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}},
                  "90m, 12h or 30d");
}

double bytes_in(const std::string& text) {
  std::map<std::string, double> units = {{"b", 1}};
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    units[prefix] = units[prefix + 'b'] = std::pow(1000, ++power);
    units[prefix + "ib"] = std::pow(1024, power);
  }
  return quantity("--max-size", text, units, "800M, 500G or 2T");
}

// The hashes of the globs' checkpoints that an output folder's earlier results have, and its latest lack.
std::set<std::string> dropped_checkpoints(const std::filesystem::path& out) {
  const std::vector<StoredRun> latest = read_runs(out / "results.json");
  const std::vector<StoredRun> all = read_runs(out);
  std::set<std::string> hashes;
  for (const Row* row : all_rows(all)) {
    if (row->family() != row->model) hashes.insert(row->hashes.weights);
  }
  for (const Row* row : all_rows(latest)) hashes.erase(row->hashes.weights);
  return hashes;
}

RunSummary cache(const Names& arguments, const Group& world) {
  namespace po = boost::program_options;
  std::string folder = default_cache();
  std::optional<std::string> dropped_from;
  Pruning rules;
  bool dry_run = false;
  bool repair = false;
  bool as_json = false;
  const auto parsed_by = [](const char* name, const std::function<void(const std::string&)>& read) {
    return po::value<std::string>()->value_name(name)->notifier(read);
  };
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("cache", po::value(&folder)->value_name("DIR"), "Default: $REELMARK_CACHE, else .reelmark-cache");
  add("repair", po::bool_switch(&repair), "verify: remove what is damaged");
  add("older-than",
      parsed_by("AGE", [&](const auto& text) { rules.older_than = seconds_in("--older-than", text); }),
      "prune: what has not been used for so long, such as 30d");
  add("max-size", parsed_by("SIZE", [&](const auto& text) { rules.max_bytes = bytes_in(text); }),
      "prune: the longest unused, until the rest fits in this, such as 500G");
  add("grace", parsed_by("AGE", [&](const auto& text) { rules.grace = seconds_in("--grace", text); }),
      "prune: keep what has been used within this time. Default: 1h");
  add("dropped-from", parsed_by("RUN", [&](const auto& text) { dropped_from = text; }),
      "prune: only the features of checkpoints that this output folder's globs no longer match");
  add("replies", po::bool_switch(&rules.takes_replies), "prune: remove served models' replies too");
  add("dry-run", po::bool_switch(&dry_run), "prune: only say what would go");
  add("json", po::bool_switch(&as_json), "Print one JSON object");
  const CommandArguments parsed(arguments, "of list, verify and prune", cache_usage, options);
  if (parsed.help()) return {.text = *parsed.help()};

  const std::string& action = parsed.operand();
  const Names actions = {"list", "verify", "prune"};
  if (std::ranges::count(actions, action) == 0)
    fail<InputError>("cache {}: {}", action, suggestion(action, actions));
  const bool has_limit = rules.older_than || rules.max_bytes;
  if (action == "prune" && !has_limit) throw InputError("cache prune needs --older-than or --max-size");
  if (action != "prune" && (has_limit || dry_run || rules.takes_replies || dropped_from))
    throw InputError("--older-than, --max-size, --dropped-from, --replies and --dry-run are for cache prune");
  if (action != "verify" && repair) throw InputError("--repair is for cache verify");
  if (!world.is_root()) return {};

  if (dropped_from) rules.only_weights = dropped_checkpoints(*dropped_from);
  Json report;
  if (action == "list") report = list_cache(folder);
  if (action == "verify") report = verify_cache(folder, repair);
  if (action == "prune") report = prune_cache(folder, rules, dry_run);
  const bool has_damage = action == "verify" && !repair && !report["damaged"].empty();
  return {.text = as_json ? to_text(report, 2) + '\n' : cache_text(report),
          .code = has_damage ? ExitCode::failed : ExitCode::done};
}

}  // namespace

Command cache_command() {
  return {.name = "cache", .summary = "List, verify or prune the cache", .run = cache};
}

}  // namespace reelmark::app
