#pragma once

#include <boost/program_options.hpp>
#include <map>
#include <optional>

#include "reelmark/app/run.hpp"

namespace reelmark::app {

// Every rank calls a command with the same arguments.
struct Command {
  std::string name;
  std::string summary;
  RunSummary (*run)(const Names& arguments, const Group& world);
};

Command eval_command();
Command run_command();
Command extract_command();
Command check_command();
Command score_command();
Command inspect_command();
Command report_command();
Command compare_command();
Command cache_command();
Command keys_command();

// A command's options, and from one to `most` operands.
class CommandArguments {
 public:
  // `usage` comes before the options in --help. Throws InputError.
  CommandArguments(const Names& arguments, const std::string& operand, const std::string& usage,
                   boost::program_options::options_description options, std::size_t most = 1);

  // Set if --help was given, and then nothing else is.
  const std::optional<std::string>& help() const { return help_; }
  const std::string& operand() const { return operands_[0]; }
  const Names& operands() const { return operands_; }

 private:
  std::optional<std::string> help_;
  Names operands_;
};

std::string default_cache();

// A number with one of the `units` after it, times that unit's worth. Throws InputError.
double quantity(std::string_view flag, const std::string& text, const std::map<std::string, double>& units,
                std::string_view example);

// JSON that is not laid out as Reelmark writes it is the input's fault.
RunSummary reading_results(const std::function<RunSummary()>& action);

// The `stuck_seconds` of the job that the arguments name, or the default if that cannot be read.
double stuck_seconds_in(const Names& arguments);

}  // namespace reelmark::app
