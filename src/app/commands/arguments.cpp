#include <sstream>

#include "app/commands/commands.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/json.hpp"

namespace reelmark::app {

namespace po = boost::program_options;

CommandArguments::CommandArguments(const Names& arguments, const std::string& operand,
                                   const std::string& usage, po::options_description options,
                                   std::size_t most) {
  // The first two are taken from the arguments before any command sees them.
  options.add_options()("quiet", "Show only results, warnings and errors")(
      "verbose", "Also show each step's time, the cache's folders and the hub's replies")("help,h",
                                                                                          "Show this help");
  po::variables_map values;
  Names operands;
  try {
    // No abbreviations: a later flag would change what one means.
    const auto parsed =
        po::command_line_parser(arguments)
            .options(options)
            .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
            .run();
    operands = po::collect_unrecognized(parsed.options, po::include_positional);
    po::store(parsed, values);
    po::notify(values);
  } catch (const po::unknown_option& error) {
    Names known;
    for (const auto& option : options.options()) known.push_back("--" + option->long_name());
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    fail<InputError>("unknown option {}; {}", name, suggestion(name, known));
  } catch (const po::error& error) {
    throw InputError(error.what());
  }
  if (values.contains("help")) {
    std::ostringstream text;
    text << usage << '\n' << options;
    help_ = text.str();
  } else if (!operands.empty() && operands.size() <= most) {
    operands_ = operands;
  } else {
    fail<InputError>("expected {}{}, but got {}; see --help", most == 1 ? "one " : "", operand,
                     operands.size());
  }
}

std::string default_cache() { return environment("REELMARK_CACHE").value_or(".reelmark-cache"); }

double quantity(std::string_view flag, const std::string& text, const std::map<std::string, double>& units,
                std::string_view example) {
  const std::size_t end = std::min(text.size(), text.find_first_not_of("0123456789."));
  const std::optional<double> number = parse_number<double>(text.substr(0, end));
  const auto unit = units.find(lower_case(trimmed(text.substr(end))));
  if (number == 0 && end == text.size()) return 0;
  if (!number || unit == units.end()) fail<InputError>("{} {}: expected such as {}", flag, text, example);
  return *number * unit->second;
}

RunSummary reading_results(const std::function<RunSummary()>& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    fail<InputError>("the results are not as Reelmark writes them: {}", error.what());
  }
}

}  // namespace reelmark::app
