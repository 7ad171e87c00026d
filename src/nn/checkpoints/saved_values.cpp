// Tells the formats apart, and names what a pickle's nested containers hold.
#include <algorithm>

#include "nn/checkpoints/exported_archive.hpp"
#include "nn/checkpoints/pickled_tensors.hpp"
#include "reelmark/core/error.hpp"

namespace reelmark::nn {
namespace {

using pickle::Kind;
using pickle::Value;

constexpr std::size_t max_nesting = 100;
// Shared references let a few bytes unfold into any number of names. The budget is roughly bytes of memory.
constexpr std::size_t unfolding_budget = 128 << 20;
constexpr std::size_t cost_of_a_look = 4;
constexpr std::size_t cost_of_a_name = 128;

bool is_dict(const Value& value) {
  return value.kind == Kind::dict || value.calls("collections", "OrderedDict") ||
         value.calls("collections", "defaultdict");
}

// Its state is its attributes: parameters, buffers and further modules.
bool is_script_module(const Value& value) {
  return value.kind == Kind::call && value.calls("__torch__", value.source->text) && value.state != nullptr &&
         value.state->kind == Kind::dict;
}

// Training scripts save their options as an argparse.Namespace or as a dict, and Lightning has its own name.
ScriptArguments arguments_in(const Value& root) {
  ScriptArguments arguments;
  for (std::size_t i = 0; is_dict(root) && i < root.items.size(); i += 2) {
    if (root.items[i]->text != "args" && root.items[i]->text != "hyper_parameters") continue;
    const Value& saved = *root.items[i + 1];
    const Value& options = saved.items.empty() && saved.state != nullptr ? *saved.state : saved;
    for (std::size_t j = 0; !options.is_sequence() && j < options.items.size(); j += 2) {
      constexpr std::size_t longest = 256;  // One long string may be referred to any number of times.
      const Value& value = *options.items[j + 1];
      arguments[std::string(options.items[j]->text.substr(0, longest))] =
          value.kind == Kind::integer ? std::to_string(value.integer)
                                      : std::string(value.text.substr(0, longest));
    }
    if (!arguments.empty()) break;
  }
  return arguments;
}

class Collector {
 public:
  Collector(const Archive& archive, FileViews& views) : tensors_(archive, views) {}

  SavedValues collect(const Value& root) && {
    visit(root, "");
    found_.arguments = arguments_in(root);
    // A module beside the weights, such as a loss, does no harm.
    const auto is_weight = [](const auto& entry) { return entry.first.ends_with("weight"); };
    if (saw_module_ && std::ranges::none_of(found_.tensors, is_weight))
      fail<InputError>("holds a whole pickled nn.Module, which is code; save its state_dict() instead");
    return std::move(found_);
  }

 private:
  void visit(const Value& value, const std::string& name) {
    if (value.kind == Kind::text) {
      spend(value.text.size());
      found_.texts[name] = value.text;
    } else if (value.is_sequence() || is_dict(value)) {
      if (std::ranges::count(path_, &value) > 0) return;  // It contains itself.
      if (path_.size() == max_nesting) fail<InputError>("is nested more than {} deep", max_nesting);
      path_.push_back(&value);
      value.is_sequence() ? visit_sequence(value, name) : visit_dict(value, name);
      path_.pop_back();
    } else if (is_script_module(value)) {
      visit(*value.state, name);
    } else if (const at::Tensor tensor = tensor_of(value, name); tensor.defined()) {
      if (!found_.tensors.emplace(name, tensor).second) fail<InputError>("has two tensors named '{}'", name);
    } else if (value.state != nullptr) {
      spend(cost_of_a_look * value.state->items.size());
      saw_module_ |=
          std::ranges::any_of(value.state->items, [](const Value* key) { return key->text == "_modules"; });
    }
  }

  // Strings in lists are skipped, since lists of classes or files are long and hold no settings.
  void visit_sequence(const Value& sequence, const std::string& name) {
    spend(cost_of_a_look * sequence.items.size());
    for (std::size_t i = 0; i < sequence.items.size(); ++i) {
      const Value& item = *sequence.items[i];
      if (may_hold_tensors(item)) visit(item, joined(name, std::to_string(i)));
    }
  }

