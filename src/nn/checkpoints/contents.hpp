#pragma once

#include <cstdint>
#include <filesystem>

namespace reelmark {

// All but `values` are programs. An `exported_graph` is from torch.export.save, and only Python runs it.
enum class Contents : std::uint8_t { values, torchscript, aoti, exported_graph };

// Executes nothing. Throws InputError.
Contents contents_of(const std::filesystem::path& file);

}  // namespace reelmark
