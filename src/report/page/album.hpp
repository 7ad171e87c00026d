#pragma once

#include <filesystem>
#include <map>

#include "report/leaderboard.hpp"

namespace reelmark::report {

// The pictures that the page has places for. Which of them fit is settled once the rest of it is known.
class Album {
 public:
  explicit Album(const Leaderboard& leaderboard);

  // A run that says `pictures = false`, if there is one. Another run may have the same private videos, so
  // the whole page then goes without.
  const std::string& private_run() const { return private_run_; }
  // Whether the file is there and may be shown.
  bool has(const std::filesystem::path& file) const;

  // Returns the number of the picture's place. Those of lower `priority` get room first.
  std::size_t add(std::filesystem::path file, std::size_t priority);

  // A data URL for each place, or "" if its picture is missing or would take them past `bytes`.
  Names urls(std::size_t bytes) const;

 private:
  std::string private_run_;
  std::multimap<std::size_t, std::pair<std::size_t, std::filesystem::path>> places_;  // By priority.
};

}  // namespace reelmark::report
