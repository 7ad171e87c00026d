#include "report/results/output_claim.hpp"

#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

#include "core/files.hpp"
#include "core/host.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/json.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::report {
namespace {

using namespace std::chrono_literals;

constexpr int status_format = 1;
constexpr const char* lock_name = ".owner";

Json status_in(const fs::path& out) {
  try {
    return read_json_object(out / "status.json");
  } catch (const InputError&) {
    return Json::object();
  }
}

bool poll_until(std::chrono::milliseconds timeout, const std::function<bool()>& condition) {
  for (; !condition(); timeout -= 100ms) {
    if (timeout <= 0ms) return false;
    std::this_thread::sleep_for(100ms);
  }
  return true;
}

}  // namespace

OutputClaim::OutputClaim(fs::path out, bool renews_results) : out_(std::move(out)), host_(host_name()) {
  require_writable(out_);
  lock_.reset(std::fopen((out_ / lock_name).c_str(), "a+e"));
  if (!lock_)
    fail<InputError>("cannot write to {}: {}", (out_ / lock_name).string(),
                     std::generic_category().message(errno));
  if (has_another_owner()) {
    const Json status = status_in(out_);
    fail<InputError>("{} is in use by another job (process {} on {}); wait for it, or give another --out",
                     out_.string(), to_plain_text(status.value("process", Json("?"))),
                     to_plain_text(status.value("host", Json("?"))));
  }
  has_stale_results_ = renews_results || why_stale(out_);
  write_heartbeat();
  record("running");
  heartbeat_timer_.emplace(1, [this] { write_heartbeat(); });
}

bool OutputClaim::has_another_owner() const {
  int lock_error = 0;
  const auto try_lock = [&] {
    lock_error = ::flock(::fileno(lock_.get()), LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    return lock_error != EWOULDBLOCK;
  };
  if (!poll_until(2s, try_lock)) return true;  // A killed process may hold the lock briefly.
  const Json status = status_in(out_);
  if (status.value("state", Json()) != "running" ||
      (lock_error == 0 && status.value("host", Json()) == host_))
    return false;
  const auto read_heartbeat = [&] {
    std::string text;
    std::ifstream(out_ / lock_name) >> text;
    return text;
  };
  return poll_until(4s, [&, first = read_heartbeat()] { return read_heartbeat() != first; });
}

void OutputClaim::write_heartbeat() { std::ofstream(out_ / lock_name) << ::getpid() << '-' << ++heartbeats_; }

void OutputClaim::record(std::string_view state, std::optional<int> exit_code,
                         std::string_view message) const {
  Json status = {{"format", status_format}, {"state", state}, {"host", host_}, {"process", ::getpid()}};
  status["stale_results"] = has_stale_results_;
  if (exit_code) status["exit_code"] = *exit_code;
  if (!message.empty()) status["message"] = message;
  try {
    write_atomically(out_ / "status.json", to_text(status, 2) + '\n');
  } catch (const std::runtime_error& error) {
    spdlog::warn(error.what());  // Throwing here would hide the error that ended the job.
  }
}

std::optional<std::string> why_stale(const fs::path& out) {
  const Json status = status_in(out);
  const std::string state = to_plain_text(status.value("state", Json("done")));
  // A run with failed rows has the state "failed" but no message, and its results are written.
  const bool ended_early = state != "done" && (state != "failed" || status.contains("message"));
  if (status.value("stale_results", Json(ended_early)) != true) return {};
  return fmt::format("the last run into {} has written no results; its status.json says {}{}", out.string(),
                     state, status.contains("message") ? ": " + to_plain_text(status["message"]) : "");
}

}  // namespace reelmark::report
