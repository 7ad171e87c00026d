#include "app/commands/commands.hpp"
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "report/leaderboard.hpp"

namespace reelmark::app {
namespace {

constexpr const char* report_usage = R"(Usage: reelmark report RUN... [options]

Joins the results of runs in one leaderboard, with a table for each protocol and set of videos.
RUN is an output folder, a folder of them, or a results file.

Examples:
  reelmark report runs/monday runs/tuesday --out report.html
  reelmark report runs/sweep --format latex > tables.tex
)";

struct Format {
  std::string name;
  std::string extension;
  std::string (*render)(const Leaderboard&);
};

const std::vector<Format> formats = {{"markdown", ".md", as_markdown},
                                     {"html", ".html", as_html},
                                     {"csv", ".csv", as_csv},
                                     {"latex", ".tex", as_latex}};

const Format& format_named(const std::string& name) {
  const auto found = std::ranges::find_if(
      formats, [&](const Format& each) { return each.name == name || each.extension == '.' + name; });
  if (found == formats.end())
    fail<InputError>("there is no format '{}'; {}", name, suggestion(name, names_of(formats)));
  return *found;
}

// Returns the text for stdout: the report itself, or the paths of the files that were written.
std::string write_report(const Leaderboard& leaderboard, const std::string& format_name,
                         const fs::path& out) {
  if (out.empty()) return format_named(format_name.empty() ? "markdown" : format_name).render(leaderboard);
  if (out.has_extension() && !is_directory(out)) {
    write_atomically(
        out, format_named(format_name.empty() ? lower_case(out.extension().string().substr(1)) : format_name)
                 .render(leaderboard));
    return out.string() + '\n';
  }
  std::string paths;
  for (const Format& format : format_name.empty() ? formats : std::vector{format_named(format_name)})
    paths += write_report(leaderboard, format.name, out / ("report" + format.extension));
  return paths;
}

RunSummary report(const Names& arguments, const Group& world) {
  namespace po = boost::program_options;
  std::string format;
  std::string out;
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("format", po::value(&format)->value_name("markdown|html|csv|latex"),
      "Default: by the ending of --out, else markdown");
  add("out", po::value(&out)->value_name("FILE|DIR"),
      "Default: stdout. A folder gets report.html, .md, .csv and .tex");
  const CommandArguments parsed(arguments, "one or more runs", report_usage, options, SIZE_MAX);
  if (parsed.help()) return {.text = *parsed.help()};
  if (!world.is_root()) return {};
  return reading_results([&] {
    std::vector<StoredRun> runs;
    for (const std::string& path : parsed.operands())
      std::ranges::move(read_runs(path), std::back_inserter(runs));
    return RunSummary{.text = write_report(Leaderboard(runs), format, out)};
  });
}

}  // namespace

Command report_command() {
  return {
      .name = "report", .summary = "Join runs in a leaderboard: HTML, Markdown, CSV or LaTeX", .run = report};
}

}  // namespace reelmark::app
