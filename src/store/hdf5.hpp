#pragma once

#include <filesystem>
#include <highfive/highfive.hpp>

#include <mutex>
#include <span>
#include "core/files.hpp"
#include "reelmark/core/error.hpp"
#include "reelmark/core/layers.hpp"
#include "reelmark/core/text.hpp"

namespace reelmark::store {

// HDF5 is not thread-safe. Code that may run beside other threads, as the readers of shards and windows do,
// holds this. The rest runs only on a rank's main thread.
inline std::mutex hdf5_mutex;

// Opens a file without file locking, which Lustre and NFS often refuse. That is safe because a file has one
// writer, and no reader until it is complete.
HighFive::File open_hdf5(const fs::path& file);

// Calls read() with the open file, and turns HDF5's errors into an InputError that names it.
template <class Read>
auto reading_hdf5(const fs::path& file, Read read) {
  try {
    return read(open_hdf5(file));
  } catch (const HighFive::Exception& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  }
}

// An HDF5 file that appears only once it is complete and closed.
class Hdf5Output {
 public:
  explicit Hdf5Output(const fs::path& destination);

  HighFive::File& file() { return *file_; }
  void commit();

 private:
  fs::path destination_;
  AtomicFile atomic_;
  std::unique_ptr<HighFive::File> file_;
};

// IEEE's 16-bit float, which h5py reads as float16.
class HalfType : public HighFive::DataType {
 public:
  HalfType();
};

// Whether part of the dataset has no storage allocated, and so was certainly never written.
bool lacks_storage(const HighFive::DataSet& data);

// The rest of a sentence that says why the values cannot be trusted or decoded. Empty if they can.
std::string why_unreadable(const HighFive::DataSet& data);

// Strings or numbers, as text.
Names texts_in(const HighFive::DataSet& data);

// Detects rows that were never written, as when a program stopped before it had filled a dataset. They read
// as the fill value, which is 0 by default. A network's output is never all the fill value.
class FillValue {
 public:
  explicit FillValue(const HighFive::DataSet& data);

  // False for a single value, which could equal the fill value by chance.
  bool fills(std::span<const float> values) const;
  float value() const { return value_; }

 private:
  float value_ = 0;
};

}  // namespace reelmark::store
