#pragma once

#include "app/commands/commands.hpp"

namespace reelmark::app {

// The flags of `run`, which the other commands that run a job take too.
struct JobArguments {
  RunOptions run;  // Without the job, and with an `out` only if it was given.
  Names operands;
  std::optional<std::string> help;
};

// `own` has the command's further flags. `operand` and `most` are as for CommandArguments.
JobArguments parse_job_flags(const Names& arguments, const std::string& usage,
                             const boost::program_options::options_description& own,
                             const std::string& operand, std::size_t most);

}  // namespace reelmark::app
