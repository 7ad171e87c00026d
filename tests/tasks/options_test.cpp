// Every option of every task and matcher must reach the row's settings, which its key in the cache is made
// of.
#include "core/option_values.hpp"
#include "data/perception_stand_in.hpp"
#include "reelmark/data/formats/registry.hpp"
#include "tasks/common.hpp"
#include "tasks/few_shot/matcher.hpp"

namespace reelmark::test {
namespace {

// Some options count only beside others. One of these must be enough.
const Names contexts = {"",
                        "train_samples = 8",
                        "boxes = 'a.csv'",
                        "boxes_from = 'a'",
                        "answerer = 'model'",
                        "inputs = 'both'",
                        "tokens = 'augmented'",
                        "tracker = 'cotracker3'\ntracker_weights = 'a.pth'",
                        "attacker = 'a'\nsmall_model = 'b'\njudge = 'c'"};

// For options whose schema gives no choices and no range, or values that must fit others.
const std::map<std::string, Names> samples = {
    {"recall_at", {"[1]", "[2]"}},
    {"milestones", {"[1]", "[2]"}},
    {"tuples", {"[1]", "[2]"}},
    {"augment.scales", {"[1, 2]", "[1, 3]"}},
    {"search", {"{weight_decay = [1, 2]}", "{weight_decay = [1, 3]}"}},
    {"matcher", {"'tsn'", "'otam'", "{name = 'otam', lambda = 2}"}},
    {"categories", {"{temporal = ['a']}", "{temporal = ['b']}"}},
    {"length", {"32", "64"}},
    {"width", {"64", "128"}}};

Names values_of(const OptionInfo& option) {
  if (samples.contains(option.key)) return samples.at(option.key);
  Names values = values_to_try(option);
  if (option.range)
    values.push_back(fmt::to_string(std::midpoint(option.range->min, std::min(option.range->max, 1.0))));
  if (option.is_list && option.fallback.empty()) values.emplace_back();  // The key is left out.
  return values;
}

using SettingsOf = std::function<Json(const Setting&)>;

// Whether there is a context that accepts two values or more, and gives other settings for each.
bool changes_settings(const OptionInfo& option, const Schema& schema, const SettingsOf& settings_of) {
  const Scratch here;
  return std::ranges::any_of(contexts, [&](const std::string& context) {
    std::map<std::string, std::string> by_value;
    std::set<std::string> distinct;
    for (const std::string& value : values_of(option)) {
      try {
        Setting table = here.toml(context);
        if (!value.empty()) table.merge(here.toml(option.key + " = " + value));
        table.allow_keys(keys_of(schema));
        distinct.insert(by_value[value] = to_text(settings_of(table)));
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): this option takes no such value here.
      }
    }
    return distinct.size() >= 2 && distinct.size() == by_value.size();
  });
}

TEST(TaskOptions, EachChangesTheSettingsOrIsKnownNotTo) {
  // Localisation settles its settings only once it knows the dataset.
  const Scratch here;
  PerceptionStandIn{}.write(here.path());
  const Dataset events = std::ranges::find(dataset_formats(), "perception_test", &DatasetFormat::name)
                             ->read(here.toml("annotations = 'annotations'"));

  std::set<std::string> unrecorded;
  for (const TaskKind& kind : task_kinds()) {
    const auto settings_of = [&](const Setting& table) {
      const Options options(table);
      const std::unique_ptr<Task> task = kind.make(options);
      if (kind.name.ends_with("localisation")) task->open(events);
      return options.settings();
    };
    for (const OptionInfo& option : kind.schema()) {
      EXPECT_TRUE(option.help.ends_with('.')) << kind.name << ": " << option.key;
      const bool has_no_alternative =
          option.values == "None" || (option.choices.size() == 1 && !option.is_list);
      if (!option.is_setting) {
        unrecorded.insert(option.key);
      } else if (!has_no_alternative) {
        EXPECT_TRUE(changes_settings(option, kind.schema(), settings_of)) << kind.name << ": " << option.key;
      }
    }
  }
  // These reach the row's key as the job has written them, and any file among them by its content too.
  EXPECT_EQ(unrecorded, (std::set<std::string>{"best_epoch", "class_scores", "classes", "memory_gb",
                                               "published", "save_episodes"}));
}

TEST(TaskOptions, EachOfAMatcherChangesItsSettings) {
  for (const MatcherKind& kind : matcher_kinds()) {
    for (const OptionInfo& option : kind.schema())
      EXPECT_TRUE(changes_settings(
          option, kind.schema(), [&](const Setting& table) { return kind.make(Options(table))->settings(); }))
          << kind.name << ": " << option.key;
  }
}

TEST(TaskOptions, AnOptionThatIsLeftOutOfTheSettingsIsNoticed) {
  const auto read = [](const Options& options) {
    options.when(false).flag("forgotten", false, "Does nothing.");
  };
  const Schema schema = Options::describe(read);
  EXPECT_FALSE(changes_settings(schema.at(0), schema, [&](const Setting& table) {
    const Options options(table);
    read(options);
    return options.settings();
  }));
}

}  // namespace
}  // namespace reelmark::test
