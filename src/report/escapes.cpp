#include "report/escapes.hpp"

#include <cctype>
#include <map>

namespace reelmark::report {

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view(R"(\`*_[]<>|&#~$!)").find(character) != std::string_view::npos) escaped += '\\';
    escaped += std::iscntrl(static_cast<unsigned char>(character)) != 0 ? ' ' : character;
  }
  return escaped;
}

std::string escape_latex(std::string_view text) {
  static const std::map<char, std::string> commands = {{'\\', "textbackslash"}, {'^', "textasciicircum"},
                                                       {'~', "textasciitilde"}, {'<', "textless"},
                                                       {'>', "textgreater"},    {'|', "textbar"}};
  std::string escaped;
  for (const char character : text) {
    if (commands.contains(character)) {
      escaped += '\\' + commands.at(character) + "{}";
      continue;
    }
    if (std::string_view("#$%&_{}").find(character) != std::string_view::npos) escaped += '\\';
    if (character == '-' && escaped.ends_with('-')) escaped += "{}";  // LaTeX prints "--" as a dash.
    escaped += std::iscntrl(static_cast<unsigned char>(character)) != 0 ? ' ' : character;
  }
  return escaped;
}

}  // namespace reelmark::report
