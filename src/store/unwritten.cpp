#include "store/unwritten.hpp"

#include <algorithm>

namespace reelmark::store {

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
