#include "reelmark/store/shard.hpp"

#include "core/bytes.hpp"
#include "reelmark/core/error.hpp"
#include "store/checksummed.hpp"
#include "store/hdf5.hpp"

namespace reelmark::store {
namespace {

// Format 2 adds 16-bit arrays. A shard without them says 1, so that older releases can share the cache.
constexpr int shard_format = 2;

using Words = std::vector<std::uint64_t>;

std::string_view stored_bytes(const Matrix& array) { return bytes_of(array.values); }
std::string_view stored_bytes(const HalfMatrix& array) { return array.bytes; }

std::uint64_t checksum(const Digest& video, const auto& array) { return video.then(stored_bytes(array)).low; }

template <class Array>
void write_arrays(HighFive::File& file, std::span<const VideoArrays> videos,
                  std::map<std::string, Array> VideoArrays::* arrays, const HighFive::DataType& type) {
  for (const auto& [name, first] : videos[0].*arrays) {
    Words offsets = {0};
    Words checksums;
    std::string values;
    std::size_t columns = 0;
    for (const VideoArrays& video : videos) {
      const Array& array = (video.*arrays).at(name);
      if (offsets.back() == 0) columns = array.columns;
      if (array.rows > 0 && array.columns != columns)
        fail("the array '{}' has {} columns for one video and {} for another", name, columns, array.columns);
      offsets.push_back(offsets.back() + array.rows);
      checksums.push_back(checksum(video.video, array));
      values += stored_bytes(array);
    }
    HighFive::Group group = file.createGroup("arrays/" + name);
    group.createDataSet("values", HighFive::DataSpace({offsets.back(), columns}), type)
        .write_raw(values.data(), type);
    group.createDataSet("offsets", offsets);
    group.createDataSet("checksums", checksums);
  }
}

template <class Read>
auto reading_shard(const fs::path& file, Read read) {
  try {
    return read();
  } catch (const HighFive::Exception& error) {
    // If the file cannot be read at all, the file system is at fault and the shard may be intact.
    try {
      read_bytes(file);
    } catch (const InputError& unreadable) {
      if (fs::exists(file)) throw std::runtime_error(unreadable.what());
    }
    fail<DamagedShard>("{}: {}", file.string(), error.what());
  }
}

bool has_row(const Words& offsets, const Words& checksums, std::size_t row, std::size_t total) {
  return row < checksums.size() && row + 1 < offsets.size() && offsets[row] <= offsets[row + 1] &&
         offsets[row + 1] <= total;
}

struct StoredArray {
  StoredArray(const fs::path& file, const std::string& array)
      : group(open_hdf5(file).getGroup("arrays/" + array)),
        values(group.getDataSet("values")),
        shape(values.getDimensions()),
        offsets(group.getDataSet("offsets").read<Words>()),
        checksums(group.getDataSet("checksums").read<Words>()) {
    if (shape.size() != 2) fail<DamagedShard>("{}: the array '{}' is no matrix", file.string(), array);
  }

  std::optional<Matrix> read(const ShardRow& wanted) const {
    const std::size_t row = wanted.row;
    if (!has_row(offsets, checksums, row, shape[0])) return std::nullopt;
    Matrix matrix(offsets[row + 1] - offsets[row], shape[1]);
    values.select({offsets[row], 0}, {matrix.rows, matrix.columns}).read_raw(matrix.values.data());
    if (checksum(wanted.video, matrix) != checksums[row]) return std::nullopt;
    return matrix;
  }

