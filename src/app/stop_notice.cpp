#include "app/stop_notice.hpp"

#include <fmt/ranges.h>

#include <csignal>
#include <fstream>

#include "app/invocation.hpp"
#include "core/faults.hpp"
#include "core/log.hpp"
#include "core/saved_work.hpp"
#include "dist/launcher.hpp"

namespace reelmark::app {
namespace {

// Of mpirun's 0.25 s, the ranks get a few polls to save what they have and to report it.
constexpr double seconds_between_polls = 0.025;
constexpr int polls_for_last_saves = 3;

bool is_being_killed() { return has_received(SIGTERM) && is_under_mpirun(); }

// The root may not have heard of all that other ranks have saved.
std::string stop_text(bool is_exact) {
  const Names saved = saved_work();
  const std::string work = saved.empty()
                               ? " during planning. The cache keeps all that it had."
                               : fmt::format(". {} is saved:\n  {}", is_exact ? "This" : "At least this",
                                             fmt::join(saved, "\n  "));
  std::error_code gone;
  return fmt::format("stopped by a signal{}\nTo go on, run this in {}:\n  {}", work,
                     std::filesystem::current_path(gone).string(), invocation());
}

}  // namespace

StopNotice::StopNotice(int ranks) : ranks_(ranks), watcher_(seconds_between_polls, [this] { watch(); }) {}

void StopNotice::give() {
  const std::scoped_lock lock(mutex_);
  const std::string text = stop_text(ranks_ == 1 && !is_being_killed());
  if (text == given_) return;
  const bool is_first = std::exchange(given_, text).empty();
  warn_from_any_rank(text);
  // Ctrl-C also ends a `tee` that stderr is piped to.
  const bool is_unseen = is_being_killed() || (has_received(SIGINT) && std::ferror(stderr) != 0);
  if (is_first && is_unseen) std::ofstream("/dev/tty") << '\n' + text + '\n';
}

void StopNotice::watch() {
  if (has_received(SIGINT) && !std::exchange(has_answered_, true))
    warn_from_any_rank("stopping once the finished work is saved; Ctrl-C again quits at once");
  if (is_being_killed() && ++polls_since_sigterm_ == polls_for_last_saves) give();
}

}  // namespace reelmark::app
