// The only file that is compiled with absolute paths, so that the rest can be cached across checkouts.
#include "helpers/files.hpp"
#include "helpers/gpus.hpp"

namespace reelmark::test {

fs::path source_folder() { return SOURCE_DIR; }
fs::path program_path() { return BUILD_DIR "/reelmark"; }
bool gpus_are_simulated() { return SIMULATES_GPUS != 0; }
fs::path mpiexec_path() { return MPIEXEC; }
fs::path real_videos() { return VIDEOS_DIR; }
fs::path published_annotations() { return ANNOTATIONS_DIR; }
fs::path published_lists() { return SPLITS_DIR; }

}  // namespace reelmark::test
