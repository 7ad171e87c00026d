#include "report/page/markup.hpp"

#include <fmt/format.h>

namespace reelmark {

Markup::Markup(const std::string& text) {
  for (const char character : text) {
    const bool is_special = std::string_view("&<>\"'").find(character) != std::string_view::npos;
    source_ += is_special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
}

Markup Markup::raw(std::string_view trusted) {
  Markup markup;
  markup.source_ = trusted;
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup element(std::string_view tag, const Attributes& attributes, const Markup& content) {
  std::string start(tag);
  for (const auto& [name, value] : attributes)
    start += fmt::format(R"( {}="{}")", name, Markup(value).source());
  return Markup::raw(fmt::format("<{}>{}</{}>", start, content.source(), tag));
}

Markup table(const std::vector<std::string>& titles, const Markup& rows) {
  Markup header;
  for (const std::string& title : titles)
    header += element("th", title.empty() ? Markup() : element("button", title));
  return element("div", {{"class", "scrolls"}},
                 element("table", {{"class", "sortable"}},
                         element("thead", element("tr", header)) + element("tbody", rows)));
}

Markup text_row(const std::vector<std::string>& cells) {
  Markup row;
  for (const std::string& cell : cells) row += element("td", cell);
  return element("tr", row);
}

Markup number_cell(double value, const Markup& content) {
  return element("td", {{"data-value", fmt::format("{:.9g}", value)}}, content);
}

}  // namespace reelmark
