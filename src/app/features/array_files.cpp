#include "app/features/array_files.hpp"

#include "core/csv.hpp"
#include "core/files.hpp"
#include "core/zip.hpp"
#include "data/rows.hpp"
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

// A table with a column of labels, or a label on each line.
std::vector<Array> text_arrays(const fs::path& file) {
  std::vector<Array> arrays;
  const std::optional<std::string> key = find_key_column(file, {"label", "labels", "y", "target"});
  if (!key) {
    Names labels;
    for (const Line& line : placed_lines(file)) labels.push_back(plain_label(line.text));
    return {as_array("", std::move(labels))};
  }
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
  if (looks_like_npy(bytes)) return {as_array("", parse_npy(bytes), mapped)};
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
