// The paper's table as booktabs LaTeX. It is fitted to the page by wrapping and splitting, and never by
// scaling.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "report/paper/latex_text.hpp"
#include "report/paper/table.hpp"

namespace reelmark::report {
namespace {

// In TeX's points. The page is that of CVPR's author kit.
constexpr double inch = 72.27;
constexpr double text_width = 6.875 * inch;
constexpr double column_width = 3.25 * inch;
constexpr double text_height = 8.875 * inch;
constexpr double figure_size = 8;  // \footnotesize
constexpr double small_size = 7;   // \scriptsize
constexpr double mark_size = 6;
constexpr double line_height = 9.5;
constexpr double cell_gap = 6;  // Twice \tabcolsep.

// Longer names, and longer words of a heading, are wrapped unless there is room to spare.
constexpr double name_width = 75;
constexpr double heading_word_width = 60;

constexpr const char* latex_opening =
    R"(% Compile this file with pdflatex, or \input it in a paper that loads booktabs.
\ifdefined\thetable\else
  \documentclass[10pt,twocolumn,letterpaper]{article}
  \usepackage[textwidth=6.875in,textheight=8.875in,columnsep=0.3125in]{geometry}
  \usepackage{times,booktabs}
  \pagestyle{empty}
  \def\reelmarkend{\end{document}}
  \begin{document}
\fi
)";

std::string raised(const std::string& marks) {
  return marks.empty() ? "" : fmt::format(R"(\textsuperscript{{{}}})", marks);
}
double marks_width(const std::string& marks) { return mark_size * LatexText(marks).width(); }

// Each element of `cells` is the lines of one cell, and each of those goes on a row of the tabular.
std::string tabular_rows(const std::vector<Names>& cells) {
  std::string text;
  for (std::size_t row = 0; row < std::ranges::max(cells, {}, &Names::size).size(); ++row) {
    Names parts;
    for (const Names& lines : cells) parts.push_back(row < lines.size() ? lines[row] : "");
    text += trimmed(fmt::format(R"({} \\)", fmt::join(parts, " & "))) + '\n';
  }
  return text;
}

// Some rows of a tabular, which stay on one page.
struct Block {
  std::string code;
  std::set<std::string> notes;
  double spacing = 0;

  double height() const {
    const auto rows = std::ranges::count(code, '\n');  // A rule counts as a row, and is no taller.
    return line_height * static_cast<double>(rows) + spacing;
  }
  void append(const Block& other) {
    code += other.code;
    spacing += other.spacing;
    notes.insert(other.notes.begin(), other.notes.end());
  }
};

// The least widths of the names and of each column.
struct LeastWidths {
  LeastWidths(const PaperTable& table, const Footnotes& footnotes) {
    for (const PaperTable::Column& column : table.columns) {
      // A short title such as "UCF-101" is not broken at its hyphen.
      const LatexText title(column.title);
      double word = figure_size * (title.width() < 5 ? title.width() : title.widest_word());
      word = std::min(word, heading_word_width) + marks_width(footnotes.marks(column.notes));
      double other = figure_size * LatexText(column.group).widest_word();
      for (const std::string& subtitle : table.subtitles(column))
        other = std::max(other, small_size * LatexText(subtitle).widest_word());
      columns.push_back(std::max(word, std::min(other, heading_word_width)));
    }
    for (const PaperTable::Line& line : table.lines) {
      whole_names = std::max(whole_names, figure_size * LatexText(line.model).width() +
                                              marks_width(footnotes.marks(line.notes)));
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const PaperTable::Cell& cell = line.cells[i];
        if (cell.status == PaperTable::Status::absent) continue;
        // The marks hang to the right of a centred figure.
        const double figure = std::min(figure_size * LatexText(cell.text()).width(), heading_word_width) +
                              2 * marks_width(footnotes.marks(cell.notes));
        columns[i] = std::max({columns[i], figure, small_size * LatexText(cell.interval()).width()});
      }
    }
  }

  double names() const { return std::min(whole_names, name_width); }
  // With the gap before each column.
  double of(std::size_t begin, std::size_t end) const {
    double sum = 0;
    for (std::size_t i = begin; i < end; ++i) sum += cell_gap + columns[i];
    return sum;
  }

  double whole_names = 24;  // "Model".
  std::vector<double> columns;
};

