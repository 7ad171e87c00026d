#include "store/window_file.hpp"
#include <cmath>
#include <set>
#include <utility>
#include "core/limits.hpp"
#include "store/hdf5.hpp"

namespace reelmark::store {

WindowFile::WindowFile(fs::path file) : file_(std::move(file)) {
  const auto require = [&](bool holds, std::string_view cause) {
    if (!holds) fail<InputError>("{}: {}", file_.string(), cause);
  };
  require(is_hdf5_file(file_), "is neither a folder of .npy files nor an HDF5 file");
  reading_hdf5(file_, [&](const HighFive::File& opened) {
    for (const std::string name : {"windows", "offsets", "ids"})
      require(opened.exist(name), "/" + name + " is missing");
    if (opened.hasAttribute("format") &&
        opened.getAttribute("format").getDataType().getClass() == HighFive::DataTypeClass::Integer)
      require_format(file_, opened.getAttribute("format").read<int>(), feature_file_format);
    if (opened.hasAttribute(window_step_attribute))
      step_ = opened.getAttribute(window_step_attribute).read<double>();
    require(!step_ || (*step_ > 0 && std::isfinite(*step_)),
            "window_step must be a positive number of seconds");
    const std::vector<std::size_t> shape = opened.getDataSet("windows").getDimensions();
    require(shape.size() == 2 && shape[1] > 0, "/windows must have the shape [total, D]");
    require(!lacks_storage(opened.getDataSet("windows")), "/windows has rows that were never written");
    width_ = shape[1];
    // Fixed-length strings come padded.
    for (const std::string& id : opened.getDataSet("ids").read<Names>())
      ids_.push_back(id.substr(0, id.find('\0')));
    require(std::set(ids_.begin(), ids_.end()).size() == ids_.size(), "/ids has an id twice");
    opened.getDataSet("offsets").read(offsets_);
    require(offsets_.size() == ids_.size() + 1 && offsets_[0] == 0 && std::ranges::is_sorted(offsets_) &&
                std::cmp_equal(offsets_.back(), shape[0]),
            fmt::format("/offsets must have {} entries, one more than /ids, that rise from 0 to {}",
                        ids_.size() + 1, shape[0]));
  });
}

Json WindowFile::describe() const {
  Json json = {{"kind", "features"}, {"videos", ids_.size()}, {"windows", {offsets_.back(), width_}}};
  if (step_) json[window_step_attribute] = *step_;
  return json;
}

Matrix WindowFile::read(std::size_t video) const {
  const std::scoped_lock lock(hdf5_mutex);
  Matrix windows(offsets_[video + 1] - offsets_[video], width_);
  if (windows.rows == 0) fail<InputError>("{}: /windows has no row for {}", file_.string(), ids_[video]);
  reading_hdf5(file_, [&](const HighFive::File& opened) {
    const HighFive::DataSet all = opened.getDataSet("windows");
    all.select({static_cast<std::size_t>(offsets_[video]), 0}, {windows.rows, width_})
        .read_raw(windows.values.data(), HighFive::create_datatype<float>());
    if (const FillValue fill(all); fill.fills(windows.values))
      fail<InputError>("{}: /windows holds only {} for {}, as if that was never written", file_.string(),
                       fill.value(), ids_[video]);
  });
  if (!std::ranges::all_of(windows.values, [](float value) { return std::isfinite(value); }))
    fail<InputError>("{}: /windows has NaN or infinity for {}", file_.string(), ids_[video]);
  return windows;
}

bool holds_only_windows(const fs::path& file) {
  return is_hdf5_file(file) && reading_hdf5(file, [](const HighFive::File& opened) {
           return opened.exist("windows") && !opened.exist("features") && !opened.exist("steps");
         });
}

}  // namespace reelmark::store
