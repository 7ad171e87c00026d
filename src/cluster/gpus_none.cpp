#include "reelmark/cluster/gpus.hpp"
#include "reelmark/support/error.hpp"

namespace reelmark {

Names visible_gpus() { return {}; }

std::string nccl_version() { return {}; }

std::unique_ptr<TensorSum> nccl_sum(const Group& /*group*/, int /*gpu*/) { fail("this build has no NCCL"); }

}  // namespace reelmark
