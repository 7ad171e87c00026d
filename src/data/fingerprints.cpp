#include "data/fingerprints.hpp"

#include "core/shipped.hpp"
#include "data/fields.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::data {
namespace {

template <class Number>
Number fingerprint_cell(const CsvRecord& row, const std::string& column, int base) {
  const std::string text = row[column];
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size())
    fail<InputError>("{}: {} is '{}'; expected a whole number in base {}", row.place, column, text, base);
  return value;
}

}  // namespace

std::vector<SplitFingerprint> read_fingerprints(const fs::path& file) {
  std::vector<SplitFingerprint> all;
  for (const CsvRecord& row : read_csv_records(file, {"split", "name"})) {
    ClassFingerprint entry{.split = split_in(row["split"], "split", row.place),
                           .videos = fingerprint_cell<std::size_t>(row, "videos", 10),
                           .sum = fingerprint_cell<std::uint64_t>(row, "hash_sum", 16)};
    for (std::size_t i = 0; i < entry.sample.size(); ++i)
      entry.sample.at(i) = fingerprint_cell<std::uint32_t>(row, fmt::format("sample_{}", i + 1), 16);
    const auto known = std::ranges::find(all, row["name"], &SplitFingerprint::name);
    (known != all.end() ? *known : all.emplace_back(SplitFingerprint{.name = row["name"]}))
        .classes.push_back(entry);
  }
  return all;
}

const std::vector<SplitFingerprint>& split_fingerprints() {
  static const auto all = read_fingerprints(shipped_path("jobs/splits/fingerprints.csv"));
  return all;
}

const Setting& published_facts() {
  static const fs::path file = shipped_path("jobs/splits/published.toml");
  static const Setting facts = parse_toml(read_text(file), file, file.parent_path());
  return facts;
}

}  // namespace reelmark::data
