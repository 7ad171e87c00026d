#include <fmt/ranges.h>

#include "app/commands/commands.hpp"
#include "app/datasets.hpp"
#include "app/evaluation_keys.hpp"
#include "app/job_file.hpp"
#include "app/models.hpp"
#include "reelmark/core/error.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::app {
namespace {

constexpr const char* keys_usage = R"(Usage: reelmark keys [NAME]

Prints the keys that a job may have, with their values, defaults and meanings, as Markdown. NAME is a
task, a matcher or a dataset format. Without it, all keys are printed.

Examples:
  reelmark keys few_shot
  reelmark keys > keys.md
)";

// A task, a matcher or a dataset format.
struct KeyedKind {
  std::string name;
  std::string summary;
  Schema schema;
};

template <class Kinds, class SchemaOf>
std::vector<KeyedKind> keyed(const Kinds& kinds, SchemaOf schema) {
  std::vector<KeyedKind> all;
  for (const auto& kind : kinds)
    all.push_back({.name = kind.name, .summary = kind.summary, .schema = std::invoke(schema, kind)});
  return all;
}

// Where a kind shares many lines with an earlier one, it only names those keys.
std::string sections_of(const std::vector<KeyedKind>& kinds) {
  constexpr std::size_t min_shared = 5;
  std::string text;
  for (auto kind = kinds.begin(); kind != kinds.end(); ++kind) {
    Schema own = kind->schema;
    std::string shared_text;
    for (const KeyedKind& earlier : std::span(kinds.begin(), kind)) {
      const auto is_shared = [&, table = options_table(earlier.schema)](const OptionInfo& option) {
        const std::string alone = options_table({option});
        return table.find(alone.substr(alone.find("\n| `"))) != std::string::npos;
      };
      Names shared;
      for (const OptionInfo& option : own | std::views::filter(is_shared)) shared.push_back(option.key);
      if (shared.size() < min_shared) continue;
      shared_text +=
          fmt::format("\nIt takes these keys as `{}` does: `{}`.\n", earlier.name, fmt::join(shared, "`, `"));
      std::erase_if(own, is_shared);
    }
    text += fmt::format("\n### `{}`\n\n{}\n{}{}", kind->name, kind->summary,
                        own.empty() ? "" : '\n' + options_table(own), shared_text);
  }
  return text;
}

RunSummary print_keys(const Names& arguments, const Group& /*world*/) {
  const std::vector<KeyedKind> formats = keyed(all_dataset_formats(), &DatasetFormat::schema);
  const std::vector<KeyedKind> tasks = keyed(task_kinds(), &TaskKind::schema);
  const std::vector<KeyedKind> matchers = keyed(matcher_kinds(), &MatcherKind::schema);
  if (!arguments.empty()) {
    const CommandArguments parsed(arguments, "name", keys_usage, {"Options"});
    if (parsed.help()) return {.text = *parsed.help()};
    RunSummary summary;
    Names known;
    for (const auto& [noun, kinds] :
         {std::pair("task", &tasks), {"matcher", &matchers}, {"dataset format", &formats}}) {
      for (const KeyedKind& kind : *kinds) {
        if (known.emplace_back(kind.name) == parsed.operand())
          summary.text += fmt::format("## The {} `{}`\n\n{}\n\n{}\n", noun, kind.name, kind.summary,
                                      options_table(kind.schema));
      }
    }
    if (summary.text.empty())
      fail<InputError>("there is no task, matcher or format '{}'; {}", parsed.operand(),
                       suggestion(parsed.operand(), known));
    return summary;
  }

  const auto part = [](std::string_view title, std::string_view introduction, const Schema& schema) {
    return fmt::format("\n## {}\n\n{}\n\n{}", title, introduction, options_table(schema));
  };
  return {
      .text =
          "# Keys\n\nThis page lists every key that a job file may have. `reelmark keys` prints it from the "
          "program's own definitions, and "
          "`reelmark keys NAME` prints one task's, matcher's or format's.\n" +
          part("The job", "These keys stand at the top of the file.", job_schema()) +
          part("Models", "A table `[models.NAME]` takes these keys, and those of a view.", model_schema()) +
          part("Served models", "A table `[models.NAME]` that has an `endpoint` takes these keys instead.",
               Endpoint::schema()) +
          part("Views",
               "A view says how a video becomes a network's input. These keys go in a table `[views.NAME]`, "
               "or in a model's.",
               View::schema()) +
          part("Datasets",
               "A table `[datasets.NAME]` takes these keys, and those of its format. A feature file and the "
               "synthetic videos take only the first three.",
               common_dataset_schema(all_dataset_formats()[0])) +
          sections_of(formats) +
          part("Evaluations",
               "A table `[evaluations.NAME]` takes these keys, and those of its task. Giving a list for a "
               "key that takes one value makes a sweep, with a row for each value.",
               evaluation_schema()) +
          sections_of(tasks) +
          "\n## Matchers\n\nThe `matcher` of a `few_shot` evaluation is one of these names, or a table with "
          "`name` and any of the matcher's keys.\n" +
          sections_of(matchers)};
}

}  // namespace

Command keys_command() {
  return {.name = "keys", .summary = "List the keys that a job may have", .run = print_keys};
}

}  // namespace reelmark::app