// The end of the columns that fit the page from `begin` on. A group is split only if it is too wide by
// itself.
std::size_t fitting_end(const PaperTable& table, const LeastWidths& least, std::size_t begin) {
  std::size_t end = begin + 1;
  while (end < table.columns.size() && least.names() + least.of(begin, end + 1) <= text_width) ++end;
  if (end == table.columns.size()) return end;
  std::size_t whole = end;
  while (whole > begin && table.columns[whole - 1].group == table.columns[end].group) --whole;
  if (whole > begin) return whole;
  // Its parts are about equal, so that no column is left alone.
  const std::size_t count = table.group_end(begin) - begin;
  const std::size_t parts = (count - 1) / (end - begin) + 1;
  return begin + (count - 1) / parts + 1;
}

// The columns from `begin` up to `end`, with the lines that have something in them.
class Panel {
 public:
  Panel(const PaperTable& table, const Footnotes& footnotes, const LeastWidths& least, std::size_t begin,
        std::size_t end)
      : table_(&table), footnotes_(&footnotes), begin_(begin), end_(end) {
    const double needed = least.names() + least.of(begin, end);
    width_ = needed <= column_width && end - begin == table.columns.size() ? column_width : text_width;
    // Spare room goes to the names first, and then to the headings.
    names_width_ = std::min(least.whole_names, least.names() + std::max(0.0, width_ - needed));
    const double spare = (width_ - names_width_ - least.of(begin, end)) / static_cast<double>(end - begin);
    for (std::size_t i = begin; i < end; ++i) widths_.push_back(least.columns[i] + std::max(0.0, spare));
  }

  bool spans_page() const { return width_ == text_width; }

  // A tabular with its footnotes for each page that the lines need.
  Names pages() const {
    constexpr double caption_height = 80;
    const Block header = heading();
    Names pages;
    Block page = header;
    const std::string* source = nullptr;  // That of the page's last line.
    for (const PaperTable::Line& line : table_->lines) {
      const auto cells = std::span(line.cells).subspan(begin_, end_ - begin_);
      if (std::ranges::all_of(cells,
                              [](const auto& cell) { return cell.status == PaperTable::Status::absent; }))
        continue;
      Block longer = page;
      longer.append(rows_of(line, source));
      if (source != nullptr && caption_height + longer.height() + notes_height(longer) > text_height) {
        pages.push_back(tabular(page));
        longer = header;
        longer.append(rows_of(line, nullptr));
      }
      page = std::move(longer);
      source = &line.source;
    }
    pages.push_back(tabular(page));
    return pages;
  }

 private:
  // The marks follow the last line.
  Names marked_lines(const std::string& text, const Names& notes, double width) const {
    const std::string marks = footnotes_->marks(notes);
    Names lines = LatexText(text).wrapped((width - marks_width(marks)) / figure_size);
    if (lines.empty()) lines.emplace_back();
    lines.back() += raised(marks);
    return lines;
  }

  Block heading() const {
    std::vector<Names> groups(1);
    std::vector<std::size_t> spans = {1};
    std::string rules;
    for (std::size_t first = begin_; first < end_;) {
      const std::size_t last = std::min(end_, table_->group_end(first));
      double width = -cell_gap;
      for (std::size_t i = first; i < last; ++i) width += cell_gap + widths_[i - begin_];
      groups.push_back(LatexText(table_->columns[first].group).wrapped(width / figure_size));
      spans.push_back(last - first);
      rules += fmt::format(R"(\cmidrule({}){{{}-{}}})", last == end_ ? "l" : "lr", first - begin_ + 2,
                           last - begin_ + 1);
      first = last;
    }
    const std::size_t height = std::ranges::max(groups, {}, &Names::size).size();
    for (std::size_t i = 1; i < groups.size(); ++i) {
      groups[i].insert(groups[i].begin(), height - groups[i].size(), "");
      for (std::string& line : groups[i])
        line = fmt::format(R"(\multicolumn{{{}}}{{c{}}}{{{}}})", spans[i],
                           i + 1 == groups.size() ? "@{}" : "", line);
    }

    Block block;
    std::vector<Names> titles = {{"Model"}};
    for (std::size_t i = begin_; i < end_; ++i) {
      const PaperTable::Column& column = table_->columns[i];
      Names& lines = titles.emplace_back(marked_lines(column.title, column.notes, widths_[i - begin_]));
      for (const std::string& subtitle : table_->subtitles(column)) {
        for (const std::string& line : LatexText(subtitle).wrapped(widths_[i - begin_] / small_size))
          lines.push_back(R"(\scriptsize )" + line);
      }
      block.notes.insert(column.notes.begin(), column.notes.end());
    }
    block.code = tabular_rows(groups) + rules + '\n' + tabular_rows(titles);
    return block;
  }

