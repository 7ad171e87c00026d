#include "core/saved_work.hpp"

#include <algorithm>
#include <mutex>

#include "core/progress_text.hpp"

namespace reelmark {
namespace {

struct SavedCount {
  std::string what;
  std::size_t saved = 0;
  std::size_t total = 0;
  std::string unit;
};

std::mutex saved_counts_mutex;
std::vector<SavedCount> saved_counts;

SavedCount& saved_count(const std::string& what) {
  const auto found = std::ranges::find(saved_counts, what, &SavedCount::what);
  return found != saved_counts.end() ? *found : saved_counts.emplace_back(SavedCount{.what = what});
}

}  // namespace

void note_saved(const std::string& what, std::size_t saved, std::size_t total, const std::string& unit) {
  const std::scoped_lock lock(saved_counts_mutex);
  saved_count(what) = {.what = what, .saved = saved, .total = total, .unit = unit};
}

void add_saved(const std::string& what, std::size_t more) {
  const std::scoped_lock lock(saved_counts_mutex);
  saved_count(what).saved += more;
}

Names saved_work() {
  const std::scoped_lock lock(saved_counts_mutex);
  Names lines;
  for (const auto& [what, saved, total, unit] : saved_counts) {
    if (total > 0) lines.push_back(what + ": " + amount_text(saved, total, unit));
  }
  return lines;
}

}  // namespace reelmark
