#include "app/features/array_files.hpp"

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/pattern.hpp"
#include "core/zip.hpp"
#include "data/own_lists.hpp"
#include "data/video_names.hpp"
#include "reelmark/core/error.hpp"
#include "store/feature_file.hpp"
#include "store/hdf5_arrays.hpp"

namespace reelmark::app {
namespace {

// `whole` gives the array with all its bytes, which may take unpacking.
Array lazy_array(std::string name, const NumpyArray& header, const std::function<NumpyArray()>& whole) {
  const char kind = header.kind();
  Array array{.name = std::move(name),
              .shape = header.shape,
              .holds_floats = kind == 'f',
              .holds_text = kind == 'U' || kind == 'S' || kind == 'O'};
  array.read_rows = [whole](std::size_t first, std::span<float> values) {
    const NumpyArray numpy = whole();
    numpy.read_numbers(first * count_of(std::span(numpy.shape).subspan(1)), values);
  };
  array.read_texts = [whole, kind] { return kind == 'O' ? pickled_texts(whole().data) : whole().texts(); };
  return array;
}

std::vector<Array> npz_arrays(const std::shared_ptr<const MappedFile>& file,
                              std::span<const ZipEntry> entries) {
  constexpr std::size_t max_header_bytes = 1 << 16;
  std::vector<Array> arrays;
  for (const ZipEntry& entry : entries) {
    struct Unpacked {
      std::string buffer;
      std::optional<NumpyArray> array;
    };
    const auto whole = [file, entry, unpacked = std::make_shared<Unpacked>()] {
      if (!unpacked->array) unpacked->array = parse_npy(unzip(file->bytes(), entry, unpacked->buffer));
      return *unpacked->array;
    };
    std::string buffer;
    arrays.push_back(lazy_array(std::string(entry.name.substr(0, entry.name.rfind('.'))),
                                parse_npy(unzip(file->bytes(), entry, buffer, max_header_bytes)), whole));
  }
  return arrays;
}

// numpy.savetxt writes the class 1 as 1.000000000000000000e+00.
std::string plain_label(const std::string& text) {
  const std::optional<double> number =
      text.find("e+") != std::string::npos ? parse_number<double>(text) : std::nullopt;
  return number ? fmt::to_string(*number) : text;
}

const Names label_columns = {"label", "labels", "class", "y", "target"};

Array labels_on_lines(std::span<const Line> lines) {
  // A class may be called "y" or "target", but a header is there only once.
  const std::string first = lower_case(trimmed(lines[0].text.substr(lines[0].text.starts_with('#') ? 1 : 0)));
  const bool has_header = std::ranges::count(label_columns, first) > 0 &&
                          std::ranges::count(lines, lines[0].text, &Line::text) == 1;
  Names labels;
  for (const Line& line : lines.subspan(has_header ? 1 : 0)) labels.push_back(plain_label(line.text));
  return as_array("", std::move(labels));
}

// The lines are such as "video.mp4 3".
std::vector<Array> listed_arrays(const fs::path& file) {
  Names problems;
  Names paths;
  Names labels;
  for (const CsvRecord& row : read_own_list(file, file.parent_path(), Setting(), problems)) {
    paths.push_back(row["path"]);
    labels.push_back(row["label"]);
  }
  if (!problems.empty()) throw InputError(problems[0]);
  return {as_array("path", std::move(paths)), as_array("label", std::move(labels))};
}

// A table with a column of labels, a list of videos, or a label on each line.
std::vector<Array> text_arrays(const fs::path& file) {
  static const Pattern video_and_more(R"((?i)\.(?:avi|mkv|mov|mp4|webm)[ ,;\t])");
  const std::vector<Line> lines = placed_lines(file);
  if (lines.empty()) return {};
  const auto has_cells = [](const Line& line) {
    return line.text.find_first_of(",;\t\"") != std::string::npos;
  };
  const std::optional<std::string> key =
      std::ranges::any_of(lines, has_cells) ? find_key_column(file, label_columns) : std::nullopt;
  if (!key)
    return video_and_more.search(lines[0].text) ? listed_arrays(file) : std::vector{labels_on_lines(lines)};
  std::vector<Array> arrays;
  const CsvTable table = read_csv(file, *key);
  for (std::size_t column = 0; column < table.header.cells.size(); ++column) {
    Names cells;
    for (const CsvRow& row : table.rows) cells.push_back(row.cells[column]);
    if (!table.header.cells[column].empty()) arrays.push_back(as_array(table.header.cells[column], cells));
  }
  return arrays;
}

}  // namespace

Array as_array(std::string name, const NumpyArray& numpy, std::shared_ptr<const void> owner) {
  return lazy_array(std::move(name), numpy, [numpy, owner = std::move(owner)] { return numpy; });
}

Array as_array(std::string name, Names texts) {
  return {.name = std::move(name),
          .shape = {texts.size()},
          .holds_text = true,
          .read_texts = [texts = std::move(texts)] { return texts; }};
}

std::vector<Array> open_arrays(const fs::path& file) {
  if (is_hdf5_file(file)) return hdf5_arrays(file);
  const auto mapped = std::make_shared<const MappedFile>(file);
  const std::string_view bytes = mapped->bytes();
  if (looks_like_npy(bytes)) {
    const NumpyArray array = parse_npy(bytes);
    if (array.kind() == 'O' && array.shape.empty())
      throw InputError(
          "found a Python object, as numpy.save writes a dict; expected arrays, so save it with "
          "numpy.savez(file, **arrays)");
    return {as_array("", array, mapped)};
  }
  if (bytes.starts_with("PK")) {
    const std::vector<ZipEntry> entries = zip_entries(bytes);
    const auto is_npy = [](const ZipEntry& entry) { return entry.name.ends_with(".npy"); };
    if (std::ranges::all_of(entries, is_npy)) return npz_arrays(mapped, entries);
  }
  if (const std::string extension = lower_case(file.extension().string());
      extension == ".h5" || extension == ".hdf5")
    throw InputError("not an HDF5 file");
  return has_array_extension(file.string()) ? saved_arrays(file) : text_arrays(file);
}

}  // namespace reelmark::app