  Names cell_lines(const PaperTable::Cell& cell) const {
    Names lines = LatexText(cell.text()).wrapped(heading_word_width / figure_size);
    for (std::string& line : lines) {
      if (line.starts_with('-')) line.replace(0, 1, "$-$");
      if (cell.status == PaperTable::Status::best) line = R"(\textbf{)" + line + '}';
      if (cell.status == PaperTable::Status::unranked) line = R"(\textit{)" + line + '}';
    }
    if (!cell.notes.empty()) lines.back() += R"(\rlap{)" + raised(footnotes_->marks(cell.notes)) + '}';
    if (!cell.low.empty()) lines.push_back(R"(\scriptsize )" + cell.interval());
    return lines;
  }

  // A line whose source is not that of the line above opens a section.
  Block rows_of(const PaperTable::Line& line, const std::string* source_above) const {
    Block block{.notes = {line.notes.begin(), line.notes.end()}};
    if (source_above == nullptr || *source_above != line.source) {
      block.code = "\\midrule\n";
      for (const std::string& part :
           LatexText(line.source.empty() ? "" : "Published: " + line.source).wrapped(width_ / figure_size))
        block.code += fmt::format("\\multicolumn{{{}}}{{@{{}}l@{{}}}}{{\\textit{{{}}}}} \\\\\n",
                                  widths_.size() + 1, part);
    }
    std::vector<Names> cells = {marked_lines(line.model, line.notes, names_width_)};
    for (std::size_t i = begin_; i < end_; ++i) {
      cells.push_back(cell_lines(line.cells[i]));
      block.notes.insert(line.cells[i].notes.begin(), line.cells[i].notes.end());
    }
    block.code += tabular_rows(cells);
    // Shows which rows belong to one model.
    if (std::ranges::max(cells, {}, &Names::size).size() > 1) {
      block.spacing = 2;
      block.code.insert(block.code.size() - 1, "[2pt]");
    }
    return block;
  }

  double notes_height(const Block& block) const {
    double length = 0;
    for (const std::string& note : block.notes) length += LatexText(note).width() + 2;
    for (const std::string& remark : table_->remarks) length += LatexText(remark).width() + 1;
    // Ragged lines are not full.
    return (small_size + 1) * std::ceil(small_size * length / (0.8 * width_));
  }

  std::string tabular(const Block& block) const {
    Names notes;
    for (const std::string& note : footnotes_->all()) {
      if (block.notes.contains(note))
        notes.push_back(raised(footnotes_->marks({note})) + LatexText(note).breakable_code());
    }
    for (const std::string& remark : table_->remarks) notes.push_back(LatexText(remark).breakable_code());
    std::string text =
        fmt::format("\\begin{{tabular}}{{@{{}}l{}@{{}}}}\n\\toprule\n{}\\bottomrule\n\\end{{tabular}}\n",
                    std::string(widths_.size(), 'c'), block.code);
    if (notes.empty()) return text;
    return text +
           fmt::format("\\par\\smallskip\n\\parbox{{\\linewidth}}{{\\scriptsize\\raggedright\n{}\\par}}\n",
                       fmt::join(notes, "\n"));
  }

  const PaperTable* table_;
  const Footnotes* footnotes_;
  std::size_t begin_;
  std::size_t end_;
  double width_ = 0;
  double names_width_ = 0;
  std::vector<double> widths_;
};

}  // namespace

std::string table_as_latex(const PaperTable& table) {
  const Footnotes footnotes(table);
  const LeastWidths least(table, footnotes);
  Names parts;
  const char* environment = "table";
  for (std::size_t begin = 0; begin < table.columns.size();) {
    const std::size_t end = fitting_end(table, least, begin);
    const Panel panel(table, footnotes, least, begin, end);
    if (panel.spans_page()) environment = "table*";
    std::ranges::move(panel.pages(), std::back_inserter(parts));
    begin = end;
  }

  const std::string caption = LatexText(table.caption()).breakable_code();
  std::string text = latex_opening + (parts.empty() ? caption + '\n' : "");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    // LaTeX holds only so many floats that it has not placed yet.
    if (i > 0 && i % 16 == 0) text += "\\clearpage\n";
    text += fmt::format(R"(
\begin{{{0}}}[tp]
\centering
\caption{{{1}{2}}}
\label{{tab:reelmark{3}}}
\smallskip\footnotesize\frenchspacing
\setlength{{\tabcolsep}}{{3pt}}
{4}\end{{{0}}}
)",
                        environment, caption,
                        parts.size() > 1 ? fmt::format(" Part {} of {}.", i + 1, parts.size()) : "",
                        i > 0 ? fmt::format("-{}", i + 1) : "", parts[i]);
  }
  return text + omissions_as_latex(*table.leaderboard) + "\\csname reelmarkend\\endcsname\n";
}

}  // namespace reelmark::report
