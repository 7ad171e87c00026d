#include <ATen/ATen.h>

#include "app/features/array_files.hpp"
#include "nn/checkpoints/pickled_tensors.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::app {
namespace {

using nn::pickle::Kind;
using nn::pickle::Value;

std::vector<std::size_t> shape_of(const at::Tensor& tensor) {
  return {tensor.sizes().begin(), tensor.sizes().end()};
}

void copy_values(const at::Tensor& tensor, std::span<float> values) {
  at::from_blob(values.data(), tensor.sizes(), at::kFloat)
      .copy_(tensor.is_complex() ? at::real(tensor) : tensor);
}

void add_texts(const at::Tensor& tensor, Names& texts) {
  const auto add = [&]<class Number>(Number) {
    const at::Tensor flat = tensor.to(c10::CppTypeToScalarType<Number>::value).contiguous();
    for (const Number number : std::span(flat.const_data_ptr<Number>(), flat.numel()))
      texts.push_back(fmt::to_string(number));
  };
  tensor.is_floating_point() ? add(double{}) : add(std::int64_t{});
}

Array tensor_array(std::string name, const at::Tensor& tensor) {
  Array array{.name = std::move(name), .shape = shape_of(tensor), .holds_floats = tensor.is_floating_point()};
  array.read_rows = [tensor](std::size_t first, std::span<float> values) {
    const std::size_t rows = values.size() / (tensor.numel() / tensor.size(0));
    copy_values(tensor.narrow(0, static_cast<std::int64_t>(first), static_cast<std::int64_t>(rows)), values);
  };
  array.read_texts = [tensor] {
    Names texts;
    add_texts(tensor, texts);
    return texts;
  };
  return array;
}

// A list with a tensor for each video.
Array stacked_array(std::string name, const std::vector<at::Tensor>& rows) {
  Array array{
      .name = std::move(name), .shape = shape_of(rows[0]), .holds_floats = rows[0].is_floating_point()};
  array.shape.insert(array.shape.begin(), rows.size());
  const auto odd =
      std::ranges::find_if(rows, [&](const at::Tensor& row) { return !row.is_same_size(rows[0]); });
  const auto require_alike = [first = shape_of(rows[0]),
                              other = shape_of(odd == rows.end() ? rows[0] : *odd)] {
    if (other == first) return;
    fail<InputError>(
        "is a list of tensors of the shapes {} and {}; expected one shape, so join batches with "
        "torch.cat, or average each video's steps",
        first, other);
  };
  array.read_rows = [rows, require_alike](std::size_t first, std::span<float> values) {
    require_alike();
    for (const std::size_t size = rows[0].numel(); !values.empty(); values = values.subspan(size))
      copy_values(rows[first++], values);
  };
  array.read_texts = [rows, require_alike] {
    require_alike();
    Names texts;
    for (const at::Tensor& row : rows) add_texts(row, texts);
    return texts;
  };
  return array;
}

// Such as "<U5". Empty unless the value is one of NumPy's types.
std::string numpy_type(const Value& dtype) {
  if (!dtype.calls("numpy", "dtype") || dtype.state == nullptr) return "";
  return std::string(dtype.state->at(1).as_text()) + std::string(dtype.arguments->at(0).as_text());
}

// The state of a pickled NumPy array is (version, shape, type, column-major, data).
const Value* numpy_state(const Value& value) {
  return value.calls("numpy", "_reconstruct") ? value.state : nullptr;
}

// A string, a whole number or one of NumPy's scalars. `views` may be null from protocol 3 on.
std::optional<std::string> scalar_text(const Value& value, nn::FileViews* views) {
  if (value.kind == Kind::text) return std::string(value.text);
  if (value.kind == Kind::integer) return std::to_string(value.integer);
  if (!value.calls("numpy", "scalar")) return std::nullopt;
  const Value& bytes = value.arguments->at(1);
  return NumpyArray{.type = numpy_type(value.arguments->at(0)),
                    .data = views != nullptr ? views->bytes_of(bytes) : bytes.text}
      .texts()[0];
}

Names scalar_texts(const Value& list, nn::FileViews* views) {
  constexpr std::size_t max_text_length = 4096;  // One long string may be referred to any number of times.
  Names texts;
  for (const Value* item : list.items) {
    std::optional<std::string> text = scalar_text(*item, views);
    if (!text || text->size() > max_text_length)
      fail<InputError>("has a float, None or another object in row {}; expected a string or a whole number",
                       texts.size());
    texts.push_back(std::move(*text));
  }
  return texts;
}

// It is an error only if it is needed, which its name decides.
Array unreadable_array(const std::string& name, const std::string& kind) {
  return {.name = name, .shape = {1}, .holds_text = true, .read_texts = [kind]() -> Names {
            fail<InputError>("is {}; expected an array or a tensor, so save it as numpy.asarray(...)", kind);
          }};
}

// Finds the arrays in a pickle's dicts and tuples.
class ArrayCollector : public std::enable_shared_from_this<ArrayCollector> {
 public:
  explicit ArrayCollector(const fs::path& file)
      : views_(file, nn::Unaligned::copied),
        archive_(nn::open_archive(views_.file())),
        tensors_(archive_, views_) {}

