#include "store/hdf5_arrays.hpp"

#include "store/hdf5.hpp"

namespace reelmark::store {
namespace {

template <class Read>
auto reading_dataset(const HighFive::DataSet& data, Read read) {
  if (const std::string cause = why_unreadable(data); !cause.empty()) throw InputError(cause);
  try {
    return read();
  } catch (const HighFive::Exception& error) {
    throw InputError(error.what());
  }
}

Array array_in(const HighFive::DataSet& data, const std::string& name) {
  const HighFive::DataTypeClass type = data.getDataType().getClass();
  Array array{.name = name,
              .shape = data.getDimensions(),
              .holds_floats = type == HighFive::DataTypeClass::Float,
              .holds_text = type == HighFive::DataTypeClass::String};
  const auto kept = std::make_shared<const HighFive::DataSet>(data);  // Moving a DataSet may throw.
  array.read_rows = [kept, shape = array.shape](std::size_t first, std::span<float> values) {
    std::vector<std::size_t> offset(shape.size());
    std::vector<std::size_t> count = shape;
    offset[0] = first;
    count[0] = values.size() / count_of(std::span(shape).subspan(1));
    reading_dataset(*kept, [&] {
      if (!values.empty())
        kept->select(offset, count).read_raw(values.data(), HighFive::create_datatype<float>());
    });
  };
  array.read_texts = [kept] { return reading_dataset(*kept, [&] { return texts_in(*kept); }); };
  return array;
}

void add_arrays(const HighFive::Group& group, const std::string& prefix, std::vector<Array>& arrays) {
  for (const std::string& name : group.listObjectNames()) {
    const HighFive::ObjectType type = group.getObjectType(name);
    if (type == HighFive::ObjectType::Dataset)
      arrays.push_back(array_in(group.getDataSet(name), prefix + name));
    if (type == HighFive::ObjectType::Group && prefix.empty())
      add_arrays(group.getGroup(name), name + '/', arrays);
  }
}

}  // namespace

std::vector<Array> hdf5_arrays(const fs::path& file) {
  return reading_hdf5(file, [](const HighFive::File& opened) {
    std::vector<Array> arrays;
    add_arrays(opened.getGroup("/"), "", arrays);
    return arrays;
  });
}

}  // namespace reelmark::store
