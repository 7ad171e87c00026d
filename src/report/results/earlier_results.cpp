#include "report/results/earlier_results.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <set>

#include "report/results/stored_run.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace reelmark {
namespace {

std::set<std::string> scores_in(const Json& rows) {
  std::set<std::string> scores;
  for (const Json& row : rows) {
    if (row["status"] == "failed") continue;
    Json facts = Json::array();
    for (const char* key :
         {"evaluation", "model", "dataset", "hashes", "precision", "metrics", "submission_file"})
      facts.push_back(row.value(key, Json()));
    scores.insert(to_text(facts));
  }
  return scores;
}

fs::path next_dated_name(const fs::path& out, const std::string& ending) {
  const std::string start = fmt::format("results-{:%F}_", fmt::gmtime(std::time(nullptr)));
  std::size_t last = 0;
  for (const fs::path& file : files_in(out, ending)) {
    if (const std::string stem = file.stem(); stem.starts_with(start))
      last = std::max(last, parse_number<std::size_t>(stem.substr(start.size())).value_or(0));
  }
  return out / fmt::format("{}{}{}", start, last + 1, ending);
}

}  // namespace

void keep_earlier_results(const fs::path& out, const Json& rows) {
  const fs::path file = out / "results.json";
  if (!fs::is_regular_file(file)) return;
  std::string ending = ".json";
  try {
    if (std::ranges::includes(scores_in(rows), scores_in(read_runs(file)[0].document["results"]))) return;
  } catch (const InputError& error) {
    spdlog::warn(error.what());
    ending = ".unreadable";  // As a .json it would keep the folder's other results from being read.
  }
  const fs::path copy = next_dated_name(out, ending);
  write_atomically(copy, read_bytes(file));
  spdlog::info("kept the earlier results as {}", copy.string());
}

}  // namespace reelmark