  std::vector<Array> collect() {
    std::vector<Array> found;
    visit(*archive_.pickle.root, "", 0, found);
    return found;
  }

 private:
  static constexpr int max_depth = 2;
  static constexpr std::size_t max_tuple_size = 8;
  static constexpr std::size_t max_visits = 1000;  // Far more than a file of features has arrays.

  void visit(const Value& value, const std::string& name, int depth, std::vector<Array>& found) {
    if (++visits_ > max_visits) return;
    if (std::optional<Array> array = array_of(value, name)) return found.push_back(std::move(*array));
    if (value.is_sequence() && value.items.size() > max_tuple_size)
      return found.push_back(unreadable_array(name, "a list of lists or of objects"));
    if (value.kind == Kind::call && value.items.empty() && !value.calls("numpy", "scalar"))
      return found.push_back(unreadable_array(name, "a Python object, such as a pandas Series"));
    if (depth == max_depth) return;
    const std::size_t step = value.is_sequence() ? 1 : 2;
    for (std::size_t i = 0; i + step <= value.items.size(); i += step) {
      const std::string key =
          step == 1 ? std::to_string(i) : std::string(value.items[i]->text.substr(0, 200));
      visit(*value.items[i + step - 1], name.empty() ? key : fmt::format("{}/{}", name, key), depth + 1,
            found);
    }
  }

  std::optional<Array> array_of(const Value& value, const std::string& name) {
    if (const at::Tensor tensor = tensors_.tensor(value); tensor.defined()) return tensor_array(name, tensor);
    if (const Value* state = numpy_state(value)) {
      if (state->at(4).is_sequence()) return list_array(state->at(4), name);
      return text_array(name, state->at(4), state->at(2), state->at(1), state->at(3).integer != 0);
    }
    if (value.calls("numpy", "_frombuffer")) {  // Protocol 5: (data, type, shape, order).
      const Value& parts = *value.arguments;
      return text_array(name, parts.at(0), parts.at(1), parts.at(2), parts.at(3).text == "F");
    }
    if (!value.is_sequence() || value.items.empty()) return std::nullopt;
    if (const Value& first = *value.items[0]; first.kind == Kind::opaque || scalar_text(first, &views_))
      return list_array(value, name);
    std::vector<at::Tensor> rows;
    for (const Value* item : value.items) {
      if (!rows.emplace_back(tensors_.tensor(*item)).defined()) return std::nullopt;
    }
    // Features and labels in a tuple differ in their axes, which batches do not.
    const auto is_alike = [&](const at::Tensor& row) {
      return name.empty() ? row.is_same_size(rows[0]) : row.dim() == rows[0].dim();
    };
    if (rows.size() <= max_tuple_size && !std::ranges::all_of(rows, is_alike)) return std::nullopt;
    return stacked_array(name, rows);
  }

  Array list_array(const Value& list, const std::string& name) {
    return {.name = name,
            .shape = {list.items.size()},
            .holds_text = true,
            .read_texts = [self = shared_from_this(), &list] { return scalar_texts(list, &self->views_); }};
  }

  // The NumPy arrays that no tensor can hold.
  Array text_array(const std::string& name, const Value& data, const Value& type, const Value& sizes,
                   bool by_columns) {
    const std::vector<std::int64_t> shape = sizes.as_shape();
    return as_array(name,
                    {.type = numpy_type(type),
                     .shape = {shape.begin(), shape.end()},
                     .by_columns = by_columns,
                     .data = views_.bytes_of(data)},
                    shared_from_this());
  }

  nn::FileViews views_;
  nn::Archive archive_;
  nn::PickledTensors tensors_;
  std::size_t visits_ = 0;
};

}  // namespace

std::vector<Array> saved_arrays(const fs::path& file) {
  std::vector<Array> arrays;
  if (nn::looks_like_safetensors(MappedFile(file).bytes())) {
    for (const auto& [name, tensor] : nn::read_safetensors(file))
      arrays.push_back(tensor_array(name, tensor));
    return arrays;
  }
  if (nn::contents_of(file) != nn::Contents::values) throw InputError("is a model, and holds no features");
  nn::verify_crcs(file);
  try {
    return std::make_shared<ArrayCollector>(file)->collect();
  } catch (const c10::Error& error) {
    fail<InputError>("is damaged: {}", error.what_without_backtrace());
  }
}

Names pickled_texts(std::string_view pickle) {
  const nn::pickle::Pickle parsed = nn::pickle::take_pickle(pickle);
  const Value* state = numpy_state(*parsed.root);
  if (state == nullptr || !state->at(4).is_sequence())
    throw InputError("is damaged: it holds no NumPy array");
  return scalar_texts(state->at(4), nullptr);
}

}  // namespace reelmark::app
