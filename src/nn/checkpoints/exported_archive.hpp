#pragma once

#include "nn/checkpoints/checkpoint.hpp"

// The .pt2 files of torch.export.save.
namespace reelmark::nn {

class FileViews;

// The text of a checkpoint that holds its graph. A finetuned file keeps it, and so needs no other file.
constexpr const char* graph_text = "reelmark.graph";
// Before the names of a graph's constants and non-persistent buffers, which no state dict has.
constexpr const char* graph_constant_prefix = "reelmark_constant.";

// Gives the tensors as unread views of the file, and the graph without its stack traces. The graph's text is
// a JSON object with PyTorch's `graph`, `signature` and `range_constraints`. Its `tied` maps each further
// name of a weight to the first, and its `frozen` has a key for each parameter that needs no gradient.
// The archive's extra files whose names start with "reelmark" become texts too, as a finetuned file has them.
// Nothing is executed or unpickled. Throws InputError, which does not name the file.
SavedValues read_exported_archive(FileViews& views);

// A graph's objects have thousands of keys, which `Json` would search one by one.
using GraphJson = nlohmann::json;

// These throw InputError or GraphJson::exception.
GraphJson parse_graph_json(std::string_view text);
std::int64_t integer_in(const GraphJson& json);
std::int64_t count_in(const GraphJson& json);
at::ScalarType exported_type(const GraphJson& code);

}  // namespace reelmark::nn
