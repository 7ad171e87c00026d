#include "core/log.hpp"

#include <fcntl.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "core/console.hpp"
#include "core/log_file.hpp"
#include "core/net/secrets.hpp"

namespace reelmark {
namespace {

using LogLevel = spdlog::level::level_enum;

struct LogState {
  std::mutex mutex;  // Guards all but `file`.
  int rank = 0;
  bool leads_group = false;
  LogLevel console_level = LogLevel::info;
  Names secrets;
  Console console;
  std::filesystem::path path;
  LogFile file;
};

// Never destroyed, since threads may log while the process exits.
LogState& log_state() {
  static auto* const state = new LogState;
  return *state;
}

using TimeText = std::array<char, 32>;
constexpr const char* console_time = "%T ";
constexpr const char* file_time = "%FT%T%z ";

TimeText local_time(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  TimeText text{};
  std::strftime(text.data(), text.size(), format, ::localtime_r(&now, &local));
  return text;
}

void write_entry(LogLevel level, std::string_view message, bool is_for_console) {
  LogState& log = log_state();
  const std::string text = without_secrets(std::string(message));
  const std::scoped_lock lock(log.mutex);
  const std::string entry = fmt::format("{}: {}{}\n", spdlog::level::to_string_view(level),
                                        log.rank == 0 ? "" : fmt::format("rank {}: ", log.rank), text);
  log.file.append(local_time(file_time).data() + entry);
  if (is_for_console && level >= log.console_level)
    log.console.print(local_time(console_time).data() + entry);
}

void write_if_leading(LogLevel level, std::string_view message, bool is_for_console) {
  LogState& log = log_state();
  std::unique_lock lock(log.mutex);
  const bool is_root = log.rank == 0;
  if (!is_root && !log.leads_group) return;
  lock.unlock();
  write_entry(level, message, is_for_console && is_root);
}

void set_leads_group(bool leads) {
  const std::scoped_lock lock(log_state().mutex);
  log_state().leads_group = leads;
}

}  // namespace

void start_logging(int rank) {
  const auto sink =
      std::make_shared<spdlog::sinks::callback_sink_mt>([](const spdlog::details::log_msg& message) {
        write_if_leading(message.level, {message.payload.data(), message.payload.size()}, true);
      });
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("reelmark", sink));
  spdlog::set_level(LogLevel::debug);
  const std::scoped_lock lock(log_state().mutex);
  log_state().rank = rank;
}

void set_verbosity(Verbosity verbosity) {
  constexpr std::array levels = {LogLevel::warn, LogLevel::info, LogLevel::debug};
  const std::scoped_lock lock(log_state().mutex);
  log_state().console_level = levels.at(static_cast<std::size_t>(verbosity));
}

void hide_in_log(const Names& secrets) {
  LogState& log = log_state();
  const std::scoped_lock lock(log.mutex);
  log.secrets.insert(log.secrets.end(), secrets.begin(), secrets.end());
}

std::string without_secrets(std::string text) {
  const std::scoped_lock lock(log_state().mutex);
  return redacted(std::move(text), log_state().secrets);
}

void keep_log_in(const std::filesystem::path& out) {
  LogState& log = log_state();
  const std::scoped_lock lock(log.mutex);
  log.path = out / (log.rank == 0 ? "run.log" : fmt::format("rank-logs/{}.log", log.rank));
  log.file.open(log.path, [path = log.path](const std::string& cause) {
    warn_from_any_rank(fmt::format("cannot write {}: {}; the run goes on without it", path.string(), cause));
  });
}

void flush_log() { log_state().file.flush(); }

void warn_from_any_rank(std::string_view message) { write_entry(LogLevel::warn, message, true); }

void record_in_log(std::string_view message) { write_entry(LogLevel::info, message, false); }

// It takes no lock, since the crash may have broken whoever holds one.
void log_crash(std::initializer_list<std::string_view> parts) {
  const auto write_parts = [](int descriptor, std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) std::ignore = ::write(descriptor, text.data(), text.size());
  };
  const auto write_error = [&](int descriptor, const char* time_format) {
    write_parts(descriptor, {local_time(time_format).data(), "error: "});
    write_parts(descriptor, parts);
    write_parts(descriptor, {"\n"});
  };
  if (Console::footer_width() > 0) write_parts(STDERR_FILENO, {"\r\033[J"});
  write_error(STDERR_FILENO, console_time);
  const int file = ::open(log_state().path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  write_error(file, file_time);
  ::close(file);
}

GroupLog::GroupLog() { set_leads_group(true); }

GroupLog::~GroupLog() { set_leads_group(false); }

std::size_t width_for_bars() {
  LogState& log = log_state();
  const std::scoped_lock lock(log.mutex);
  return log.rank == 0 && log.console_level <= LogLevel::info ? Console::footer_width() : 0;
}

void show_bars(Names lines) {
  const std::scoped_lock lock(log_state().mutex);
  log_state().console.set_footer(std::move(lines));
}

void log_progress(std::string_view message) {
  write_if_leading(LogLevel::info, message, width_for_bars() == 0);
}

}  // namespace reelmark
