#include "report/columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace reelmark::report {
namespace {

// Counts UTF-8 characters by skipping continuation bytes.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// "224" for one number or a square, and otherwise "224 × 320".
std::string size_text(const Json& size) {
  if (!size.is_array()) return to_plain_text(size);
  return to_text(size.at(0)) + (size.at(0) == size.at(1) ? "" : " × " + to_text(size.at(1)));
}

}  // namespace

std::vector<Names> padded(std::vector<Names> lines) {
  std::vector<std::size_t> widths(lines[0].size());
  for (const Names& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], width_of(cells[i]));
  }
  for (Names& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i].append(widths[i] - width_of(cells[i]), ' ');
  }
  return lines;
}

std::string aligned(const std::vector<Names>& lines) {
  std::string text;
  for (const Names& cells : padded(lines))
    text += "  " + trimmed(fmt::to_string(fmt::join(cells, "  "))) + '\n';
  return text;
}

void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

std::string view_cell(const Json& view) {
  if (view.empty()) return "-";
  const int height = view.at("crop").at(0);
  const int width = view.at("crop").at(1);
  std::string text = fmt::format("{}x{}x{}f@{}", view.at("clips").get<int>(), view.at("crops").get<int>(),
                                 view.at("frames").get<int>(), height);
  if (width != height) text += fmt::format("x{}", width);
  return view.contains("name") ? fmt::format("{} {}", to_plain_text(view["name"]), text) : text;
}

std::string view_text(const Json& view) {
  if (view.empty()) return "";
  std::string text = counted(view.at("frames"), "frame");
  if (view.contains("stride")) text += " at stride " + to_text(view["stride"]);
  if (view.contains("fps")) text += fmt::format(" at {:g} fps", view["fps"].get<double>());
  if (view.contains("spread")) text += " over the whole video";
  if (view.contains("order")) text += ", " + to_plain_text(view["order"]);
  text += fmt::format(", {} × {} of {} px", counted(view.at("clips"), "clip"),
                      counted(view.at("crops"), "crop"), size_text(view.at("crop")));
  return view.contains("resize") ? text + ", resized to " + size_text(view["resize"]) : text;
}

std::string metric_text(std::string_view metric, double value, int digits) {
  return is_error_metric(metric) ? fmt::format("{:.{}f}", value, digits + 2)
                                 : fmt::format("{:.{}f}", 100 * value, digits);
}

std::string metric_cell(const Row& row, const std::string& name, bool with_interval) {
  const Metric* metric = row.find_metric(name);
  if (metric == nullptr) return "-";
  const auto text = [&](double value) { return metric_text(name, value, digits_of(*metric)); };
  return text(metric->value) +
         (with_interval ? " [" + text(metric->low) + ", " + text(metric->high) + "]" : "");
}

std::string count_cell(const Row& row, const char* name) {
  return to_plain_text(row.counts.value(name, Json("?")));
}

bool scores_questions(const Row& row) {
  return row.details.contains("usage") && row.detail("/chance").is_number();
}

std::string drop_cell(const Json& shortcut) {
  const auto points = [&](const char* part) {
    const std::string text = percent_text(shortcut.at(part));
    return text == "-0.0" ? "0.0" : text;
  };
  return fmt::format("{} [{}, {}]", points("drop"), points("low"), points("high"));
}

std::string amount(double value, std::string_view unit) {
  constexpr std::array prefixes = {"", "k", "M", "G", "T", "P", "E", "Z"};
  std::size_t power = 0;
  for (; value >= 999.5 && power + 1 < prefixes.size(); ++power) value /= 1000;
  return fmt::format("{:.3g} {}{}", value, prefixes.at(power), unit);
}

void Sweep::add(const Json& settings) {
  for (const auto& [key, value] : settings.items()) {
    if (key == "recordings") continue;  // It follows from the data, and is no choice.
    Values& values = values_.try_emplace(key, Values{.first = value}).first->second;
    values.vary |= values.first != value;
  }
}

std::string Sweep::point(const Json& settings) const {
  Names parts;
  for (const auto& [key, value] : settings.items()) {
    const auto values = values_.find(key);
    if (value.is_structured() || values == values_.end()) continue;
    if (values->second.vary || values->second.first != value)
      parts.push_back(key + ' ' + to_plain_text(value));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace reelmark::report
