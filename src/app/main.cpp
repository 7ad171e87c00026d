#include "reelmark/app/command_line.hpp"

int main(int count, char** arguments) { return reelmark::app::run_command_line(count, arguments); }
