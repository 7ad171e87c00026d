// For libFuzzer, by way of tools/sanitize. An input's first byte chooses the parser.
#include "fuzz/parsers.hpp"

namespace {

const reelmark::test::Parsers& parsers() {
  static const reelmark::test::Parsers all;
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, clang-diagnostic-reserved-identifier)
// LibTorch's archive reader loses a kilobyte when its constructor throws.
extern "C" const char* __lsan_default_suppressions() { return "leak:mz_zip_reader"; }

// The corpus, which is the last argument, starts with each parser's sample.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const reelmark::fs::path corpus = (*arguments)[*count - 1];
  for (std::size_t i = 0; is_directory(corpus) && i < parsers().size(); ++i)
    reelmark::write_atomically(corpus / std::to_string(i), static_cast<char>(i) + parsers().sample(i));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  if (size == 0 || bytes[0] >= parsers().size()) return -1;
  parsers().accepts(bytes[0], {reinterpret_cast<const char*>(bytes + 1), size - 1});
  return 0;
}
// NOLINTEND(readability-identifier-naming, clang-diagnostic-reserved-identifier)