  void visit_dict(const Value& dict, const std::string& name) {
    // Python 2 gave an OrderedDict its items as a list of pairs.
    if (dict.calls("collections", "OrderedDict") && !dict.arguments->items.empty()) {
      for (const Value* pair : dict.arguments->at(0).items) visit_entry(pair->at(0), pair->at(1), name);
    }
    for (std::size_t i = 0; i < dict.items.size(); i += 2)
      visit_entry(*dict.items[i], *dict.items[i + 1], name);
  }

  void visit_entry(const Value& key, const Value& value, const std::string& name) {
    spend(cost_of_a_look);
    if (value.kind != Kind::text && !may_hold_tensors(value)) return;
    if (key.kind == Kind::text) visit(value, joined(name, key.text));
    if (key.kind == Kind::integer) visit(value, joined(name, std::to_string(key.integer)));
  }

  static bool may_hold_tensors(const Value& value) {
    return value.is_sequence() || value.kind == Kind::dict || value.kind == Kind::call;
  }

  at::Tensor tensor_of(const Value& value, const std::string& name) {
    try {
      return tensors_.tensor(value);
    } catch (const InputError& error) {
      fail<InputError>("{} (at '{}')", error.what(), name);
    }
  }

  std::string joined(const std::string& name, std::string_view part) {
    spend(cost_of_a_name + name.size() + part.size());
    return name.empty() ? std::string(part) : fmt::format("{}.{}", name, part);
  }

  void spend(std::size_t cost) {
    spent_ += cost;
    if (spent_ > unfolding_budget) fail<InputError>("is too large: it unfolds into too many values");
  }

  PickledTensors tensors_;
  SavedValues found_;
  std::vector<const Value*> path_;
  std::size_t spent_ = 0;
  bool saw_module_ = false;
};

bool looks_like_zip(std::string_view bytes) {
  return bytes.starts_with("PK") && !looks_like_safetensors(bytes);
}

template <class Read>
auto naming_the_file(const fs::path& file, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    fail<InputError>("{}: {}", file.string(), error.what());
  } catch (const c10::Error& error) {
    fail<InputError>("{}: is damaged: {}", file.string(), error.what_without_backtrace());
  }
}

}  // namespace

Archive open_archive(std::string_view bytes) {
  if (bytes.starts_with("PK")) return open_zip_archive(bytes);
  if (bytes.starts_with('\x80')) return open_pickle_archive(bytes);
  if (bytes.empty()) fail<InputError>("is empty");
  if (is_lfs_pointer(bytes)) fail<InputError>("is only a Git LFS pointer; run git lfs pull");
  fail<InputError>("not a safetensors file, a torch.save file or a pickle of protocol 2 to 5");
}

Contents contents_of(const fs::path& file) {
  const MappedFile mapped(file);
  if (!looks_like_zip(mapped.bytes())) return Contents::values;
  return naming_the_file(file, [&] { return zip_contents(mapped.bytes()); });
}

void verify_crcs(const fs::path& file) {
  const WeightsMapping mapped(file);
  if (looks_like_zip(mapped.bytes())) naming_the_file(file, [&] { verify_zip(mapped.bytes()); });
}

SavedValues read_values(const fs::path& file, Unaligned unaligned) {
  FileViews views(file, unaligned);
  // This is checked first, since a safetensors header's length may look like another format's magic bytes.
  if (looks_like_safetensors(views.file())) return read_safetensors_values(file, unaligned);
  return naming_the_file(file, [&] {
    if (looks_like_zip(views.file()) && zip_contents(views.file()) == Contents::exported_graph)
      return read_exported_archive(views);
    const Archive archive = open_archive(views.file());
    return Collector(archive, views).collect(*archive.pickle.root);
  });
}

SavedValues read_saved_values(const fs::path& file) {
  if (contents_of(file) == Contents::torchscript) {
    fail<InputError>(
        "{}: is a TorchScript archive, which is code; save torch.jit.load(file).state_dict() with torch.save",
        file.string());
  }
  verify_crcs(file);
  return read_values(file, Unaligned::copied);
}

}  // namespace reelmark::nn
