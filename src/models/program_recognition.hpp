#pragma once

#include "models/recognition.hpp"

// Recognises the networks that come with their own definition, and are of no built-in architecture.
namespace reelmark::models {

// Whether the model means a graph from torch.export, which its checkpoint or its key `graph` has.
bool has_graph(const Recognised& found);
// Leaves the graph, its constants and its weights in the checkpoint. Throws InputError.
void find_graph_weights(Recognised& found);

// Returns whether the checkpoint runs as code, which it does only if the model's architecture says so.
bool runs_as_program(const Recognised& found);

// The preprocessor beside a program may be another model's, so the job must confirm an unusual mean and std.
void ask_for_colours(Recognised& found);

}  // namespace reelmark::models
