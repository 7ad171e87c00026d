#pragma once

#include <filesystem>
#include <memory>

#include "store/array.hpp"
#include "store/npy.hpp"

// The files in which people keep features and labels. Nothing in them is executed.
namespace reelmark::app {

// The arrays of a file from NumPy, PyTorch, pickle, safetensors or h5py, told by content, or the columns of a
// text file of labels. Throws InputError, which leaves naming the file to the caller.
std::vector<Array> open_arrays(const std::filesystem::path& file);

// `owner` keeps the array's bytes alive.
Array as_array(std::string name, const NumpyArray& numpy, std::shared_ptr<const void> owner);
Array as_array(std::string name, Names texts);

// The tensors, NumPy arrays and lists in a file from torch.save, pickle or safetensors.
std::vector<Array> saved_arrays(const std::filesystem::path& file);
// The pickle that NumPy writes for an array of objects, as pandas' columns of text are.
Names pickled_texts(std::string_view pickle);

}  // namespace reelmark::app
