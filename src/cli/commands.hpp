#pragma once

#include <boost/program_options.hpp>
#include <optional>

#include "reelmark/job/run.hpp"

namespace reelmark {

// Every rank calls a command with the same arguments.
struct Command {
  std::string name;
  std::string summary;
  RunSummary (*run)(const Names& arguments, const Group& world);
};

Command run_command();
Command extract_command();
Command check_command();
Command inspect_command();

// A command's options and its one operand.
class Arguments {
 public:
  // `usage` comes before the options in --help. Throws InputError.
  Arguments(const Names& arguments, const std::string& operand, const std::string& usage,
            boost::program_options::options_description options);

  // Set if --help was given, and then nothing else is.
  const std::optional<std::string>& help() const { return help_; }
  const std::string& operand() const { return operand_; }

 private:
  std::optional<std::string> help_;
  std::string operand_;
};

// For the commands that take a job. `own` are the command's further options.
RunSummary run_with_job(const Names& arguments, const std::string& usage, const Group& world,
                        const std::function<RunSummary(const RunOptions&, const Group&)>& action,
                        const boost::program_options::options_description& own = {});

}  // namespace reelmark
