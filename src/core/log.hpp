#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>
#include <initializer_list>

#include "reelmark/core/text.hpp"

// What spdlog is given goes to the console, and with its date to a log file. Only the root rank logs, so that
// nothing is said once for each rank.
namespace reelmark {

void start_logging(int rank);

// How much the console shows. The log file always gets everything.
enum class Verbosity : std::uint8_t { quiet, normal, verbose };
void set_verbosity(Verbosity verbosity);

// These are never logged, nor are the passwords and queries of URLs.
void hide_in_log(const Names& secrets);
std::string without_secrets(std::string text);

// Appends all that has been logged, and all that will be, to a file in this output folder. Each rank has its
// own, since appends from several hosts overwrite each other on NFS. A rank with nothing to say makes none.
void keep_log_in(const std::filesystem::path& out);
// Call this before the process ends.
void flush_log();

// Logs a warning even on a rank other than the root, for something that only this rank knows.
void warn_from_any_rank(std::string_view message);
// For the log file alone, on any rank.
void record_in_log(std::string_view message);
// Logs an error from the handler of a fatal signal, without allocating.
void log_crash(std::initializer_list<std::string_view> parts);

// While one exists, this rank leads a group whose work the root does not see, and its file gets all it logs.
class GroupLog : boost::noncopyable {
 public:
  GroupLog();
  ~GroupLog();
};

// For Progress. The width of a bar's line, or 0 if the console shows no bars.
std::size_t width_for_bars();
void show_bars(Names lines);
// Logs a line that stands in for the bars, wherever they are not shown.
void log_progress(std::string_view message);

}  // namespace reelmark
