#include "core/faults.hpp"

#include <atomic>
#include <csignal>

namespace reelmark {
namespace {

std::atomic<bool> requested = false;

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action{};
    action.sa_handler = [](int) { requested = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    ::sigaction(signal, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // Then a write past a size limit fails as on a full disk.
}

bool stop_requested() { return requested; }

}  // namespace reelmark
