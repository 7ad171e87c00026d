#pragma once

#include "reelmark/core/layers.hpp"
#include "reelmark/core/setting.hpp"
#include "reelmark/core/text.hpp"

// How this process was started, in a form that starts it again.
namespace reelmark::app {

// A word of a command that the user may paste into a shell. Keys are replaced by "[key]".
std::string shell_quoted(const std::string& word);

// `words` are the program and its arguments. Any keys among them are hidden in the log from now on.
void note_invocation(const Names& words);
// Notes the environment variables that the job names, since they may have been set for this command alone.
void note_variables_of(const Setting& job);

// The command for a shell, with its launcher and variables.
std::string invocation();

}  // namespace reelmark::app
