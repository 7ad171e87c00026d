#include "hdf5.hpp"

#include "reelmark/store/shard.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {
namespace {

struct NoLocking {
  static void apply(hid_t properties) { H5Pset_file_locking(properties, false, true); }
};

// Since 1.10 the file's own structure has checksums, so a flipped bit there cannot mislead the library.
struct Checksummed {
  static void apply(hid_t properties) { H5Pset_libver_bounds(properties, H5F_LIBVER_V110, H5F_LIBVER_V110); }
};

template <class... Options>
HighFive::FileAccessProps file_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // The reasons reach us in exceptions instead.
  HighFive::FileAccessProps properties;
  properties.add(NoLocking{});
  (properties.add(Options{}), ...);
  return properties;
}

}  // namespace

HighFive::File open_hdf5(const fs::path& file) {
  return HighFive::File(file.string(), HighFive::File::ReadOnly, file_access());
}

Hdf5Output::Hdf5Output(const fs::path& destination)
    : atomic_(destination),
      file_(std::make_unique<HighFive::File>(atomic_.temporary().string(), HighFive::File::Excl,
                                             file_access<Checksummed>())) {}

void Hdf5Output::commit() {
  file_->flush();  // This can throw, where closing could only log.
  file_.reset();
  atomic_.commit();
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace reelmark
