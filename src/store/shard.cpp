#include "reelmark/store/shard.hpp"

#include "core/bytes.hpp"
#include "reelmark/core/error.hpp"
#include "store/checksummed.hpp"
#include "store/hdf5.hpp"

namespace reelmark::store {
namespace {

constexpr int shard_format = 1;

using Words = std::vector<std::uint64_t>;

std::uint64_t checksum(const Digest& video, const Matrix& values) {
  return video.then(bytes_of(values.values)).low;
}

void write_array(HighFive::Group group, const std::string& name, std::span<const VideoArrays> videos) {
  Words offsets = {0};
  Words checksums;
  std::vector<float> values;
  std::size_t columns = 0;
  for (const VideoArrays& video : videos) {
    const Matrix& array = video.arrays.at(name);
    if (offsets.back() == 0) columns = array.columns;
    if (array.rows > 0 && array.columns != columns)
      fail("the array '{}' has {} columns for one video and {} for another", name, columns, array.columns);
    offsets.push_back(offsets.back() + array.rows);
    checksums.push_back(checksum(video.video, array));
    values.insert(values.end(), array.values.begin(), array.values.end());
  }
  const HighFive::DataSpace shape({offsets.back(), columns});
  group.createDataSet<float>("values", shape).write_raw(values.data());
  group.createDataSet("offsets", offsets);
  group.createDataSet("checksums", checksums);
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

class ArrayReader {
 public:
  ArrayReader(const fs::path& file, const std::string& array)
      : group_(open_hdf5(file).getGroup("arrays/" + array)),
        values_(group_.getDataSet("values")),
        shape_(values_.getDimensions()),
        offsets_(group_.getDataSet("offsets").read<Words>()),
        checksums_(group_.getDataSet("checksums").read<Words>()) {}

  std::optional<Matrix> read(const ShardRow& wanted) const {
    const std::size_t row = wanted.row;
    if (shape_.size() != 2 || row >= checksums_.size() || row + 1 >= offsets_.size()) return std::nullopt;
    if (offsets_[row] > offsets_[row + 1] || offsets_[row + 1] > shape_[0]) return std::nullopt;
    Matrix matrix(offsets_[row + 1] - offsets_[row], shape_[1]);
    values_.select({offsets_[row], 0}, {matrix.rows, matrix.columns}).read_raw(matrix.values.data());
    if (checksum(wanted.video, matrix) != checksums_[row]) return std::nullopt;
    return matrix;
  }

 private:
  HighFive::Group group_;
  HighFive::DataSet values_;
  std::vector<std::size_t> shape_;
  Words offsets_;
  Words checksums_;
};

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
  output.file().createAttribute("format", shard_format);
  output.file().createAttribute("damage_is_certain", 1);
  output.file()
      .createDataSet<std::uint64_t>("videos", HighFive::DataSpace({videos.size(), 2}))
      .write_raw(identities.data());
  HighFive::DataSetCreateProps checksummed;
  checksummed.add(HighFive::Chunking({videos.size()}));
  H5Pset_fletcher32(checksummed.getId());
  output.file().createDataSet("damaged_frames", damaged_frames, checksummed);
  for (const auto& [name, array] : videos[0].arrays)
    write_array(output.file().createGroup("arrays/" + name), name, videos);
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
  const ArrayReader reader = reading_shard(file, [&] { return ArrayReader(file, array); });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Matrix> values = reading_shard(file, [&] { return reader.read(rows[i]); });
    if (!values) fail<DamagedShard>("{}: row {} does not match its checksum", file.string(), rows[i].row);
    visit(i, *values);
  }
}

}  // namespace reelmark::store
