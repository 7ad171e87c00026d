#include <algorithm>
#include <numeric>

#include "nn/checkpoints/file_views.hpp"
#include "core/error.hpp"

namespace reelmark {
namespace {

using pickle::Value;

const std::map<std::string_view, at::ScalarType> numpy_types = {
    {"f8", at::kDouble}, {"f4", at::kFloat},  {"f2", at::kHalf}, {"i8", at::kLong},
    {"i4", at::kInt},    {"i2", at::kShort},  {"i1", at::kChar}, {"u8", at::kUInt64},
    {"u4", at::kUInt32}, {"u2", at::kUInt16}, {"u1", at::kByte}, {"b1", at::kBool}};

const Value& state_of(const Value& call) {
  if (call.state == nullptr) fail<InputError>("is damaged: a NumPy array lacks its contents or its type");
  return *call.state;
}

at::Tensor array_of(const Value& data, const Value& dtype, const Value& shape, bool column_major,
                    FileViews& views) {
  if (!dtype.calls("numpy", "dtype")) return {};
  const auto type = numpy_types.find(dtype.arguments->at(0).text);
  if (type == numpy_types.end()) return {};
  std::string_view bytes = views.bytes_of(data);
  if (state_of(dtype).at(1).text == ">") bytes = views.byte_swapped(bytes, at::elementSize(type->second));

  std::vector<std::int64_t> sizes = shape.as_shape();
  std::vector<std::int64_t> axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (column_major) {
    std::ranges::reverse(sizes);
    std::ranges::reverse(axes);
  }
  const at::Tensor array = views.tensor(bytes, {.type = type->second, .sizes = sizes});
  if (array.nbytes() != bytes.size())
    fail<InputError>("is damaged: a NumPy array's bytes do not fit its shape");
  return array.permute(axes);
}

}  // namespace

at::Tensor numpy_array(const Value& call, FileViews& views) {
  const Value& arguments = *call.arguments;
  if (call.calls("numpy", "_reconstruct") && arguments.at(0).names("numpy", "ndarray")) {
    const Value& state = state_of(call);  // (version, shape, type, column-major, data)
    return array_of(state.at(4), state.at(2), state.at(1), state.at(3).integer != 0, views);
  }
  if (!call.calls("numpy", "_frombuffer")) return {};
  // Protocol 5: (data, type, shape, order), where the order K is followed by a permutation of the axes.
  const std::string_view order = arguments.at(3).text;
  const at::Tensor array = array_of(arguments.at(0), arguments.at(1), arguments.at(2), order == "F", views);
  return array.defined() && order == "K" ? array.permute(arguments.at(4).as_shape()) : array;
}

}  // namespace reelmark