  HighFive::Group group;
  HighFive::DataSet values;
  std::vector<std::size_t> shape;
  Words offsets;
  Words checksums;
};

[[noreturn]] void reject_row(const fs::path& file, std::size_t row) {
  fail<DamagedShard>("{}: row {} does not match its checksum", file.string(), row);
}

}  // namespace

void write_shard(const fs::path& file, std::span<const VideoArrays> videos) {
  Words identities;
  Words damaged_frames;
  for (const VideoArrays& video : videos) {
    identities.insert(identities.end(), {video.video.high, video.video.low});
    damaged_frames.push_back(video.damaged_frames);
  }
  const std::scoped_lock lock(hdf5_mutex);
  Hdf5Output output(file);
  output.file().createAttribute("format", videos[0].half_arrays.empty() ? 1 : shard_format);
  output.file().createAttribute("damage_is_certain", 1);
  output.file()
      .createDataSet<std::uint64_t>("videos", HighFive::DataSpace({videos.size(), 2}))
      .write_raw(identities.data());
  HighFive::DataSetCreateProps checksummed;
  checksummed.add(HighFive::Chunking({videos.size()}));
  H5Pset_fletcher32(checksummed.getId());
  output.file().createDataSet("damaged_frames", damaged_frames, checksummed);
  write_arrays(output.file(), videos, &VideoArrays::arrays, HighFive::AtomicType<float>());
  write_arrays(output.file(), videos, &VideoArrays::half_arrays, HalfType());
  output.commit();
}

ShardContents read_shard_contents(const fs::path& file) {
  const std::scoped_lock lock(hdf5_mutex);
  return reading_shard(file, [&] {
    const HighFive::File shard = open_hdf5(file);
    require_format(file, shard.getAttribute("format").read<int>(), shard_format);
    ShardContents contents{.arrays = shard.getGroup("arrays").listObjectNames(),
                           .damaged_frames = shard.getDataSet("damaged_frames").read<Words>(),
                           .damage_is_certain = shard.hasAttribute("damage_is_certain")};
    for (const auto& [high, low] :
         shard.getDataSet("videos").read<std::vector<std::array<std::uint64_t, 2>>>()) {
      contents.videos.push_back({.high = high, .low = low});
    }
    if (contents.videos.size() != contents.damaged_frames.size())
      fail<DamagedShard>("{}: uneven tables", file.string());
    return contents;
  });
}

void read_shard_rows(const fs::path& file, const std::string& array, std::span<const ShardRow> rows,
                     const std::function<void(std::size_t, const Matrix&)>& visit) {
  const std::scoped_lock lock(hdf5_mutex);
  const StoredArray reader = reading_shard(file, [&] { return StoredArray(file, array); });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Matrix> values = reading_shard(file, [&] { return reader.read(rows[i]); });
    if (!values) reject_row(file, rows[i].row);
    visit(i, *values);
  }
}

HalfArray::HalfArray(fs::path file, const std::string& array) : file_(std::move(file)) {
  const std::scoped_lock lock(hdf5_mutex);
  reading_shard(file_, [&] {
    StoredArray stored(file_, array);
    start_ = stored.values.getOffset();
    columns_ = stored.shape[1];
    offsets_ = std::move(stored.offsets);
    checksums_ = std::move(stored.checksums);
  });
}

HalfMatrix HalfArray::read(const ShardRow& wanted) const {
  const std::size_t row = wanted.row;
  std::optional<InputFile> input;
  try {
    input.emplace(file_);
  } catch (const InputError& error) {
    // If the file is there, the file system is at fault and the shard may be intact.
    if (fs::exists(file_)) throw std::runtime_error(error.what());
    throw DamagedShard(error.what());
  }
  const std::size_t row_bytes = std::max<std::size_t>(1, 2 * columns_);
  const std::size_t stored_rows = (input->size() - std::min(start_, input->size())) / row_bytes;
  if (!has_row(offsets_, checksums_, row, stored_rows)) reject_row(file_, row);
  const std::size_t rows = offsets_[row + 1] - offsets_[row];
  HalfMatrix values{.rows = rows,
                    .columns = columns_,
                    .bytes = input->read(start_ + offsets_[row] * row_bytes, rows * row_bytes)};
  if (checksum(wanted.video, values) != checksums_[row]) reject_row(file_, row);
  return values;
}

void verify_shard(const fs::path& file) {
  const ShardContents contents = read_shard_contents(file);
  std::vector<ShardRow> rows;
  for (const Digest& video : contents.videos) rows.push_back({.row = rows.size(), .video = video});
  for (const std::string& array : contents.arrays) {
    const bool is_half = reading_shard(file, [&] {
      const std::scoped_lock lock(hdf5_mutex);
      return StoredArray(file, array).values.getDataType().getSize() == 2;
    });
    if (is_half) {
      const HalfArray halves(file, array);
      for (const ShardRow& row : rows) halves.read(row);
    } else {
      read_shard_rows(file, array, rows, [](std::size_t, const Matrix&) {});
    }
  }
}

}  // namespace reelmark::store
