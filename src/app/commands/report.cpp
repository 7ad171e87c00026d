#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "core/files.hpp"
#include "core/pattern.hpp"
#include "reelmark/core/error.hpp"
#include "report/paper/table.hpp"

namespace reelmark::app {
namespace {

constexpr const char* report_usage = R"(Usage: reelmark report RUN... [options]

Joins the results of runs in one table of models by benchmarks, with the published rows that they can
be compared with. RUN is an output folder, a folder of them, or a results file.

Examples:
  reelmark report runs/sweep --out table.tex && pdflatex table.tex
  reelmark report runs/monday runs/tuesday --out report.html
  reelmark report runs/sweep --leaderboards --out all.csv
)";

struct Format {
  std::string name;
  std::string extension;
  std::string (*leaderboards)(const Leaderboard&);
  std::string (*table)(const PaperTable&);  // Null for the page, which has both.
};

const std::vector<Format> formats = {{"markdown", ".md", as_markdown, table_as_markdown},
                                     {"html", ".html", as_html, nullptr},
                                     {"csv", ".csv", as_csv, table_as_csv},
                                     {"latex", ".tex", as_latex, table_as_latex}};

const Format& format_named(const std::string& name) {
  const auto found = std::ranges::find_if(
      formats, [&](const Format& each) { return each.name == name || each.extension == '.' + name; });
  if (found == formats.end())
    fail<InputError>("there is no format '{}'; {}", name, suggestion(name, names_of(formats)));
  return *found;
}

struct ReportFlags {
  std::string format;
  std::string out;
  bool leaderboards = false;
  Names compare_with;
};

std::vector<Published> published_files(const Names& compare_with, const std::vector<StoredRun>& runs) {
  if (compare_with.empty()) return published_for(runs);
  std::vector<Published> files;
  for (const std::string& name : compare_with) {
    if (name != "none") files.push_back(read_published(name, "--compare-with"));
  }
  return files;
}

// In a folder the user names no file, and a paper's folder may well have a report.tex.
void refuse_to_replace_others(const fs::path& file) {
  static const Pattern ours(
      R"(^(# Leaderboard|% Rates are in|% Compile this file|table,rank,run|model,source|No row has|(\*\*.*\*\* )?Scores)|<title>Reelmark)");
  if (!is_regular_file(file) || ours.search(std::string(MappedFile(file).bytes().substr(0, 1000)))) return;
  fail<InputError>(
      "{} is not a report of Reelmark's, so nothing was written; give --out another folder, or a file's name",
      file.string());
}

// Returns the text for stdout: the report itself, or the paths of the files that were written.
std::string write_report(const Leaderboard& leaderboard, const ReportFlags& flags) {
  const auto render = [&](const Format& format, bool as_leaderboards) {
    return as_leaderboards || format.table == nullptr ? format.leaderboards(leaderboard)
                                                      : format.table(PaperTable(leaderboard));
  };
  if (flags.out.empty())
    return render(format_named(flags.format.empty() ? "markdown" : flags.format), flags.leaderboards);

  std::string paths;
  const auto write = [&](const fs::path& file, const Format& format, bool as_leaderboards) {
    write_atomically(file, render(format, as_leaderboards));
    paths += file.string() + '\n';
  };
  const fs::path out = flags.out;
  if (out.has_extension() && !is_directory(out)) {
    const std::string ending = lower_case(out.extension().string().substr(1));
    write(out, format_named(flags.format.empty() ? ending : flags.format), flags.leaderboards);
    return paths;
  }
  const auto for_each_file = [&](const auto& visit) {
    for (const Format& format : flags.format.empty() ? formats : std::vector{format_named(flags.format)}) {
      visit(out / ("report" + format.extension), format, true);
      if (format.table != nullptr && !flags.leaderboards)
        visit(out / ("table" + format.extension), format, false);
    }
  };
  for_each_file([](const fs::path& file, const Format&, bool) { refuse_to_replace_others(file); });
  for_each_file(write);
  return paths;
}

RunSummary report(const Names& arguments, const Group& world) {
  namespace po = boost::program_options;
  ReportFlags flags;
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("format", po::value(&flags.format)->value_name("markdown|html|csv|latex"),
      "Default: by the ending of --out, else markdown");
  add("out", po::value(&flags.out)->value_name("FILE|DIR"),
      "Default: stdout. A folder gets table.md, .csv and .tex, the leaderboards as report.md, .csv and .tex, "
      "and report.html");
  add("leaderboards", po::bool_switch(&flags.leaderboards),
      "In place of the table, one for each benchmark, with ranks and all metrics");
  add("compare-with", po::value(&flags.compare_with)->value_name("NAME|FILE|none"),
      "The published rows. Default: those that the jobs named, else all that are shipped");
  const CommandArguments parsed(arguments, "one or more runs", report_usage, options, SIZE_MAX);
  if (parsed.help()) return {.text = *parsed.help()};
  if (!world.is_root()) return {};
  return reading_results([&] {
    std::vector<StoredRun> runs;
    for (const std::string& path : parsed.operands())
      std::ranges::move(read_runs(path), std::back_inserter(runs));
    const Leaderboard leaderboard(runs, published_files(flags.compare_with, runs));
    if (const RowRefs& failed = leaderboard.failed; !failed.empty())
      spdlog::warn("the runs have {}, such as {} of {} on {}", counted(failed.size(), "failed row"),
                   failed[0]->evaluation, failed[0]->model, failed[0]->dataset);
    return RunSummary{.text = write_report(leaderboard, flags)};
  });
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Join runs in a paper's table or a page: Markdown, CSV, LaTeX or HTML",
          .run = report};
}

}  // namespace reelmark::app
