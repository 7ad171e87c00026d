#include "store/hdf5.hpp"

#include <hdf5.h>
#include <algorithm>

#include "reelmark/store/shard.hpp"

namespace reelmark::store {
namespace {

struct NoLocking {
  static void apply(hid_t properties) { H5Pset_file_locking(properties, false, true); }
};

// Since 1.10 the file's own structure has checksums, so a flipped bit there cannot mislead the library.
struct Checksummed {
  static void apply(hid_t properties) { H5Pset_libver_bounds(properties, H5F_LIBVER_V110, H5F_LIBVER_V110); }
};

// The errno of the first write that has failed in this thread's current output.
thread_local int write_error = 0;

herr_t noting_failure(herr_t status) {
  if (status < 0 && write_error == 0) write_error = errno != 0 ? errno : EIO;
  return 0;
}

// HDF5 cannot close a file after a failed write, and then crashes on the half-closed handle. So its POSIX
// driver is wrapped to hide such failures from it, and Hdf5Output::commit reports them.
hid_t register_forgiving_driver() {
  static H5FD_class_t posix;
  const std::unique_ptr<H5FD_t, decltype(&H5FDclose)> sample(
      H5FDopen("/dev/null", H5F_ACC_RDONLY, H5P_DEFAULT, HADDR_UNDEF), H5FDclose);
  if (!sample) fail("HDF5 has no driver for files");
  posix = *sample->cls;
  H5FD_class_t driver = posix;
  driver.write = [](H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t address, std::size_t size,
                    const void* bytes) {
    return write_error != 0 ? 0 : noting_failure(posix.write(file, kind, transfer, address, size, bytes));
  };
  driver.truncate = [](H5FD_t* file, hid_t transfer, hbool_t closing) {
    return noting_failure(posix.truncate(file, transfer, closing));
  };
  driver.close = [](H5FD_t* file) { return noting_failure(posix.close(file)); };
  return H5FDregister(&driver);
}

struct ForgivingDriver {
  static void apply(hid_t properties) {
    static const hid_t driver = register_forgiving_driver();  // The library releases it at exit.
    H5Pset_driver(properties, driver, nullptr);
  }
};

template <class... Options>
HighFive::FileAccessProps file_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // HighFive reports errors as exceptions instead.
  HighFive::FileAccessProps properties;
  properties.add(NoLocking{});
  (properties.add(Options{}), ...);
  return properties;
}

}  // namespace

HighFive::File open_hdf5(const fs::path& file) {
  return HighFive::File(file.string(), HighFive::File::ReadOnly, file_access());
}

Hdf5Output::Hdf5Output(const fs::path& destination) : destination_(destination), atomic_(destination) {
  write_error = 0;
  file_ = std::make_unique<HighFive::File>(atomic_.temporary().string(), HighFive::File::Excl,
                                           file_access<Checksummed, ForgivingDriver>());
}

void Hdf5Output::commit() {
  file_->flush();  // This can throw, where closing could only log.
  file_.reset();
  if (write_error != 0)
    fail("cannot write {}: {}", destination_.string(), std::generic_category().message(write_error));
  atomic_.commit();
}

// HDF5 has no name for this type before 1.14.4.
HalfType::HalfType() {
  _hid = H5Tcopy(H5T_IEEE_F32LE);
  if (H5Tset_fields(_hid, 15, 10, 5, 0, 10) < 0 || H5Tset_size(_hid, 2) < 0 || H5Tset_ebias(_hid, 15) < 0)
    fail("HDF5 cannot describe 16-bit floats");
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

bool lacks_storage(const HighFive::DataSet& data) {
  if (data.getElementCount() == 0) return false;
  const HighFive::DataSetCreateProps properties = data.getCreatePropertyList();
  const H5D_layout_t layout = H5Pget_layout(properties.getId());
  if (layout != H5D_CHUNKED) return layout == H5D_CONTIGUOUS && data.getStorageSize() == 0;
  const std::vector<std::size_t> shape = data.getDimensions();
  std::vector<hsize_t> chunk(shape.size());
  hsize_t stored = 0;
  if (H5Pget_chunk(properties.getId(), static_cast<int>(chunk.size()), chunk.data()) < 0 ||
      H5Dget_num_chunks(data.getId(), data.getSpace().getId(), &stored) < 0)
    throw HighFive::DataSetException("cannot count the chunks of " + data.getPath());
  hsize_t needed = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) needed *= (shape[axis] - 1) / chunk[axis] + 1;
  return stored < needed;
}

std::string why_unreadable(const HighFive::DataSet& data) {
  if (H5Pall_filters_avail(data.getCreatePropertyList().getId()) == 0)
    return "is compressed with a filter that needs a plug-in, such as lzf; save it with gzip or none";
  return data.getElementCount() > 0 && lacks_storage(data) ? "has rows that were never written" : "";
}

Names texts_in(const HighFive::DataSet& data) {
  const std::size_t count = data.getElementCount();
  const HighFive::DataTypeClass type = data.getDataType().getClass();
  Names texts;
  const auto add_numbers = [&]<class Number>(std::vector<Number> numbers) {
    data.read_raw(numbers.data(), HighFive::create_datatype<Number>());
    for (const Number number : numbers) texts.push_back(fmt::to_string(number));
  };
  if (count == 0) return texts;
  if (type == HighFive::DataTypeClass::String) {
    // Fixed-length strings, which is how h5py stores NumPy's, come padded.
    for (const std::string& text : data.reshapeMemSpace({count}).read<Names>())
      texts.push_back(text.substr(0, text.find('\0')));
  } else if (type == HighFive::DataTypeClass::Float) {
    add_numbers(std::vector<double>(count));
  } else {
    add_numbers(std::vector<std::int64_t>(count));
  }
  return texts;
}

FillValue::FillValue(const HighFive::DataSet& data) {
  const HighFive::DataSetCreateProps properties = data.getCreatePropertyList();
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  if (H5Pfill_value_defined(properties.getId(), &kind) >= 0 && kind == H5D_FILL_VALUE_USER_DEFINED)
    H5Pget_fill_value(properties.getId(), H5T_NATIVE_FLOAT, &value_);
}

bool FillValue::fills(std::span<const float> values) const {
  return values.size() > 1 && std::ranges::all_of(values, [&](float value) { return value == value_; });
}

}  // namespace reelmark::store
